package recovery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/testenv"
)

// A scenario is a small job in which each rank makes the same calls, and some may die.
type scenario struct {
	starts []int
	calls  string // 'A' is AckFailed and Agree, 'a' is Agree alone, and 'S' is Shrink
	deaths int
}

// A network is the real Authority and Views, joined by queues that the test empties in any order.
// A death may be declared at any moment, even of a process that goes on running.
type network struct {
	scenario
	world     *topo.Group
	authority *Authority
	views     []*View
	requests  [][]Request // by process, on their way to the authority
	events    []Event
	applied   []int // by process, how many of the events
	shutOut   []bool
	declared  int
	ranks     []simulatedRank
	counted   [][]bool // by call and rank: its vote reached the authority while it was alive
	wrong     string
}

type simulatedRank struct {
	waiting   func() *Decision
	seen      [][]int // by call, the deaths that it knew of
	acked     [][]int // and had acknowledged
	decisions []*Decision
}

type noEndpoints struct{}

func (noEndpoints) Suspect(uint64)     {}
func (noEndpoints) Sweep()             {}
func (noEndpoints) Revoke(int, uint64) {}
func (noEndpoints) Kill(int)           {}

func newNetwork(s scenario) *network {
	processes, size := len(s.starts)-1, s.starts[len(s.starts)-1]
	n := &network{
		scenario: s, world: topo.Range(size), authority: NewAuthority(), ranks: make([]simulatedRank, size),
		requests: make([][]Request, processes), applied: make([]int, processes), shutOut: make([]bool, processes),
	}
	for range s.calls {
		n.counted = append(n.counted, make([]bool, size))
	}
	for p := range processes {
		v := NewView(topo.New(s.starts, p, len(s.starts)-1), noEndpoints{})
		v.Connect(true, func(r Request) { n.requests[p] = append(n.requests[p], r) })
		v.Register(0, n.world)
		n.views = append(n.views, v)
	}
	return n
}

// saysNo is the one rank that votes false.
const saysNo = 1

// call makes a rank's next call.
func (n *network) call(rank int) {
	r, view := &n.ranks[rank], n.views[topo.ProcessOf(n.starts, rank)]
	number := len(r.seen)
	var acked []int
	if n.calls[number] == 'A' {
		acked = view.Ack(rank, 0, n.world)
	} else if number > 0 {
		acked = r.acked[number-1]
	}
	r.seen, r.acked = append(r.seen, view.Failed(n.world)), append(r.acked, acked)
	vote := Vote{Round: Round{Number: uint64(number)}, Rank: rank, No: [2]bool{rank == saysNo}}
	if n.calls[number] == 'S' {
		vote.NewContext = uint64(100 + 10*number + rank)
	}
	r.waiting = view.Vote(vote, n.world)
}

func (n *network) receive(p int) {
	r := n.requests[p][0]
	n.requests[p] = n.requests[p][1:]
	n.counted[r.Vote.Number][r.Vote.Rank] = !n.authority.Dead(r.Vote.Rank)
	n.publish(n.authority.Handle(0, r))
}

// publish checks each decision against ULFM's rules, at the moment that it is made.
func (n *network) publish(events []Event) {
	n.events = append(n.events, events...)
	for _, e := range events {
		d := e.Decision
		if d == nil {
			continue
		}
		counted, unacked := n.counted[d.Number], false
		for rank := range n.ranks {
			dead := n.authority.Dead(rank)
			if !dead && !counted[rank] || dead != slices.Contains(d.Gone, rank) {
				n.wrong = fmt.Sprintf("%+v is wrong about rank %d", d, rank)
				return
			}
			for other := range n.ranks {
				if !dead {
					unacked = unacked || !counted[other] && !slices.Contains(n.ranks[rank].acked[d.Number], other)
				}
				if !dead && slices.Contains(n.ranks[rank].seen[d.Number], other) && !slices.Contains(d.Gone, other) {
					n.wrong = fmt.Sprintf("%+v keeps rank %d, which rank %d knew to be dead", d, other, rank)
				}
			}
		}
		if d.Unacked != unacked || d.No[0] != counted[saysNo] || (d.NewContext != 0) != (n.calls[d.Number] == 'S') || d.Mismatch {
			n.wrong = fmt.Sprintf("%+v, where the votes of %v counted and unacked is %v", d, counted, unacked)
		}
	}
}

func (n *network) deliver(p int) {
	n.views[p].apply(n.events[n.applied[p]])
	n.applied[p]++
	for rank := n.starts[p]; rank < n.starts[p+1]; rank++ {
		if r := &n.ranks[rank]; r.waiting != nil && r.waiting() != nil {
			r.decisions, r.waiting = append(r.decisions, r.waiting()), nil
		}
	}
}

func (n *network) kill(ranks []int, processes ...int) {
	n.declared++
	for _, p := range processes {
		n.shutOut[p], n.requests[p] = true, nil
	}
	n.publish(n.authority.Declare(ranks, processes))
}

