package link

import (
	"net/netip"
	"testing"
	"time"
)

// A patch is a perfect wire to one node, which keeps packets until they are delivered.
type patch struct {
	data  []byte
	sizes []int
}

func (p *patch) Packet(_ netip.AddrPort, size int) []byte {
	p.sizes = append(p.sizes, size)
	p.data = p.data[:len(p.data)+size]
	return p.data[len(p.data)-size:]
}

func (p *patch) Flush() {}

// A copier receives as a program does, into memory of its own.
type copier struct {
	sponge
	memory []byte
}

func (c *copier) Receive(_ int, _ uint8, data []byte) int {
	c.taken += copy(c.memory[c.taken:], data)
	return len(data)
}

// A pair is two nodes back to back, with no system between them.
type pair struct {
	now     Time
	nodes   [2]*Node
	patches [2]patch
	copiers [2]copier
}

func newPair(size int, plain bool) *pair {
	p := new(pair)
	cards := []Card{{ID: 1, Addrs: []Addr{{address(0, 0), 1500}}}, {ID: 2, Addrs: []Addr{{address(0, 1), 1500}}}}
	for i := range p.nodes {
		p.patches[i].data, p.copiers[i].memory = make([]byte, 0, 2*burstSize), make([]byte, size)
		p.nodes[i] = New(Config{
			Self: i, Cards: cards, MaxFlight: maxFlight, Timeout: time.Minute, Network: &p.patches[i], Handler: &p.copiers[i],
			Plain: func(int) bool { return plain },
		})
	}
	for range 10 {
		p.pingPong(size)
	}
	return p
}

func (p *pair) pingPong(size int) {
	for from := range 2 {
		_ = p.nodes[from].Send(1-from, 0, Message{Body: noise[:size]})
		sink := &p.copiers[1-from]
		sink.taken = 0
		for turn := from; sink.taken < size; turn = 1 - turn {
			p.now += 5 * time.Microsecond
			p.nodes[turn].Flush(p.now)
			wire := &p.patches[turn]
			data := wire.data
			for _, size := range wire.sizes {
				p.nodes[1-turn].Input(p.now, address(0, turn), data[:size])
				data = data[size:]
			}
			wire.data, wire.sizes = wire.data[:0], wire.sizes[:0]
		}
	}
}

var pairCases = []struct {
	name  string
	size  int
	plain bool
}{{"8B/encrypted", 8, false}, {"8B/plain", 8, true}, {"1MiB/encrypted", 1 << 20, false}, {"1MiB/plain", 1 << 20, true}}

func TestPacketsAllocateNothing(t *testing.T) {
	for _, c := range pairCases {
		p := newPair(c.size, c.plain)
		if n := testing.AllocsPerRun(10, func() { p.pingPong(c.size) }); n != 0 {
			t.Errorf("%s: a round trip allocates %v times", c.name, n)
		}
	}
}

// BenchmarkPacket reports the protocol's own time for a packet, at both its
// ends together: copies and AES-GCM included, system calls left out.
func BenchmarkPacket(b *testing.B) {
	for _, c := range pairCases {
		b.Run(c.name, func(b *testing.B) {
			p := newPair(c.size, c.plain)
			packets := func() uint64 { return p.nodes[0].stats.Sent + p.nodes[1].stats.Sent }
			before := packets()
			for b.Loop() {
				p.pingPong(c.size)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(packets()-before), "ns/packet")
		})
	}
}
