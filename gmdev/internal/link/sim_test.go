package link

import (
	"bytes"
	"container/heap"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"
)

// faults says how a simulated network mistreats packets. Chances are from 0 to 1.
type faults struct {
	loss, duplication, reordering, corruption float64
}

// A sim is a network of nodes with a clock of its own. Node i has the address
// 10.wire.i on each wire. Each node takes packets in at 10 Gbit/s, through a queue.
type sim struct {
	faults
	t      testing.TB
	rand   *rand.Rand
	now    Time
	hosts  []*host
	agenda agenda
	queue  int                             // bytes that fit a node's queue
	passes func(wire, from, size int) bool // nil lets everything pass
	tap    func(from int, packet []byte)   // if set, it sees every packet sent

	unfinished int // messages not yet both received and acknowledged
	overflowed int
	carried    int
}

const (
	latency  = 10 * time.Microsecond
	byteTime = 0.8 // ns
)

type simConfig struct {
	faults
	seed, origin uint64
	nodes, wires int
	plain        bool
}

func newSim(t testing.TB, cfg simConfig) *sim {
	s := &sim{faults: cfg.faults, t: t, rand: rand.New(rand.NewPCG(cfg.seed, 0)), now: time.Second, queue: 1 << 20}
	cards := make([]Card, max(cfg.nodes, 2))
	for i := range cards {
		cards[i].ID = s.rand.Uint64()
		for wire := range max(cfg.wires, 1) {
			cards[i].Addrs = append(cards[i].Addrs, Addr{address(wire, i), 1500})
		}
	}
	for i := range cards {
		h := &host{sim: s, index: i, alarm: Never, flows: map[flowKey]*flow{}, down: map[int]error{}}
		h.Node = New(Config{
			Key: []byte("key"), Self: i, Cards: cards, MaxFlight: 1 << 20, Timeout: time.Minute,
			Network: (*hostNetwork)(h), Handler: h, origin: cfg.origin,
			Plain: func(int) bool { return cfg.plain },
		})
		s.hosts = append(s.hosts, h)
	}
	return s
}

func address(wire, node int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(wire), byte(node >> 8), byte(node)}), 1)
}

// An event is a packet's arrival or, without a packet, a host's alarm.
type event struct {
	at     Time
	order  int
	host   *host
	from   netip.AddrPort
	packet []byte
}

type agenda struct {
	events []*event
	count  int
}

func (a *agenda) Len() int      { return len(a.events) }
func (a *agenda) Swap(i, j int) { a.events[i], a.events[j] = a.events[j], a.events[i] }
func (a *agenda) Push(x any)    { a.events = append(a.events, x.(*event)) }

