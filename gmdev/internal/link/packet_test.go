package link

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/gmdev/internal/crc"
)

func sealed(h header, payload string) []byte {
	packet := append(make([]byte, headerSize), payload...)
	h.seal(packet)
	return packet
}

func TestLayoutIsAsDocumented(t *testing.T) {
	packet := sealed(header{
		kind: kindData, urgent: true, lane: 5, ack: ack{0x14, [7]uint16{1, 2, 3, 4, 5, 6, 7}},
		source: 0x18, number: 0x1c, token: 0x20, offset: 0x28,
	}, "hi")
	const want = "18" + "05" + "0100020003000400050006000700" + "14000000" + "18000000" + "1c000000" +
		"2000000000000000" + "2800000000000000" + "6869"
	if got := hex.EncodeToString(packet[4:]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if binary.LittleEndian.Uint32(packet) != crc32.Checksum(packet[4:], crc32.MakeTable(0x82f63b78)) {
		t.Error("the packet does not begin with the CRC-32C of its rest")
	}
}

func TestStrangersAreDroppedAndCounted(t *testing.T) {
	s := newSim(t, simConfig{nodes: 3})
	target, cards := s.hosts[1], s.hosts[1].cfg.Cards
	data := func(key string, k kind, from, to uint64) []byte {
		tokens := newTokens([]byte(key))
		return sealed(header{token: tokens.derive(k, from, to)}, "payload")
	}
	good := data("key", kindData, cards[0].ID, cards[1].ID)
	for name, c := range map[string]struct {
		packet []byte
		want   Stats
	}{
		"empty":            {nil, Stats{Malformed: 1}},
		"garbage":          {bytes.Repeat([]byte{0xff}, 100), Stats{Malformed: 1}},
		"cut in header":    {good[:headerSize-1], Stats{Malformed: 1}},
		"cut in payload":   {good[:len(good)-1], Stats{Corrupt: 1}},
		"another job":      {data("other", kindData, cards[0].ID, cards[1].ID), Stats{Foreign: 1}},
		"an earlier run":   {data("key", kindData, cards[0].ID, cards[1].ID+1), Stats{Foreign: 1}},
		"for another node": {data("key", kindData, cards[0].ID, cards[2].ID), Stats{Foreign: 1}},
		"reflected":        {data("key", kindData, cards[1].ID, cards[0].ID), Stats{Foreign: 1}},
		"a probe's token":  {data("key", kindProbe, cards[0].ID, cards[1].ID), Stats{Foreign: 1}},
		"from no node":     {sealed(header{source: math.MaxUint32}, "payload"), Stats{Foreign: 1}},
	} {
		target.stats = Stats{}
		target.Input(s.now, address(0, 0), c.packet)
		if target.flush(); target.stats != c.want || target.live != 0 {
			t.Errorf("%s: counted %+v, and made %d peers", name, target.stats, target.live)
		}
	}
	f := target.flow(0, 0)
	f.expected = [][]byte{[]byte("payload")}
	if target.Input(s.now, address(0, 0), good); len(f.expected) != 0 {
		t.Error("the good packet was dropped too")
	}
}

func TestAckClaimsOnlyWhatArrived(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]uint32{0, math.MaxUint32 - 9, math.MaxInt32 - 9}).Draw(t, "base")
		// Eight numbers make at most four runs, so then nothing may be forgotten either.
		span := rapid.SampledFrom([]uint32{8, 40}).Draw(t, "span")
		var a ack
		arrived := map[uint32]bool{}
		for _, i := range rapid.SliceOf(rapid.Uint32Range(0, span-1)).Draw(t, "arrivals") {
			older := len(arrived) > 0 && int32(base+i-a.largest) < 0
			a.add(base + i)
			if a.has(base+i) || !older {
				arrived[base+i] = true
			}
			for n := base - 2; n != base+span+2; n++ {
				if has := a.has(n); has != arrived[n] && (has || span == 8) {
					t.Fatalf("%+v has %d: %v", a, n, has)
				}
			}
		}
	})
}

func TestAckOutlastsItsCounters(t *testing.T) {
	var a ack
	for n := range uint32(200000) {
		if n != 5 {
			a.add(n)
		}
		if a.has(5) || n > 70000 && !a.has(n-60000) {
			t.Fatalf("after %d: %+v", n, a)
		}
	}
}

func FuzzParsePacket(f *testing.F) {
	f.Add(sealed(header{kind: kindData, offset: 7}, "data"))
	f.Add(sealed(header{kind: kindProbe, urgent: true}, ""))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var h header
		if h.parse(packet) != nil && len(packet) >= 4 {
			packet = bytes.Clone(packet) // mend the checksum, to get past it
			binary.LittleEndian.PutUint32(packet, crc.Sum(packet[4:]))
		}
		if h.parse(packet) == nil && !bytes.Equal(sealed(h, string(packet[headerSize:])), packet) {
			t.Errorf("%x was read as %+v, which is written otherwise", packet, h)
		}
	})
}

func FuzzParseCard(f *testing.F) {
	f.Add(Card{7, []Addr{{address(0, 1), 1500}, {netip.MustParseAddrPort("[fd00::1]:9"), 9000}}}.Bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, err := ParseCard(b); err == nil && (len(c.Addrs) == 0 || !bytes.Equal(c.Bytes(), b)) {
			t.Errorf("%x was read as %+v", b, c)
		}
	})
}

// A sponge takes whatever it is offered.
type sponge struct{ taken, finished int }

func (s *sponge) Receive(_ int, _ uint8, data []byte) int { s.taken += len(data); return len(data) }
func (s *sponge) Sent(int, any, error)                    { s.finished++ }
func (s *sponge) Down(int, error)                         {}

// FuzzInput feeds a busy node packets that have the right token and any other
// fields. It may deliver nonsense then, but must not crash, spin or lose count.
func FuzzInput(f *testing.F) {
	for k := range kindEcho + 1 {
		f.Add(sealed(header{kind: k, ack: ack{3, [7]uint16{1, 1, 1}}, number: 9, offset: 70000}, ""))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		s := newSim(t, simConfig{wires: 2})
		a, sink := s.hosts[0], new(sponge)
		a.cfg.Handler, s.hosts[1].cfg.Handler = sink, new(sponge)
		a.send(1, 0, 100000)
		s.run(3 * latency)
		for ; len(script) >= headerSize; script = script[headerSize:] {
			packet := bytes.Clone(script[:headerSize])
			k := kind(packet[4] & kindMask)
			if k == kindData {
				packet = append(packet, noise[:1+20*int(packet[0])]...)
			}
			packet[4] = packet[4]&15 | version<<4
			binary.LittleEndian.PutUint32(packet[24:], 1)
			binary.LittleEndian.PutUint64(packet[32:], s.hosts[1].tokenFor(k, 0))
			binary.LittleEndian.PutUint32(packet, crc.Sum(packet[4:]))
			a.Input(s.now, address(0, 1), packet)
			a.flush()
		}
		s.run(20 * time.Millisecond)
		if a.Abort(ErrPeerClosed); sink.finished != 1 {
			t.Errorf("the message finished %d times", sink.finished)
		}
	})
}
