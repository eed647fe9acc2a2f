package recovery

import (
	"cmp"
	"maps"
	"slices"
)

// An Authority is a state machine with no clock or connection. Its caller
// serializes the calls, and sends the events that they return to every process, in order.
//
// An agreement is decided once each member has voted, died or returned. A decision
// is made once, in one place, so a death during an agreement needs no second round.
type Authority struct {
	deaths    map[int]int // by dead rank: how many died before it
	returned  map[int]bool
	recovered map[int]bool // dead ranks, as in Request.Recovered
	revoked   map[uint64]bool
	damaged   map[uint64]bool
	ballots   map[Round]*ballot

	roster
	supply    Supply
	orders    []Order
	dismissed []int
}

// A ballot is an agreement that is not yet decided.
type ballot struct {
	votes   map[int]Vote // by rank
	members []int        // nil until a vote has brought them
	settled int          // the members before this index have voted, died or returned

	// These are for a round that is Growing.
	failure    *Refusal
	told       int  // how many votes there were when the failure was last sent
	departures int  // 1 + the deaths and returns in the job, when the members were last checked for them
	compared   bool // the wishes have been
	ordered    bool // the launcher has been asked for the children
	lostChild  bool
}

func (b *ballot) isSettled() bool { return b.members != nil && b.settled == len(b.members) }

// NewAuthority returns the authority of a job in which all ranks are alive.
func NewAuthority() *Authority {
	return &Authority{
		deaths: map[int]int{}, returned: map[int]bool{}, recovered: map[int]bool{},
		revoked: map[uint64]bool{}, damaged: map[uint64]bool{}, ballots: map[Round]*ballot{},
	}
}

// Dead reports whether a rank has been declared dead.
func (a *Authority) Dead(rank int) bool {
	_, dead := a.deaths[rank]
	return dead
}

// Returned reports whether a rank's body has returned nil.
func (a *Authority) Returned(rank int) bool { return a.returned[rank] }

// Recovered reports whether a rank that then returned nil, or admitted newcomers, had acknowledged the death of the given one, or shrunk it away.
func (a *Authority) Recovered(rank int) bool { return a.recovered[rank] }

// Declare makes ranks and processes dead. The first event is the Death.
func (a *Authority) Declare(ranks, processes []int) []Event {
	death := &Death{Processes: processes}
	for _, rank := range ranks {
		if !a.Dead(rank) {
			a.deaths[rank] = len(a.deaths)
			delete(a.returned, rank)
			death.Ranks = append(death.Ranks, rank)
		}
	}
	for _, p := range processes {
		if a.IsUnadmitted(p) && a.ballots[a.live[p].spawnedBy] != nil {
			a.ballots[a.live[p].spawnedBy].lostChild = true
		}
		a.remove(p)
	}
	return append([]Event{{Death: death}}, a.decideAll()...)
}

// Handle takes a process's request.
func (a *Authority) Handle(process int, r Request) []Event {
	switch {
	case r.Vote != nil:
		return a.count(*r.Vote)
	case r.Returned != nil:
		a.returned[*r.Returned] = true
		a.noteRecovered(r.Recovered)
		return a.decideAll()
	case r.Met != 0 && a.met(process, r.Met):
		return a.decideAll()
	case r.Withdraw != nil:
		return a.failGrowth(*r.Withdraw, &Refusal{Reason: Withdrawn})
	case r.Revoke != nil && !a.revoked[r.Revoke.Context]:
		a.revoked[r.Revoke.Context] = true
		return append([]Event{{Revoke: r.Revoke}}, a.decideAll()...)
	case r.Damaged != nil && !a.damaged[r.Damaged.Context]:
		a.damaged[r.Damaged.Context] = true
		return []Event{{Damaged: r.Damaged}}
	}
	return nil
}

func (a *Authority) noteRecovered(ranks []int) {
	for _, rank := range ranks {
		a.recovered[rank] = true
	}
}

func (a *Authority) count(v Vote) []Event {
	// A dead or returned rank has no vote, but may bring the members for the others of its process.
	counts := !a.Dead(v.Rank) && !a.returned[v.Rank]
	if !counts && v.Members == nil {
		return nil
	}
	b := a.ballots[v.Round]
	if b == nil {
		b = &ballot{votes: map[int]Vote{}}
		a.ballots[v.Round] = b
	}
	if b.members == nil {
		b.members = v.Members.Ranks()
	}
	if v.Members = nil; counts {
		b.votes[v.Rank] = v
	}
	return a.decide(v.Round, nil)
}

func (a *Authority) decideAll() (events []Event) {
	for _, round := range slices.SortedFunc(maps.Keys(a.ballots), func(x, y Round) int {
		return cmp.Or(cmp.Compare(x.Context, y.Context), cmp.Compare(x.Number, y.Number)) // a Grow and an Agree that tie do not depend on each other
	}) {
		events = a.decide(round, events)
	}
	return events
}

// decide appends the decision of a round to events, if nobody is left to wait for.
func (a *Authority) decide(round Round, events []Event) []Event {
	b := a.ballots[round]
	for ; b.settled < len(b.members); b.settled++ {
		rank := b.members[b.settled]
		if _, voted := b.votes[rank]; !voted && !a.Dead(rank) && !a.returned[rank] {
			break
		}
	}
	if round.Growing {
		return a.decideGrowth(round, b, events)
	}
	if !b.isSettled() {
		return events
	}
	delete(a.ballots, round)
	if len(b.votes) == 0 {
		return events
	}
	d := &Decision{Round: round}
	acked, needed, agreeing := len(a.deaths), 0, false
	for _, rank := range b.members {
		v, voted := b.votes[rank]
		order, dead := a.deaths[rank]
		if dead || !voted {
			d.Gone = append(d.Gone, rank)
		}
		switch {
		case voted:
			d.No = [2]bool{d.No[0] || v.No[0], d.No[1] || v.No[1]}
			d.NewContext, agreeing = cmp.Or(d.NewContext, v.NewContext), agreeing || v.NewContext == 0
			if !dead {
				acked = min(acked, v.Acked)
			}
		case dead:
			needed = max(needed, order+1)
		}
	}
	d.Unacked, d.Mismatch = acked < needed, agreeing && d.NewContext != 0
	return append(events, Event{Decision: d})
}