func (a *agenda) Less(i, j int) bool {
	x, y := a.events[i], a.events[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Pop() any {
	e := a.events[len(a.events)-1]
	a.events = a.events[:len(a.events)-1]
	return e
}

func (a *agenda) add(e *event) {
	a.count++
	e.order = a.count
	heap.Push(a, e)
}

func (s *sim) chance(p float64) bool { return p > 0 && s.rand.Float64() < p }

func (s *sim) carry(from int, to netip.AddrPort, packet []byte) {
	ip := to.Addr().As4()
	wire, h := int(ip[1]), s.hosts[int(ip[2])<<8|int(ip[3])]
	s.carried++
	if s.tap != nil {
		s.tap(from, packet)
	}
	if len(packet) > 1472 || s.passes != nil && !s.passes(wire, from, len(packet)) || s.chance(s.loss) {
		return
	}
	if backlog := float64(h.busyUntil-s.now) / byteTime; backlog > float64(s.queue) {
		s.overflowed++
		return
	}
	h.busyUntil = max(h.busyUntil, s.now) + Time(float64(len(packet))*byteTime)
	for again := true; again; again = s.chance(s.duplication) {
		e := &event{at: h.busyUntil + latency, host: h, from: address(wire, from), packet: bytes.Clone(packet)}
		if s.chance(s.reordering) {
			e.at += Time(s.rand.ExpFloat64() * float64(30*latency))
		}
		if s.chance(s.corruption) {
			if at := s.rand.IntN(len(packet)); s.chance(0.5) {
				e.packet[at] ^= 1 << s.rand.IntN(8)
			} else {
				e.packet = e.packet[:at]
			}
		}
		s.agenda.add(e)
	}
}

// runUntil runs until done, nothing is left to happen, or limit has passed, and returns done.
func (s *sim) runUntil(limit time.Duration, done func() bool) bool {
	for end := s.now + limit; !done(); {
		if s.agenda.Len() == 0 || s.agenda.events[0].at > end {
			s.now = end
			return false
		}
		e := heap.Pop(&s.agenda).(*event)
		s.now = e.at
		if e.packet != nil {
			e.host.Input(s.now, e.from, e.packet)
		} else if e.at == e.host.alarm {
			e.host.alarm = Never
		}
		e.host.flush()
	}
	return true
}

func (s *sim) run(d time.Duration) { s.runUntil(d, func() bool { return false }) }

// finish runs until every message is through, and returns how long that took.
func (s *sim) finish() time.Duration {
	s.t.Helper()
	start := s.now
	if !s.runUntil(time.Hour, func() bool { return s.unfinished == 0 }) {
		s.t.Fatalf("%d messages never finished; node 0: %+v, down: %v", s.unfinished, s.hosts[0].Stats(), s.hosts[0].down)
	}
	return s.now - start
}

// A host is a node, and the handler that checks what happens to it.
type host struct {
	*Node
	sim       *sim
	index     int
	alarm     Time
	busyUntil Time
	to        netip.AddrPort
	packet    []byte
	flows     map[flowKey]*flow // by sender
	down      map[int]error
	failed    int
}

type flowKey struct {
	from int
	lane uint8
}

// A flow is what one lane must yet deliver.
type flow struct {
	expected    [][]byte
	sent, acked int
	stopped     bool
}

type receipt struct {
	flow   *flow
	number int
}

func (h *host) flow(from int, lane uint8) *flow {
	key := flowKey{from, lane}
	if h.flows[key] == nil {
		h.flows[key] = new(flow)
	}
	return h.flows[key]
}

var noise = func() []byte {
	b := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func (h *host) send(to int, lane uint8, size int) {
	s := h.sim
	data := noise[s.rand.IntN(len(noise)-size):][:size]
	f := s.hosts[to].flow(h.index, lane)
	f.expected = append(f.expected, data)
	cut := s.rand.IntN(size + 1)
	if err := h.Send(to, lane, Message{Head: data[:cut], Body: data[cut:], Cookie: receipt{f, f.sent}}); err != nil {
		s.t.Fatal(err)
	}
	f.sent++
	s.unfinished += 2
	h.flush()
}

func (h *host) flush() {
	h.Flush(h.sim.now)
	if at := max(h.Deadline(), h.sim.now+1); at < h.alarm {
		h.alarm = at
		h.sim.agenda.add(&event{at: at, host: h})
	}
}

func (h *host) resume(from int, lane uint8) {
	h.flow(from, lane).stopped = false
	h.Resume(from, lane)
	h.flush()
}

func (h *host) Receive(from int, lane uint8, data []byte) int {
	f := h.flow(from, lane)
	if f.stopped {
		data = data[:len(data)/2]
	}
	for rest := data; len(rest) > 0; {
		if len(f.expected) == 0 {
			h.sim.t.Fatalf("node %d got %d bytes too many from node %d", h.index, len(rest), from)
		}
		n := min(len(rest), len(f.expected[0]))
		if !bytes.Equal(rest[:n], f.expected[0][:n]) {
			h.sim.t.Fatalf("node %d got wrong bytes from node %d, lane %d", h.index, from, lane)
		}
		if rest, f.expected[0] = rest[n:], f.expected[0][n:]; len(f.expected[0]) == 0 {
			f.expected = f.expected[1:]
			h.sim.unfinished--
		}
	}
	return len(data)
}

func (h *host) Sent(_ int, cookie any, err error) {
	r := cookie.(receipt)
	if r.number != r.flow.acked {
		h.sim.t.Fatalf("message %d finished when %d was next", r.number, r.flow.acked)
	}
	r.flow.acked++
	if err != nil {
		h.failed++
	} else {
		h.sim.unfinished--
	}
}

func (h *host) Down(peer int, err error) {
	if h.down[peer] != nil {
		h.sim.t.Fatalf("node %d went down twice", peer)
	}
	h.down[peer] = err
}

type hostNetwork host

func (h *hostNetwork) Packet(to netip.AddrPort, size int) []byte {
	h.Flush()
	h.to, h.packet = to, make([]byte, size)
	return h.packet
}

func (h *hostNetwork) Flush() {
	if h.packet != nil {
		h.sim.carry(h.index, h.to, h.packet)
		h.packet = nil
	}
}
