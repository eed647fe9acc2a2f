package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
)

// The simulator runs schedules with no device and no goroutine. It buffers nothing: a
// message moves only when its send and its receive have both started, so a schedule that
// relies on buffering, waits in a cycle or leaves a message unmatched comes to a halt.

type simulation struct {
	ranks        []*simulatedRank
	sends, recvs map[[2]int][]transfer // by source and destination
	teams        map[*team]*simulatedMeeting
	sent         map[[2]int]int // bytes, likewise
}

type simulatedRank struct {
	*call
	verify   func() error
	inFlight int
	ready    func() bool // what it waits for, or nil
}

type transfer struct {
	owner *simulatedRank
	Block
}

type simulatedMeeting struct{ arrivals, passed uint64 }

// A layout says where the simulated ranks are.
type layout struct {
	job
	Hosts []int // as topo.Table.SetHosts takes them
	Cells bool
}

func randomLayout(random *rand.Rand, size int) (l layout) {
	var ranks []int
	most := []int{1, 2, 5, size}[random.IntN(4)]
	for left := size; left > 0; left -= ranks[len(ranks)-1] {
		ranks = append(ranks, 1+random.IntN(min(left, most)))
	}
	l.job, l.Cells = placed(random.IntN(2) == 0, false, ranks...), random.IntN(4) > 0
	if random.IntN(3) == 0 {
		l.Order = random.Perm(size)
	}
	apart := []int{1, 3, 1 << 30}[random.IntN(3)]
	for process := range ranks {
		if process > 0 && random.IntN(apart) > 0 {
			process = l.Hosts[process-1]
		}
		l.Hosts = append(l.Hosts, process)
	}
	return l
}

// comms returns each rank's Comm, which has no endpoint.
func (l layout) comms() []*Comm {
	group, comms := topo.NewGroup(l.Order), make([]*Comm, l.size())
	var memory []processCells
	for process := range l.Hosts {
		table := topo.New(l.Starts, process, len(l.Starts)-1)
		table.SetHosts(l.Hosts)
		s := share(WorldContext, place(table, group), l.Spins)
		for _, rank := range s.placement.LocalRanks() {
			c := s.join(nil, rank, false)
			if comms[rank] = c; !c.mayMapCells || !l.Cells {
				continue
			}
			if memory == nil {
				memory = make([]processCells, len(l.Hosts))
			}
			if c.member == 0 {
				c.team.cells = &cells{all: memory, self: c.process}
			}
			c.cells = c.team.cells
		}
	}
	return comms
}

func simulate(comms []*Comm, tc testCase) (*simulation, error) {
	s := &simulation{sends: map[[2]int][]transfer{}, recvs: map[[2]int][]transfer{}, teams: map[*team]*simulatedMeeting{}, sent: map[[2]int]int{}}
	for _, c := range comms {
		args, blockArgs, verify := tc.arguments(c)
		k := new(call)
		k.init(c, !tc.Started)
		k.prepare(args, blockArgs)
		k.toFirstStep()
		s.ranks, s.teams[c.team] = append(s.ranks, &simulatedRank{call: k, verify: verify}), &simulatedMeeting{}
		defer k.freeScratch()
	}
	random := rand.New(rand.NewPCG(uint64(tc.Seed), 0))
	for moved := true; moved; {
		moved = false
		for _, i := range random.Perm(len(s.ranks)) {
			for r := s.ranks[i]; (r.ready == nil || r.ready()) && (len(r.steps) > 0 || r.nextTurn()); moved = true {
				next := &r.steps[0]
				r.steps, r.ready = r.steps[1:], nil
				if err := s.take(r, next); err != nil {
					return s, fmt.Errorf("rank %d: %w", i, err)
				}
			}
		}
	}
	for i, r := range s.ranks {
		if len(r.steps) > 0 || r.inFlight > 0 || r.ready != nil && !r.ready() {
			return s, fmt.Errorf("rank %d is stuck with %d steps to go and %d transfers under way", i, len(r.steps), r.inFlight)
		}
		if err := r.verify(); err != nil {
			return s, fmt.Errorf("rank %d: %w", i, err)
		}
	}
	return s, nil
}

func (s *simulation) take(r *simulatedRank, next *step) error {
	switch c := r.comm; next.action {
	case doSend, doRecv:
		b, queues := Block{}, s.sends
		r.address(&b, next)
		pair := [2]int{r.rank, b.Peer}
		if next.action == doRecv {
			queues, pair = s.recvs, [2]int{b.Peer, r.rank}
		}
		queues[pair] = append(queues[pair], transfer{r, b})
		r.inFlight++
		return s.match(pair)
	case doWait:
		r.ready = func() bool { return r.inFlight == 0 }
	case doEnter, doSync:
		s.meet(r, next)
	case doRelease:
		s.teams[c.team].passed++
	case doMeetCells:
		c.cells.arrive(r.call)
		r.ready = func() bool { return c.cells.missing() < 0 }
	case doLead:
		r.rank = c.leaders[c.process]
	case doCombine:
		if r.inFlight > 0 {
			return errors.New("it combines while a transfer is under way")
		}
		r.take(next)
	default:
		r.take(next)
	}
	return r.err
}

