package link

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

// nearWrap makes packet numbers and offsets wrap around, and the epoch change, early in a test.
const nearWrap = math.MaxUint64 - 20

func TestEveryMessageArrivesOnceInOrderAndIntact(t *testing.T) {
	networks := map[string]faults{
		"clean":      {},
		"loss 1%":    {loss: 0.01},
		"loss 30%":   {loss: 0.3},
		"duplicates": {duplication: 0.3},
		"reordering": {reordering: 0.3},
		"corruption": {corruption: 0.1},
		"everything": {loss: 0.3, duplication: 0.1, reordering: 0.2, corruption: 0.05},
	}
	for name, f := range networks {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(8) {
				exchange(t, simConfig{faults: f, seed: seed, origin: seed % 2 * nearWrap, nodes: 3, wires: 1 + int(seed/4), plain: seed%4 >= 2})
			}
		})
	}
}

func TestManySeeds(t *testing.T) {
	testenv.Long(t)
	for seed := range uint64(400) {
		share := float64(seed%10) / 9
		f := faults{loss: 0.3 * share, duplication: 0.1, reordering: 0.3 * (1 - share), corruption: 0.02}
		exchange(t, simConfig{faults: f, seed: 100 + seed, origin: nearWrap - seed, nodes: 4, wires: 2, plain: seed%3 == 0})
	}
}

// exchange sends random messages while readers stop and go, and then closes every node.
func exchange(t *testing.T, cfg simConfig) {
	defer func() {
		if t.Failed() {
			t.Logf("with %+v", cfg)
		}
	}()
	s := newSim(t, cfg)
	for range 150 {
		from, to, lane := s.rand.IntN(cfg.nodes), s.rand.IntN(cfg.nodes), uint8(s.rand.IntN(3))
		s.hosts[from].send(to, lane, 1+s.rand.IntN(1<<s.rand.IntN(18)))
		if s.chance(0.2) {
			s.hosts[to].flow(from, lane).stopped = true
		} else {
			s.hosts[to].resume(from, lane)
		}
		s.run(Time(s.rand.IntN(100)) * time.Microsecond)
	}
	for _, h := range s.hosts {
		for from := range s.hosts {
			for lane := range uint8(3) {
				h.resume(from, lane)
			}
		}
	}
	s.finish()
	var dropped uint64
	for _, h := range s.hosts {
		dropped += h.stats.Corrupt + h.stats.Malformed + h.stats.Foreign
		h.Close()
		h.flush()
	}
	if (dropped > 0) != (cfg.corruption > 0) {
		t.Fatalf("%d packets were counted as dropped", dropped)
	}
	s.run(10 * time.Second)
	for i, h := range s.hosts {
		if !h.Closed() || h.Deadline() != Never {
			t.Fatalf("node %d has not come to rest after Close", i)
		}
	}
}

func TestThousandNodes(t *testing.T) {
	const nodes = 1000
	s := newSim(t, simConfig{nodes: nodes, origin: nearWrap, faults: faults{0.1, 0.02, 0.05, 0.01}})
	for i, h := range s.hosts {
		for _, to := range []int{0, (i + 1) % nodes, s.rand.IntN(nodes)} {
			h.send(to, 0, 1+s.rand.IntN(4000))
			h.send(to, 1, 8)
		}
		s.hosts[0].send(i, 0, 3000)
	}
	s.finish()
	s.run(time.Minute)
	before := s.carried
	if s.run(time.Hour); s.carried != before {
		t.Errorf("idle nodes sent %d packets", s.carried-before)
	}
}

