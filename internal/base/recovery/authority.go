package recovery

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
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
}

// A ballot is an agreement that is not yet decided.
type ballot struct {
	votes   map[int]Vote // by rank
	members []int        // nil until a vote has brought them
	settled int          // the members before this index have voted, died or returned
}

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

// Recovered reports whether a rank that returned nil had acknowledged the death of the given one, or shrunk it away.
func (a *Authority) Recovered(rank int) bool { return a.recovered[rank] }

// Deaths returns the number of dead ranks.
func (a *Authority) Deaths() int { return len(a.deaths) }

// Declare makes ranks and processes dead. The first event is the Death.
func (a *Authority) Declare(ranks, processes []int) []Event {
	death := &Death{Processes: processes}
	for _, rank := range ranks {
		if !a.Dead(rank) {
			a.deaths[rank] = len(a.deaths)
			death.Ranks = append(death.Ranks, rank)
		}
	}
	return append([]Event{{Death: death}}, a.decideAll()...)
}

// Handle takes a process's request.
func (a *Authority) Handle(r Request) []Event {
	switch {
	case r.Vote != nil:
		return a.count(*r.Vote)
	case r.Returned != nil:
		a.returned[*r.Returned] = true
		for _, rank := range r.Recovered {
			a.recovered[rank] = true
		}
		return a.decideAll()
	case r.Revoke != nil && !a.revoked[r.Revoke.Context]:
		a.revoked[r.Revoke.Context] = true
		return []Event{{Revoke: r.Revoke}}
	case r.Damaged != nil && !a.damaged[r.Damaged.Context]:
		a.damaged[r.Damaged.Context] = true
		return []Event{{Damaged: r.Damaged}}
	}
	return nil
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
		b.members = slices.Collect(v.Members.within(0, topo.MaxRanks))
	}
	if v.Members = nil; counts {
		b.votes[v.Rank] = v
	}
	return a.decide(v.Round, nil)
}

func (a *Authority) decideAll() (events []Event) {
	for _, round := range slices.SortedFunc(maps.Keys(a.ballots), func(x, y Round) int {
		return cmp.Or(cmp.Compare(x.Context, y.Context), cmp.Compare(x.Number, y.Number))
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
			return events
		}
	}
	if b.members == nil {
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
