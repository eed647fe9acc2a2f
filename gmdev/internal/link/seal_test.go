package link

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"
)

// inBothForms runs a test with encrypted packets, and with plain ones.
func inBothForms(t *testing.T, test func(t *testing.T, plain bool)) {
	t.Run("encrypted", func(t *testing.T) { test(t, false) })
	t.Run("plain", func(t *testing.T) { test(t, true) })
}

// offer gives h a copy of a packet, and returns what h counted for it.
func (h *host) offer(from netip.AddrPort, packet []byte) Stats {
	h.stats = Stats{}
	h.Input(h.sim.now, from, bytes.Clone(packet))
	h.flush()
	return h.stats
}

func TestPayloadShowsOnlyInPlainPackets(t *testing.T) {
	inBothForms(t, func(t *testing.T, plain bool) {
		s := newSim(t, simConfig{plain: plain, faults: faults{loss: 0.2}})
		marker, shown := []byte("for the receiver's eyes only"), false
		s.tap = func(_ int, packet []byte) { shown = shown || bytes.Contains(packet, marker) }
		message := bytes.Repeat(marker, 5000)
		f := s.hosts[1].flow(0, 0)
		f.expected, s.unfinished = [][]byte{message}, 2
		_ = s.hosts[0].Send(1, 0, Message{Body: message, Cookie: receipt{flow: f}})
		s.hosts[0].flush()
		if s.finish(); shown != plain {
			t.Errorf("the payload showed: %t", shown)
		}
	})
}

func TestNoNonceIsUsedTwice(t *testing.T) {
	s := newSim(t, simConfig{wires: 2, origin: nearWrap, faults: faults{loss: 0.3, duplication: 0.2}})
	used := map[[nonceSize]byte]bool{}
	s.tap = func(_ int, packet []byte) { used[[nonceSize]byte(packet)] = true }
	s.hosts[0].send(1, 0, 1<<20)
	s.hosts[1].send(0, 0, 1<<20)
	s.finish()
	s.hosts[0].Close()
	s.hosts[0].flush()
	if s.run(10 * maxBackoff); len(used) != s.carried {
		t.Errorf("%d packets had %d nonces", s.carried, len(used))
	}
}

func TestAnyFlippedBitIsJustALoss(t *testing.T) {
	inBothForms(t, func(t *testing.T, plain bool) {
		s := newSim(t, simConfig{plain: plain})
		a, b, sink := s.hosts[0], s.hosts[1], new(sponge)
		b.cfg.Handler = sink
		const payload = "a payload that ends within a block"
		for round := range 2 { // before first contact, and after
			good := a.sealed(1, header{kind: kindData, urgent: true, offset: uint64(sink.taken)}, payload)
			for bit := range 8 * len(good) {
				bad := bytes.Clone(good)
				bad[bit/8] ^= 1 << (bit % 8)
				got := b.offer(address(0, 0), bad)
				if !slices.Contains([]Stats{{Malformed: 1}, {Corrupt: 1}, {Foreign: 1}}, got) || b.live != round {
					t.Fatalf("bit %d: counted %+v, with %d peers", bit, got, b.live)
				}
				if round > 0 && !b.peers[0].keyIn.covers(0) {
					t.Fatalf("bit %d changed the key", bit)
				}
			}
			if b.offer(address(0, 0), good); sink.taken != (round+1)*len(payload) {
				t.Fatalf("after the damaged packets, the good one counted as %+v", b.stats)
			}
		}
	})
}