// steps returns all that can happen next. The first progress of them are not deaths.
func (n *network) steps() (steps []func(), progress int) {
	var deaths []func()
	for p, view := range n.views {
		if n.shutOut[p] {
			continue
		}
		own := n.world.Ranks()[n.starts[p]:n.starts[p+1]]
		deaths = append(deaths, func() { n.kill(own, p) })
		if len(n.requests[p]) > 0 {
			steps = append(steps, func() { n.receive(p) })
		}
		if n.applied[p] < len(n.events) {
			steps = append(steps, func() { n.deliver(p) })
		}
		for _, rank := range own {
			// A dead rank's goroutines may go on calling until their process hears of the death.
			if r := &n.ranks[rank]; r.waiting == nil && len(r.seen) < len(n.calls) && !slices.Contains(view.dead, rank) {
				steps = append(steps, func() { n.call(rank) })
			}
			if len(own) > 1 && !n.authority.Dead(rank) {
				deaths = append(deaths, func() { n.kill([]int{rank}) })
			}
		}
	}
	if progress = len(steps); n.declared < n.deaths {
		steps = append(steps, deaths...)
	}
	return steps, progress
}

// checkEnd is for a state in which only a death can happen.
func (n *network) checkEnd() {
	var first []*Decision
	for rank, r := range n.ranks {
		switch {
		case n.authority.Dead(rank):
		case len(r.decisions) < len(n.calls):
			n.wrong = fmt.Sprintf("rank %d waits for ever in call %d", rank, len(r.decisions))
		case first == nil:
			first = r.decisions
		case !slices.Equal(first, r.decisions):
			n.wrong = fmt.Sprintf("rank %d has other decisions than the first survivor", rank)
		}
	}
}

// state is equal for networks that have the same future.
func (n *network) state() string {
	var b strings.Builder
	fmt.Fprint(&b, n.declared, n.counted)
	for _, e := range n.events {
		fmt.Fprint(&b, e.Death, e.Decision)
	}
	for p := range n.views {
		if b.WriteByte('|'); n.shutOut[p] {
			continue
		}
		fmt.Fprint(&b, n.applied[p])
		for _, r := range n.requests[p] {
			fmt.Fprint(&b, r.Vote.Number, r.Vote.Rank, len(r.Vote.Members), ";")
		}
		for _, r := range n.ranks[n.starts[p]:n.starts[p+1]] {
			fmt.Fprint(&b, r.seen, len(r.decisions))
		}
	}
	for number := range n.calls {
		if open := n.authority.ballots[Round{Number: uint64(number)}]; open != nil {
			fmt.Fprint(&b, number, open.members != nil)
		}
	}
	return b.String()
}

func TestAgreementInEveryOrder(t *testing.T) {
	scenarios := []scenario{{[]int{0, 1, 2, 3}, "A", 2}, {[]int{0, 2, 3}, "A", 2}, {[]int{0, 1, 2, 3}, "aS", 1}}
	if testenv.IsLong() {
		scenarios = append(scenarios, scenario{[]int{0, 1, 2, 3}, "AS", 2}, scenario{[]int{0, 2, 3}, "AS", 1}, scenario{[]int{0, 1, 2, 3, 4}, "A", 1})
	}
	for _, s := range scenarios {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			t.Parallel()
			visited, ends := map[string]bool{}, 0
			var explore func(path []int)
			explore = func(path []int) {
				n := newNetwork(s)
				for _, choice := range path {
					steps, _ := n.steps()
					steps[choice]()
				}
				steps, progress := n.steps()
				if progress == 0 {
					n.checkEnd()
					ends++
				}
				if n.wrong != "" {
					t.Fatalf("after the steps %v: %s", path, n.wrong)
				}
				if state := n.state(); !visited[state] {
					visited[state] = true
					for choice := range steps {
						explore(append(path, choice))
					}
				}
			}
			if explore(nil); ends == 0 {
				t.Fatal("no order came to an end")
			}
			t.Logf("%d states", len(visited))
		})
	}
}

func TestRefusedSendWaitsForTheDeath(t *testing.T) {
	v, finished := NewView(topo.New([]int{0, 1, 2, 3}, 0, 3), noEndpoints{}), false
	v.Register(0, topo.Range(3))
	if v.AfterDeath(0, func() { finished = true }); finished {
		t.Error("the send ended before this process knew of a death")
	}
	if v.apply(Event{Death: &Death{Ranks: []int{2}}}); !finished {
		t.Error("the send has not ended")
	}
}

func TestDamageReachesAMemberThatNeverGotTheCommunicator(t *testing.T) {
	const context = 4
	authority, starts := NewAuthority(), []int{0, 1, 2, 3}
	has, lacks := NewView(topo.New(starts, 0, 3), noEndpoints{}), NewView(topo.New(starts, 1, 3), noEndpoints{})
	events := authority.Declare([]int{2}, []int{2})
	has.Connect(true, func(r Request) { events = append(events, authority.Handle(0, r)...) })
	has.Register(context, topo.Range(3))
	has.apply(events[0])
	for _, e := range events {
		lacks.apply(e)
	}
	if !lacks.Fails(1, context, AllMembers) {
		t.Error("it would keep the communicator's messages, and their senders waiting")
	}
}
