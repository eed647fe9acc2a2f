package link

import (
	"testing"
	"time"
)

func TestMapperFindsTheAddressThatWorks(t *testing.T) {
	s := newSim(t, simConfig{wires: 3})
	s.passes = func(wire, _, _ int) bool { return wire == 2 }
	s.hosts[0].send(1, 0, 100000)
	if took := s.finish(); took > time.Millisecond {
		t.Errorf("dead addresses delayed the message by %v", took)
	}
}

func TestMapperSurvivesCutWires(t *testing.T) {
	for _, oneWay := range []bool{false, true} {
		for seed := range uint64(4) {
			s := newSim(t, simConfig{wires: 2, seed: seed, faults: faults{loss: 0.02 * float64(seed)}})
			a := s.hosts[0]
			for range 3 {
				a.send(1, 0, 1<<20)
				s.run(300 * time.Microsecond)
				// With oneWay only acknowledgements are lost, and their sender has nothing in flight.
				cut := int(s.hosts[1].peers[0].route.index)
				s.passes = func(wire, from, _ int) bool { return wire != cut || oneWay && from == 0 }
				if took := s.finish(); took > 2*time.Second {
					t.Errorf("seed %d: the move took %v", seed, took)
				}
				s.passes = nil
			}
			if n := s.hosts[1].Stats().Reroutes; n < 3 {
				t.Errorf("seed %d: %d moves for 3 cuts", seed, n)
			}
		}
	}
}

func TestPacketsFollowThePathMTU(t *testing.T) {
	s := newSim(t, simConfig{})
	a := s.hosts[0]
	for _, c := range []struct{ mtu, want int }{{1500, 1472}, {1450, 1372}, {1280, baseSize}, {1500, 1472}} {
		s.passes = func(_, _, size int) bool { return size+28 <= c.mtu }
		a.send(1, 0, 1<<20)
		s.finish()
		if got := a.peers[1].route.size; got != c.want {
			t.Errorf("at MTU %d packets have %d bytes, want %d", c.mtu, got, c.want)
		}
		s.run(maxGrowWait)
	}
}