func (s *simulation) match(pair [2]int) error {
	if len(s.sends[pair]) == 0 || len(s.recvs[pair]) == 0 {
		return nil
	}
	send, recv := s.sends[pair][0], s.recvs[pair][0]
	s.sends[pair], s.recvs[pair] = s.sends[pair][1:], s.recvs[pair][1:]
	if send.Len != recv.Len {
		return fmt.Errorf("%d bytes from rank %d meet a receive of %d at rank %d", send.Len, pair[0], recv.Len, pair[1])
	}
	xdev.Copy(recv.Buffer, send.Buffer)
	s.sent[pair] += send.Len + 1 // so that an empty message shows
	send.owner.inFlight--
	recv.owner.inFlight--
	return nil
}

func (s *simulation) meet(r *simulatedRank, next *step) {
	m, members := s.teams[r.comm.team], uint64(r.members())
	if next.action == doEnter {
		r.publish(next)
	} else {
		r.comm.phase++
	}
	m.arrivals++
	phase, last := (m.arrivals+members-1)/members, m.arrivals%members == 0
	if last && next.count > 0 {
		return
	}
	if last {
		m.passed++
	}
	r.steps, r.ready = r.steps[next.count:], func() bool { return m.passed >= phase }
	if next.task != nil {
		r.steps = append([]step{{action: doTask, task: next.task, peer: next.peer}}, r.steps...)
	}
}

func TestSchedulesWithoutADevice(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for size := 1; size <= 64; size++ {
		for range scaled(1+12/size, 6) {
			l := randomLayout(random, size)
			comms := l.comms()
			for _, tc := range everyAlgorithm(random, size) {
				if size > 12 {
					tc.Count %= 40
				}
				if _, err := simulate(comms, tc); err != nil {
					t.Fatalf("%+v: %+v: %v", l, tc, err)
				}
			}
		}
	}
}

// Three hosts have two processes of two ranks each. Whatever the form, only one rank of a host talks to the others.
func TestLevelsCompose(t *testing.T) {
	l := layout{job: placed(false, false, 2, 2, 2, 2, 2, 2), Hosts: []int{0, 0, 2, 2, 4, 4}}
	for _, kind := range []Kind{Barrier, Bcast, Reduce, Allreduce, Allgather, Alltoall} {
		for _, started := range []bool{false, true} {
			s, err := simulate(l.comms(), testCase{Kind: kind, Count: 5, Root: 7, Started: started})
			if err != nil {
				t.Fatal(err)
			}
			talkers := [3][]int{}
			for pair := range s.sent {
				for _, rank := range pair {
					if pair[0]/4 != pair[1]/4 && !slices.Contains(talkers[rank/4], rank) {
						talkers[rank/4] = append(talkers[rank/4], rank)
					}
				}
			}
			if slices.ContainsFunc(talkers[:], func(ranks []int) bool { return len(ranks) != 1 }) {
				t.Errorf("%v, started %v: the ranks that talk to other hosts are %v", kind, started, talkers)
			}
		}
	}
}

func TestNoRankIsABottleneck(t *testing.T) {
	const size, count = 32, 10
	l := layout{job: placed(false, false, slices.Repeat([]int{1}, size)...), Hosts: placed(false, false, size).Order}
	for _, kind := range []Kind{Gather, Scatter, ReduceScatter} {
		s, err := simulate(l.comms(), testCase{Kind: kind, Count: count})
		if err != nil {
			t.Fatal(err)
		}
		partners, bytes := map[int]bool{}, 0
		for pair, n := range s.sent {
			if pair[0] == 0 || pair[1] == 0 {
				partners[pair[0]+pair[1]], bytes = true, bytes+n
			}
		}
		if whole := size * count * 12; len(partners) > 5 || bytes > 2*whole {
			t.Errorf("in a %v of %d bytes, rank 0 has %d partners and moves %d bytes", kind, whole, len(partners), bytes)
		}
	}
}

func TestSchedulesDoNotGrowWithTheRanks(t *testing.T) {
	const size = 3000
	starts := placed(false, false, size).Starts
	table := topo.New(starts, 0, len(starts)-1)
	c := share(WorldContext, place(table, topo.Range(size)), false).join(nil, 0, false)
	for _, tc := range everyAlgorithm(rand.New(rand.NewPCG(9, 9)), size) {
		tc.Count, tc.Root = 1, 0
		args, blockArgs, _ := tc.arguments(c)
		k := new(call)
		k.init(c, !tc.Started)
		if k.prepare(args, blockArgs); len(k.schedule.steps) > 150 {
			t.Errorf("%+v has %d steps", tc, len(k.schedule.steps))
		}
	}
}