func TestIdlePeerCostsUnder3KiB(t *testing.T) {
	const nodes = 1000
	s := newSim(t, simConfig{nodes: nodes, wires: 2, faults: faults{loss: 0.05}})
	hub := s.hosts[0]
	for i, h := range s.hosts {
		for lane := range uint8(2) {
			hub.send(i, lane, 6000)
			h.send(0, lane, 6000)
		}
		s.finish()
	}
	s.run(time.Minute)

	// What is freed along with the hub's node is all that it kept, pools included.
	node := hub.Node
	node.cfg.Handler, node.cfg.Network, hub.Node = nil, nil, nil
	with := liveHeap()
	runtime.KeepAlive(node)
	each := (with - liveHeap()) / nodes
	runtime.KeepAlive(s)
	each += int(reflect.TypeFor[Card]().Size() + 2*reflect.TypeFor[Addr]().Size()) // simulated nodes share their cards
	t.Logf("an idle peer with two lanes and two addresses costs %d bytes", each)
	if each < 300 || each >= 3<<10 {
		t.Errorf("an idle peer costs %d bytes", each)
	}
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestPingPongSendsNoBareAcknowledgement(t *testing.T) {
	s := newSim(t, simConfig{})
	pingPong := func(rounds int) {
		for i := range 2 * rounds {
			s.hosts[i%2].send(1-i%2, 0, 8)
			f := s.hosts[1-i%2].flow(i%2, 0)
			s.runUntil(time.Second, func() bool { return len(f.expected) == 0 })
		}
	}
	pingPong(5)
	before := s.carried
	if pingPong(500); s.carried-before != 1000 {
		t.Errorf("1000 messages took %d packets", s.carried-before)
	}
}

func TestLossIsMendedFromTheRoundTrip(t *testing.T) {
	for _, c := range []struct {
		name     string
		size     int
		timeouts uint64
	}{{"the last packet, by a timeout", 8, 1}, {"an earlier one, by those behind it", 20000, 0}} {
		t.Run(c.name, func(t *testing.T) {
			s := newSim(t, simConfig{})
			a := s.hosts[0]
			for range 20 {
				a.send(1, 0, 30000)
				s.finish()
			}
			before, lost := a.Stats(), false
			s.passes = func(_, _, _ int) bool { passes := lost; lost = true; return passes }
			a.send(1, 0, c.size)
			took, after := s.finish(), a.Stats()
			if took > time.Millisecond || after.Retransmitted-before.Retransmitted != 1 || after.Timeouts-before.Timeouts != c.timeouts {
				t.Errorf("it took %v, and the counts went from %+v to %+v", took, before, after)
			}
		})
	}
}

func TestStoppedLaneHoldsUpNoOther(t *testing.T) {
	s := newSim(t, simConfig{faults: faults{loss: 0.05}})
	a, b := s.hosts[0], s.hosts[1]
	b.flow(0, 0).stopped = true
	a.send(1, 0, 8<<20)
	s.run(10 * time.Minute) // far past the timeout: a peer that answers is not down
	a.send(1, 1, 2<<20)
	if !s.runUntil(time.Minute, func() bool { return s.unfinished == 2 }) {
		t.Fatal("the high lane waits for the low one")
	}
	held := 0
	for e := b.lane(b.peers[0], 0).held.first; e != nil; e = e.next {
		held += e.item.size
	}
	if held == 0 || held > b.cfg.MaxFlight {
		t.Errorf("the reader holds %d bytes, with a limit of %d", held, b.cfg.MaxFlight)
	}
	b.resume(0, 0)
	s.finish()
}

func TestOddLaneOvertakesEven(t *testing.T) {
	s := newSim(t, simConfig{})
	s.hosts[0].send(1, 0, 4<<20)
	s.hosts[0].send(1, 1, 4<<20)
	low, high := s.hosts[1].flow(0, 0), s.hosts[1].flow(0, 1)
	s.runUntil(time.Second, func() bool { return len(high.expected) == 0 })
	if len(low.expected) == 0 || len(low.expected[0]) < 3<<20 {
		t.Error("the low lane got more than a quarter through beside the high one")
	}
}

func TestManySendersToOneDoNotCollapse(t *testing.T) {
	for _, senders := range []int{1, 16, 200} {
		t.Run(fmt.Sprint(senders), func(t *testing.T) {
			s := newSim(t, simConfig{nodes: senders + 1})
			s.queue = 256 << 10
			const total = 32 << 20
			for _, h := range s.hosts[1:] {
				for range 4 {
					h.send(0, 0, total/4/senders)
				}
			}
			share := total * byteTime / float64(s.finish())
			t.Logf("%.0f%% of the link; %d of %d packets overflowed", 100*share, s.overflowed, s.carried)
			if share < 0.75 || s.overflowed > s.carried/2 {
				t.Fail()
			}
		})
	}
}

func TestCloseRepeatsTheLastAcknowledgement(t *testing.T) {
	s := newSim(t, simConfig{})
	a, b := s.hosts[0], s.hosts[1]
	a.send(1, 0, 8)
	s.finish()
	s.run(time.Second)
	s.passes = func(_, from, _ int) bool { return from == 0 }
	a.send(1, 0, 8)
	s.run(time.Millisecond)
	b.Close()
	b.flush()
	s.run(time.Millisecond)
	s.passes = nil
	s.finish()
	if s.run(time.Second); !b.Closed() || !errors.Is(a.Send(1, 0, Message{Head: noise[:1]}), ErrPeerClosed) {
		t.Errorf("closed: %v; the peer is down with %v", b.Closed(), a.down[1])
	}
}

func TestSilentPeerIsGivenUp(t *testing.T) {
	for _, stage := range []string{"never heard", "in mid-message", "withholding credit"} {
		t.Run(stage, func(t *testing.T) {
			s := newSim(t, simConfig{wires: 2})
			a := s.hosts[0]
			s.hosts[1].flow(0, 0).stopped = stage == "withholding credit"
			a.send(1, 0, 8<<20)
			a.send(1, 0, 8)
			s.run(map[string]Time{"in mid-message": time.Millisecond, "withholding credit": time.Second / 2}[stage])
			s.passes = func(_, _, _ int) bool { return false }
			if s.run(59 * time.Second); a.down[1] != nil {
				t.Fatal("given up before the timeout")
			}
			if s.run(3 * time.Second); !errors.Is(a.down[1], ErrUnreachable) || a.failed != 2 {
				t.Errorf("down with %v, and %d messages failed", a.down[1], a.failed)
			}
		})
	}
}

func TestSilentPeerIsReportedAndKept(t *testing.T) {
	s := newSim(t, simConfig{nodes: 3})
	a := s.hosts[0]
	var silences [3]time.Duration
	for _, h := range s.hosts {
		h.cfg.Silent = func(peer int, silence time.Duration) { silences[peer] = silence }
	}
	a.send(1, 0, 8)
	s.finish()
	s.passes = func(_, _, _ int) bool { return false }
	a.send(1, 0, 8)
	a.send(2, 0, 8)
	s.run(10 * time.Minute)
	s.passes = nil
	if s.finish(); a.down[1] != nil || a.down[2] != nil || min(silences[1], silences[2]) < 9*time.Minute {
		t.Errorf("down: %v, after the silences %v", a.down, silences)
	}
}

func TestSuspendedNodeBlamesNobody(t *testing.T) {
	s := newSim(t, simConfig{})
	s.passes = func(_, _, _ int) bool { return false }
	s.hosts[0].send(1, 0, 8)
	s.agenda.events, s.hosts[0].alarm, s.passes = nil, Never, nil
	s.now += time.Hour
	s.hosts[0].flush()
	s.finish()
}
