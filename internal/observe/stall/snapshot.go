package stall

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// These bound a snapshot by a constant for each rank.
const (
	maxWaits     = 8    // goroutines
	maxGoals     = 8    // of one goroutine
	maxSearched  = 1024 // unmatched messages looked at
	maxUnmatched = 3    // of those, kept
)

// A Question asks every process for a Snapshot.
type Question struct {
	Round int
	// Fresh refuses a Stale answer.
	Fresh bool
	// Always asks for the ranks even of a process that is at work.
	Always bool
	// BinWidth, unless it is zero, asks for a Usage too. So many ranks in a row count as one end of a Flow.
	BinWidth int `json:",omitempty"`
}

// AnswerTime is how long to wait for the snapshots of a job. A process that has many ranks takes longer to answer.
func AnswerTime(ranks int) time.Duration {
	return time.Second + time.Duration(ranks)*300*time.Microsecond
}

// A Snapshot is the state of one process.
type Snapshot struct {
	Round   int
	Pulse   Pulse // read last
	Policy  Policy
	Stale   bool   // it rests on no new dump: it was made without one, or repeats an earlier one less the ranks
	Working bool   // a goroutine is at work
	MayWake string `json:",omitempty"` // what may still wake the job
	Ranks   []Rank `json:",omitempty"`
	Usage   *Usage `json:",omitempty"`
}

// A Rank is what one rank is doing.
type Rank struct {
	Rank      int
	Newcomer  bool        `json:",omitempty"` // a Grow or a Spawn has added it
	Returned  bool        `json:",omitempty"` // its body has; it may still linger
	Idle      bool        `json:",omitempty"` // it waits for nothing in MPI, and perhaps for work
	Waits     []Wait      `json:",omitempty"`
	Unmatched []Unmatched `json:",omitempty"`
}

// A Wait is where one goroutine of a rank is.
type Wait struct {
	Call    string      `json:",omitempty"` // ours; empty outside MPI
	State   string      `json:",omitempty"` // Go's, outside MPI
	Place   string      `json:",omitempty"`
	Callers []string    `json:",omitempty"` // of the function that Place is in
	Goals   []wait.Goal `json:",omitempty"`
	More    int         `json:",omitempty"` // goals left out
}

// An Unmatched is a message that has arrived, and that no receive matches.
type Unmatched struct {
	Source, Tag int
	World       bool
	Content     string
	Miss        Miss
}

// A Miss is how a message differs from a receive that waits, the nearest first.
type Miss uint8

const (
	otherTag Miss = iota
	otherComm
	otherSource
	unrelated
)

// pointToPoint reports whether a context carries the program's own messages.
func pointToPoint(context uint64) bool { return context%xdev.ContextsPerGroup == 0 }

// oneSided reports whether a goal is a one-sided request or its reply. Its peer
// serves it from wherever that rank is, so is not what holds it up: a lock's holder is.
func oneSided(g wait.Goal) bool { return g.Context%xdev.ContextsPerGroup >= xdev.ServedContext }

// A survey is a snapshot in the making.
type survey struct {
	*Monitor
	Snapshot
	sleepers map[string]*goroutine
	bodies   map[int]*goroutine // by rank
	helpers  map[int]activity   // the liveliest of each rank's goroutines
}

func (m *Monitor) survey(q Question, all []*goroutine) *Snapshot {
	s := &survey{Monitor: m, Snapshot: Snapshot{Round: q.Round, Policy: m.policy},
		sleepers: map[string]*goroutine{}, bodies: map[int]*goroutine{}, helpers: map[int]activity{}}
	s.classify(all)
	if !s.Working || q.Always {
		s.describeRanks()
	}
	if s.Working && !q.Always {
		s.Ranks = nil
	}
	if s.Pulse = m.read(); s.Pulse.Timed {
		s.mayWake("a context that calls are bound to has a deadline")
	}
	return &s.Snapshot
}

func (s *survey) mayWake(format string, args ...any) {
	if s.MayWake == "" {
		s.MayWake = fmt.Sprintf(format, args...)
	}
}

// classify goes through the goroutines. It passes over those that descend from
// another job's ranks, or from a test that did not start this job. Any other may wake it,
// but see handler.go.
func (s *survey) classify(all []*goroutine) {
	ancestors := map[*goroutine]bool{}
	for _, g := range all {
		if g.sleeper != "" {
			s.sleepers[g.sleeper] = g
		}
		if g.monitor == s.id {
			s.bodies[g.rank] = g
			for a := g.parent; a != nil && !ancestors[a]; a = a.parent {
				ancestors[a] = true
			}
		}
	}
	for _, g := range s.withoutServer(all, ancestors) {
		switch root := g.origin(); {
		case root != nil && root.monitor == s.id:
			s.helpers[root.rank] = max(s.helpers[root.rank], g.activity)
		case root != nil && !ancestors[root]:
			continue
		}
		switch g.activity {
		case working:
			s.Working = true
		case asleep:
			s.mayWake("a goroutine waits (%s) at %s", g.state, cmp.Or(g.place, "an unknown place"))
		case blocked:
		}
	}
}

