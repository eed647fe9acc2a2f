package link

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

// unsealed returns a packet as it is once opened, with zeros for its nonce and tag.
func unsealed(h header, payload string) []byte {
	packet := make([]byte, overhead+len(payload))
	h.write(packet)
	copy(payloadOf(packet), payload)
	return packet
}

// sealed returns n's next packet to a peer, without sending it.
func (n *Node) sealed(to int, h header, payload string) []byte {
	packet := unsealed(h, payload)
	n.seal(n.peer(to), &h, packet)
	return packet
}

func TestLayoutIsAsDocumented(t *testing.T) {
	unhex := func(s string) []byte { return must(hex.DecodeString(s)) }
	info := "mpj gm packet" + string(unhex("0b00000000000000"+"0a00000000000000"+"0200000000000000"))
	gcm := must(cipher.NewGCM(must(aes.NewCipher(must(hkdf.Key(sha256.New, []byte("key"), nil, info, 16))))))
	body := unhex("08" + "05" + "0100020003000400050006000700" + "1c000000" + "20000000" + "2400000000000000" + "6869")
	encrypted, plain := unhex("20"+"07000001000000"+"01000000"), unhex("21"+"07000001000000"+"01000000")
	for isPlain, want := range map[bool][]byte{
		false: slices.Concat(encrypted, gcm.Seal(nil, encrypted, body, nil)),
		true:  slices.Concat(plain, body, gcm.Seal(nil, plain, nil, body)),
	} {
		n := New(Config{Key: []byte("key"), Self: 1, Cards: []Card{{ID: 0xa, Addrs: make([]Addr, 1)}, {ID: 0xb}}, Plain: func(int) bool { return isPlain }})
		n.peer(0).sequence = 2<<23 + 7
		h := header{kind: kindData, urgent: true, lane: 5, ack: ack{0x1c, [7]uint16{1, 2, 3, 4, 5, 6, 7}}, number: 0x20, offset: 0x24}
		if got := n.sealed(0, h, "hi"); !bytes.Equal(got, want) {
			t.Errorf("got  %x\nwant %x", got, want)
		}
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
	for _, packet := range [][]byte{unsealed(header{kind: kindData, offset: 7}, "data"), unsealed(header{kind: kindProbe, urgent: true}, "")} {
		nonce{plain: true, sequence: 9, source: 3}.write(packet)
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var h header
		c, ok := parseNonce(packet)
		if !ok || !h.parse(packet) {
			return
		}
		again := unsealed(h, string(payloadOf(packet)))
		if c.write(again); !bytes.HasPrefix(packet, again[:len(again)-tagSize]) {
			t.Errorf("%x was read as %+v and %+v, which are written otherwise", packet, c, h)
		}
	})
}

func FuzzParseCard(f *testing.F) {
	f.Add(Card{7, netaddr.MachineID{8}, []Addr{{address(0, 1), 1500}, {netip.MustParseAddrPort("[fd00::1]:9"), 9000}}}.Bytes())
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

// FuzzInput feeds a busy node packets that have the right tag and any other
// fields. It may deliver nonsense then, but must not crash, spin or lose count.
func FuzzInput(f *testing.F) {
	for k := range kindEcho + 1 {
		f.Add(unsealed(header{kind: k, ack: ack{3, [7]uint16{1, 1, 1}}, number: 9, offset: 70000}, "")[:overhead-tagSize])
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		s := newSim(t, simConfig{wires: 2})
		a, sink := s.hosts[0], new(sponge)
		a.cfg.Handler, s.hosts[1].cfg.Handler = sink, new(sponge)
		a.send(1, 0, 100000)
		s.run(3 * latency)
		// Each step is a header, after a nonce of which only a byte is used, for the payload's size.
		const step = nonceSize + headerSize
		for ; len(script) >= step; script = script[step:] {
			var h header
			var payload []byte
			if h.parse(script); h.kind == kindData {
				payload = noise[:1+20*int(script[0])]
			}
			a.Input(s.now, address(0, 1), s.hosts[1].sealed(0, h, string(payload)))
			a.flush()
		}
		s.run(20 * time.Millisecond)
		if a.Abort(ErrPeerClosed); sink.finished != 1 {
			t.Errorf("the message finished %d times", sink.finished)
		}
	})
}