func TestStrangersAreDroppedAndCounted(t *testing.T) {
	inBothForms(t, func(t *testing.T, plain bool) {
		s := newSim(t, simConfig{nodes: 3, plain: plain})
		target := s.hosts[1]
		// data returns a packet that claims to be node 0's, sealed as between two ids.
		data := func(key string, from, to uint64) []byte {
			cfg := target.cfg
			cfg.Key, cfg.Self, cfg.Cards = []byte(key), 0, []Card{{ID: from}, {ID: to}}
			return New(cfg).sealed(1, header{kind: kindData}, "payload")
		}
		id := func(node int) uint64 { return target.cfg.Cards[node].ID }
		good := data("key", id(0), id(1))
		nameless := bytes.Clone(good)
		nonce{source: math.MaxUint32}.write(nameless)
		for name, c := range map[string]struct {
			packet []byte
			from   int
			want   Stats
		}{
			"empty":                {nil, 0, Stats{Malformed: 1}},
			"garbage":              {bytes.Repeat([]byte{0xff}, 100), 0, Stats{Malformed: 1}},
			"too short":            {good[:overhead-1], 0, Stats{Malformed: 1}},
			"cut":                  {good[:len(good)-1], 0, Stats{Corrupt: 1}},
			"lengthened":           {append(bytes.Clone(good), 0), 0, Stats{Corrupt: 1}},
			"another job":          {data("other", id(0), id(1)), 9, Stats{Foreign: 1}},
			"an earlier run":       {data("key", id(0), id(1)+1), 9, Stats{Foreign: 1}},
			"for another node":     {data("key", id(0), id(2)), 0, Stats{Corrupt: 1}},
			"by another node":      {data("key", id(2), id(1)), 2, Stats{Foreign: 1}},
			"the other direction":  {data("key", id(1), id(0)), 0, Stats{Corrupt: 1}},
			"reflected as it left": {New(target.cfg).sealed(0, header{kind: kindProbe}, ""), 0, Stats{Foreign: 1}},
			"from no node":         {nameless, 0, Stats{Foreign: 1}},
		} {
			if got := target.offer(address(0, c.from), c.packet); got != c.want || target.live != 0 {
				t.Errorf("%s: counted %+v, and made %d peers", name, got, target.live)
			}
		}
		f := target.flow(0, 0)
		f.expected = [][]byte{[]byte("payload")}
		if target.offer(address(0, 0), good); len(f.expected) != 0 {
			t.Error("the good packet was dropped too")
		}
	})
}

func TestReplaysOfEveryKindAreDropped(t *testing.T) {
	inBothForms(t, func(t *testing.T, plain bool) {
		for k := range kindEcho + 1 {
			s := newSim(t, simConfig{plain: plain})
			a, b := s.hosts[0], s.hosts[1]
			b.cfg.Handler = new(sponge)
			packet := a.sealed(1, header{kind: k, urgent: true}, map[kind]string{kindData: "payload"}[k])
			if got := b.offer(address(0, 0), packet); got.Received != 1 {
				t.Fatalf("kind %d: the original counted as %+v", k, got)
			}
			for _, skip := range []uint64{0, replayDepth / 2, replayDepth, epochLength, 5 * epochLength} {
				a.peers[1].sequence += skip
				b.offer(address(0, 0), a.sealed(1, header{kind: kindAck}, ""))
				if got := b.offer(address(0, 0), packet); got != (Stats{Replayed: 1}) {
					t.Errorf("kind %d, after %d more: the replay counted as %+v", k, skip, got)
				}
			}
		}
	})
}

func TestReorderingWithinTheReplayDepthLosesNothing(t *testing.T) {
	for _, first := range []uint64{0, epochLength - replayDepth/2, 1<<56 - epochLength - 1} {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			s := newSim(t, simConfig{})
			a, b := s.hosts[0], s.hosts[1]
			a.peer(1).sequence = first
			packets := make([][]byte, replayDepth)
			for i := range packets {
				packets[i] = a.sealed(1, header{kind: kindAck}, "")
			}
			var newest uint64
			for _, i := range s.rand.Perm(len(packets)) {
				newest = max(newest, first+uint64(i))
				if got := b.offer(address(0, 0), packets[i]); got.Received != 1 || !b.peers[0].keyIn.covers(newest) {
					t.Fatalf("packet %d counted as %+v, and left the key of epoch %d", i, got, b.peers[0].keyIn.epoch)
				}
			}
			for i, packet := range packets {
				if got := b.offer(address(0, 0), packet); got != (Stats{Replayed: 1}) {
					t.Fatalf("the replay of packet %d counted as %+v", i, got)
				}
			}
		})
	}
}

func TestKeyIsGoodForOneEpoch(t *testing.T) {
	s := newSim(t, simConfig{})
	a, b := s.hosts[0], s.hosts[1]
	b.offer(address(0, 0), a.sealed(1, header{kind: kindAck}, ""))
	p := a.peers[1]
	p.sequence, p.keyOut.epoch = epochLength, 1 // so the first epoch's key seals on
	if got := b.offer(address(0, 0), a.sealed(1, header{kind: kindAck}, "")); got != (Stats{Corrupt: 1}) {
		t.Errorf("counted %+v", got)
	}
}

func TestAuthenticPacketAgainstTheRulesIsDropped(t *testing.T) {
	s := newSim(t, simConfig{})
	for k, payload := range map[kind]string{kindData: "", kindAck: "payload", kindAck | 16: ""} {
		got := s.hosts[1].offer(address(0, 0), s.hosts[0].sealed(1, header{kind: k}, payload))
		if got != (Stats{Malformed: 1}) {
			t.Errorf("kind %d with payload %q counted as %+v", k, payload, got)
		}
	}
}