func (s *survey) describeRanks() {
	job, endpoints := s.process.Job(), s.process.Endpoints()
	s.Ranks = make([]Rank, len(endpoints))
	background := make([][]wait.Goal, len(endpoints)) // of our goroutines, which work for requests
	for i, e := range endpoints {
		for key, goals := range e.Waiter().Parked() {
			g, owner := s.sleepers[key], i
			if g == nil { // it parked after the dump
				s.Working = true
				continue
			}
			if g.monitor == s.id { // one rank may work for its team, on another's endpoint
				owner = g.rank - endpoints[0].Rank()
			}
			if g.place == "" {
				background[owner] = append(background[owner], goals...)
			} else {
				s.Ranks[owner].Waits = append(s.Ranks[owner].Waits, Wait{Call: g.call, Place: g.place, Callers: g.callers, Goals: goals})
			}
		}
	}
	for i, e := range endpoints {
		r := &s.Ranks[i]
		r.Rank, r.Newcomer = e.Rank(), job.Process >= job.Founders
		s.complete(r, background[i])
		r.Unmatched = nearestUnmatched(e, r.Waits)
	}
	s.resolveMeetings()
	for i := range s.Ranks {
		s.Ranks[i].trim()
	}
}

// complete adds what the rank's own goroutine does, if that is not parked.
func (s *survey) complete(r *Rank, background []wait.Goal) {
	state, body := s.state(r.Rank), s.bodies[r.Rank]
	r.Returned = state.returned.Load()
	if lingering := state.lingering.Load(); lingering != nil && !r.Returned {
		r.Returned, r.Waits = true, append(r.Waits, *lingering)
	} else if len(r.Waits) == 0 && !r.Returned {
		if body == nil { // it is starting or ending
			s.Working = true
			return
		}
		r.Waits = []Wait{{Call: body.call, State: body.state, Place: body.place, Callers: body.callers}}
		if len(background) == 0 {
			// The rank waits for nothing of ours, so we cannot tell that it waits in vain.
			s.Working = s.Working || s.helpers[r.Rank] != blocked
			s.mayWake("rank %d waits outside MPI", r.Rank)
			r.Idle = !strings.Contains(body.state, "Mutex") // nobody waits for work on a lock
		}
	}
	if i := slices.IndexFunc(r.Waits, func(w Wait) bool { return len(w.Goals) == 0 }); i >= 0 {
		r.Waits[i].Goals = background
	}
}

// resolveMeetings gives each meeting the peer that holds it up: a member that
// has not come or, if all have, the one that deals with other processes.
func (s *survey) resolveMeetings() {
	type seat struct {
		rank    int
		context uint64
	}
	kinds, awaited := map[seat]wait.GoalKind{}, map[uint64]int{}
	goals := func(visit func(int, *wait.Goal)) {
		for _, r := range s.Ranks {
			for _, w := range r.Waits {
				for i := range w.Goals {
					visit(r.Rank, &w.Goals[i])
				}
			}
		}
	}
	goals(func(rank int, g *wait.Goal) { kinds[seat{rank, g.Context}] = g.Kind })
	goals(func(_ int, g *wait.Goal) {
		if g.Kind != wait.Meeting {
			return
		}
		if _, known := awaited[g.Context]; !known {
			awaited[g.Context] = slices.MinFunc(g.Team, func(a, b int) int {
				return cmp.Compare(kinds[seat{a, g.Context}], kinds[seat{b, g.Context}])
			})
		}
		g.Peer = awaited[g.Context]
	})
}

// trim puts a rank's waits in an order that does not depend on the scheduler, and bounds them.
func (r *Rank) trim() {
	byPeer := func(a, b wait.Goal) int { // receives come before sends
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Tag, b.Tag))
	}
	for i := range r.Waits {
		w := &r.Waits[i]
		w.Goals = slices.DeleteFunc(w.Goals, oneSided)
		slices.SortFunc(w.Goals, byPeer)
		w.More = max(0, len(w.Goals)-maxGoals)
		w.Goals = w.Goals[:len(w.Goals)-w.More]
	}
	slices.SortFunc(r.Waits, func(a, b Wait) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), slices.Compare(a.Callers, b.Callers), slices.CompareFunc(a.Goals, b.Goals, byPeer))
	})
	r.Waits = r.Waits[:min(len(r.Waits), maxWaits)]
}

// nearestUnmatched returns the unmatched messages that come nearest to a receive of waits.
func nearestUnmatched(e *xdev.Endpoint, waits []Wait) (found []Unmatched) {
	messages := e.Unmatched(maxSearched)
	for i := range messages {
		m := &messages[i]
		if !pointToPoint(m.Context) {
			continue
		}
		miss := unrelated
		for _, w := range waits[:min(len(waits), maxWaits)] {
			for _, g := range w.Goals[:min(len(w.Goals), maxGoals)] {
				miss = min(miss, missOf(&m.Envelope, g))
			}
		}
		at := slices.IndexFunc(found, func(s Unmatched) bool { return s.Miss > miss })
		if at < 0 {
			at = len(found)
		}
		if at < maxUnmatched {
			found = slices.Insert(found, at, Unmatched{int(m.Source), m.Tag, m.Context == 0, contentOf(m.Type, m.Size), miss})
			found = found[:min(len(found), maxUnmatched)]
		}
	}
	return found
}

func contentOf(t datatype.Type, size int) string {
	if t.Kind() == reflect.Invalid { // packed data, or a value
		return fmt.Sprintf("%d bytes of %v", size, t)
	}
	return fmt.Sprintf("%d %v", size/max(1, t.Size()), t)
}

func missOf(m *xdev.Envelope, g wait.Goal) Miss {
	source, tag := g.Source == xdev.AnySource || g.Source == int(m.Source), g.Tag == xdev.AnyTag || g.Tag == m.Tag
	switch comm := g.Context == m.Context; {
	case g.Kind != wait.Receiving || !pointToPoint(g.Context):
	case comm && source && !tag:
		return otherTag
	case !comm && source && tag:
		return otherComm
	case comm && !source && tag:
		return otherSource
	}
	return unrelated
}
