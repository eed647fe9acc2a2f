package gm

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/link"
	"github.com/mpjgo/mpj/internal/testenv"
)

var testKey = []byte("0123456789abcdef")

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// network joins nodes on loopback, and returns port 0 of each.
func network(t testing.TB, size int, cfg Config) []*Port {
	cfg.Key = testKey
	var nodes []*Node
	var addresses [][]byte
	for range size {
		n := must(Open(cfg))
		t.Cleanup(func() { kill(n) })
		nodes, addresses = append(nodes, n), append(addresses, n.Address())
	}
	var ports []*Port
	for i, n := range nodes {
		if self := must(n.Join(addresses)); self != i {
			t.Fatalf("node %d joined as %d", i, self)
		}
		ports = append(ports, must(n.OpenPort(0, 16, 16)))
	}
	return ports
}

// kill closes a node without waiting for its sends.
func kill(n *Node) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := n.Close(ctx); !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		check(err)
	}
}

func next(t testing.TB, p *Port) Event {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	e, err := p.Wait(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return b
}

func TestMessagesOfEverySize(t *testing.T) {
	ports := network(t, 2, Config{})
	from := must(ports[0].node.OpenPort(Ports-1, 1, 0))
	for i, size := range []int{0, 1, 1166, 1167, 65441, 65442, 1 << 20, 9<<20 + 1} {
		data, priority := random(size), Priority(i%2)
		check(ports[1].Provide(make([]byte, size+i%3), priority, 7))
		check(from.Send(data, Endpoint{1, 0}, priority, 8))
		if e := next(t, ports[1]); e.Kind != Received || e.Err != nil || e.Context != 7 || e.Priority != priority ||
			e.Peer != (Endpoint{0, Ports - 1}) || !bytes.Equal(e.Data, data) {
			t.Errorf("%d bytes arrived as %d from %v, context %d: %v", size, len(e.Data), e.Peer, e.Context, e.Err)
		}
		if e := next(t, from); e.Kind != Sent || e.Err != nil || e.Context != 8 || len(e.Data) != size {
			t.Errorf("%d bytes: the send ended with kind %d, context %d: %v", size, e.Kind, e.Context, e.Err)
		}
	}
}

func TestLongestMessage(t *testing.T) {
	testenv.Long(t)
	ports := network(t, 2, Config{})
	size := int64(MaxMessage) + 1
	data := make([]byte, size)
	for at := 0; at < MaxMessage-8; at += 1 << 16 {
		binary.LittleEndian.PutUint64(data[at:], uint64(at))
	}
	data[MaxMessage-1] = 1
	if err := ports[0].Send(data, Endpoint{1, 0}, Low, 0); err == nil {
		t.Error("a message past the limit was taken")
	}
	check(ports[1].Provide(make([]byte, MaxMessage), Low, 0))
	check(ports[0].Send(data[:MaxMessage], Endpoint{1, 0}, Low, 0))
	if e := next(t, ports[1]); !bytes.Equal(e.Data, data[:MaxMessage]) {
		t.Errorf("%d bytes arrived, and differ: %v", len(e.Data), e.Err)
	}
}

func TestTokensComeBackWithEvents(t *testing.T) {
	p := must(network(t, 1, Config{})[0].node.OpenPort(1, 2, 2))
	for range 3 {
		for i := range 3 {
			sendErr, provideErr := p.Send(nil, Endpoint{0, 1}, Low, 0), p.Provide(nil, Low, 0)
			if errors.Is(sendErr, ErrNoToken) != (i == 2) || errors.Is(provideErr, ErrNoToken) != (i == 2) {
				t.Fatalf("call %d with 2 tokens: %v, %v", i, sendErr, provideErr)
			}
		}
		for taken := 0; taken < 4; {
			if _, ok := p.Poll(); ok {
				taken++
			}
		}
	}
}

func TestMessageTakesTheSmallestClassThatHoldsIt(t *testing.T) {
	ports := network(t, 2, Config{})
	for _, size := range []int{4096, 70, 128, 100, 8} {
		check(ports[1].Provide(make([]byte, size), Low, uint64(size)))
	}
	for _, c := range [][2]int{{90, 128}, {1, 8}, {90, 100}, {90, 4096}, {0, 70}} {
		check(ports[0].Send(random(c[0]), Endpoint{1, 0}, Low, 0))
		if e := next(t, ports[1]); e.Context != uint64(c[1]) {
			t.Errorf("%d bytes took the buffer of %d, want %d", c[0], e.Context, c[1])
		}
	}
}

func TestLackOfBuffersStopsOnlyItsOwnPriorityAndPort(t *testing.T) {
	ports := network(t, 2, Config{})
	a, b := ports[0], ports[1]
	big := random(8 << 20)
	check(b.Provide(make([]byte, 10), Low, 0))
	check(a.Send(big, Endpoint{1, 0}, Low, 0))
	check(a.Send([]byte("behind"), Endpoint{1, 0}, Low, 0))
	check(a.Send([]byte("unopened"), Endpoint{1, 5}, Low, 0))
	check(a.Send(big, Endpoint{1, 0}, High, 0))

	check(b.Provide(make([]byte, len(big)), High, 0))
	if e := next(t, b); e.Priority != High || !bytes.Equal(e.Data, big) {
		t.Fatalf("first came %d bytes of priority %d", len(e.Data), e.Priority)
	}
	late := must(b.node.OpenPort(5, 0, 1))
	check(late.Provide(make([]byte, 10), Low, 0))
	if e := next(t, late); string(e.Data) != "unopened" {
		t.Errorf("the late port got %q", e.Data)
	}
	check(b.Provide(make([]byte, len(big)), Low, 0))
	if first, second := next(t, b), next(t, b); !bytes.Equal(first.Data, big) || string(second.Data) != "behind" {
		t.Errorf("the low priority gave %d bytes, then %d", len(first.Data), len(second.Data))
	}
}

func TestDirectedSendStaysInsideItsRegion(t *testing.T) {
	ports := network(t, 2, Config{})
	const size = 200000
	memory := make([]byte, size+2)
	region, gone := ports[1].Register(memory[1:size+1]), ports[1].Register(memory)
	ports[1].Deregister(gone)
	want := make([]byte, len(memory))
	for _, c := range []struct {
		port           int
		region         Region
		offset, length int
		fits           bool
	}{
		{0, region, 0, size, true}, {0, region, size - 5, 5, true}, {0, region, size, 0, true},
		{0, region, 1, size, false}, {0, region, size, 1, false}, {0, region, size + 1, 0, false},
		{0, region, 1<<31 - 1, 9, false}, {0, gone, 0, 1, false}, {0, 0, 0, 0, false}, {3, region, 0, 1, false},
		{0, region, 7, 99, true},
	} {
		data := random(c.length)
		check(ports[0].DirectedSend(data, Endpoint{1, c.port}, High, c.region, c.offset, 0))
		if err := next(t, ports[0]).Err; (err == nil) != c.fits || !c.fits && !errors.Is(err, ErrRegion) {
			t.Errorf("%+v: %v", c, err)
		}
		if c.fits {
			copy(want[1+c.offset:], data)
		}
		ports[1].node.nic.Lock()
		if !bytes.Equal(memory, want) {
			t.Errorf("%+v: the memory is wrong", c)
		}
		ports[1].node.nic.Unlock()
	}
	if e, ok := ports[1].Poll(); ok {
		t.Errorf("the target got an event: %+v", e)
	}
}

func TestRegionIsGoodAtItsOwnPortOnly(t *testing.T) {
	ports := network(t, 2, Config{})
	memory := make([]byte, 1)
	region := ports[1].Register(make([]byte, 1))
	ports[0].Register(memory)
	must(ports[1].node.OpenPort(1, 0, 0)).Register(memory)
	for _, wrong := range []Endpoint{{0, 0}, {1, 1}} {
		check(ports[0].DirectedSend([]byte{7}, wrong, Low, region, 0, 0))
		if err := next(t, ports[0]).Err; !errors.Is(err, ErrRegion) || memory[0] != 0 {
			t.Errorf("sent to %v: %v, and the memory there holds %d", wrong, err, memory[0])
		}
	}
}

func TestManyGoroutines(t *testing.T) {
	const nodes, workers, rounds = 3, 4, 300
	ports := network(t, nodes, Config{})
	var wg sync.WaitGroup
	for self, first := range ports {
		// Each worker sends from its own port to port 0 of the next node.
		for w := 1; w <= workers; w++ {
			p := must(first.node.OpenPort(w, 4, 0))
			wg.Go(func() {
				for i := range rounds {
					if i >= 4 {
						check(next(t, p).Err)
					}
					check(p.Send(random(i*17), Endpoint{(self + 1) % nodes, 0}, Low, 0))
				}
			})
		}
		wg.Go(func() {
			for range 3 {
				check(first.Provide(make([]byte, rounds*17), Low, 0))
			}
			var seen [workers + 1]int
			for range workers * rounds {
				e := next(t, first)
				if !bytes.Equal(e.Data, random(seen[e.Peer.Port]*17)) {
					t.Errorf("message %d of %v is wrong", seen[e.Peer.Port], e.Peer)
				}
				seen[e.Peer.Port]++
				check(first.Provide(e.Data[:cap(e.Data)], Low, 0))
			}
		})
	}
	wg.Wait()
}

func TestCloseDeliversWhatWasSent(t *testing.T) {
	ports := network(t, 2, Config{})
	a, b := ports[0], ports[1]
	big := random(4 << 20)
	check(b.Provide(make([]byte, len(big)), Low, 0))
	check(a.Send(big, Endpoint{1, 0}, Low, 0))
	check(a.Send([]byte("last"), Endpoint{1, 0}, Low, 0))
	check(a.node.Close(t.Context()))
	check(errors.Join(next(t, a).Err, next(t, a).Err))
	if _, err := a.Wait(t.Context()); !errors.Is(err, ErrClosed) || !errors.Is(a.Send(nil, Endpoint{}, Low, 0), ErrClosed) {
		t.Errorf("Wait on a closed node: %v", err)
	}
	check(b.Provide(make([]byte, 4), Low, 0))
	if first, second := next(t, b), next(t, b); !bytes.Equal(first.Data, big) || string(second.Data) != "last" {
		t.Errorf("got %d bytes, then %q", len(first.Data), second.Data)
	}
	err := b.Send(nil, Endpoint{0, 0}, Low, 0)
	if err == nil {
		err = next(t, b).Err
	}
	if !errors.Is(err, ErrPeerClosed) {
		t.Errorf("a send to a closed node: %v", err)
	}
}

func TestCloseEndsWithItsContext(t *testing.T) {
	a := network(t, 2, Config{})[0]
	check(a.Send(random(4<<20), Endpoint{1, 0}, Low, 0))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := a.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Wait: %v", err)
	}
	if err := a.node.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Close: %v", err)
	}
	if err := next(t, a).Err; !errors.Is(err, ErrClosed) {
		t.Errorf("the send: %v", err)
	}
}

func TestMessageCutShortGivesItsBufferBack(t *testing.T) {
	ports := network(t, 2, Config{})
	a, b := ports[0], ports[1]
	check(b.Provide(nil, High, 0))
	check(a.Send(nil, Endpoint{1, 0}, High, 0))
	check(next(t, b).Err)
	check(a.Send(random(8<<20), Endpoint{1, 0}, Low, 0)) // more than b takes without a buffer
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		b.node.nic.Lock()
		waiting := len(b.inboxes[Low].waiting.Items())
		b.node.nic.Unlock()
		if waiting > 0 {
			break
		}
	}
	kill(a.node)
	check(b.Provide(make([]byte, 8<<20), Low, 7))
	if e := next(t, b); e.Kind != Received || e.Context != 7 || !errors.Is(e.Err, ErrPeerClosed) {
		t.Errorf("got kind %d, context %d: %v", e.Kind, e.Context, e.Err)
	}
}

func TestDeadPeerFailsSends(t *testing.T) {
	ports := network(t, 2, Config{Timeout: 50 * time.Millisecond})
	kill(ports[1].node)
	check(ports[0].DirectedSend(nil, Endpoint{1, 0}, Low, 1, 0, 0))
	for _, err := range []error{next(t, ports[0]).Err, ports[0].Send(nil, Endpoint{1, 0}, Low, 0)} {
		if !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "node 1") || !strings.Contains(err.Error(), "127.0.0.1:") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOtherTrafficIsCounted(t *testing.T) {
	target := network(t, 1, Config{})[0].node
	conn := must(net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(must(link.ParseCard(target.Address())).Addrs[0].AddrPort)))
	defer conn.Close()
	must(conn.Write([]byte("hello")))
	other := must(Open(Config{Key: []byte("the key of another job")}))
	defer kill(other)
	must(other.Join([][]byte{other.Address(), target.Address()}))
	check(must(other.OpenPort(0, 1, 0)).Send(nil, Endpoint{1, 0}, Low, 0))
	for start := time.Now(); target.Stats().Foreign == 0 && time.Since(start) < time.Minute; {
		time.Sleep(time.Millisecond)
	}
	if s := target.Stats(); s.Foreign == 0 || s != (Stats{Malformed: 1, Foreign: s.Foreign}) {
		t.Errorf("counted %+v", s)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	p := network(t, 1, Config{})[0]
	fresh := must(Open(Config{Key: testKey}))
	defer kill(fresh)
	taken := must(link.ParseCard(fresh.Address())).Addrs[0].Port()
	for want, err := range map[string]error{
		"at least 16":        second(Open(Config{Key: []byte("short")})),
		"no interface":       second(Open(Config{Key: testKey, Addrs: []netip.Addr{{}}})),
		"negative":           second(Open(Config{Key: testKey, Timeout: -1})),
		"bind":               second(Open(Config{Key: testKey, UDPPort: taken})),
		"call Join first":    second(fresh.OpenPort(0, 1, 1)),
		"address 1":          second(fresh.Join([][]byte{fresh.Address(), []byte("nonsense")})),
		"own address":        second(fresh.Join([][]byte{p.node.Address()})),
		"already joined":     second(p.node.Join(nil)),
		"already open":       second(p.node.OpenPort(0, 1, 1)),
		"port 127":           second(p.node.OpenPort(Ports, 1, 1)),
		"-1 send":            second(p.node.OpenPort(1, -1, 1)),
		"at node 1":          p.Send(nil, Endpoint{1, 0}, Low, 0),
		"no port -1":         p.Send(nil, Endpoint{0, -1}, Low, 0),
		"priority 2":         p.Send(nil, Endpoint{}, 2, 0),
		"priority 3":         p.Provide(nil, 3, 0),
		"its port: offset -": p.DirectedSend(nil, Endpoint{}, Low, 1, -1, 0),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func second[T any](_ T, err error) error { return err }

// FuzzStream gives a lane any bytes, in any pieces: nothing outside the
// provided buffer and the registered region may change.
func FuzzStream(f *testing.F) {
	for _, fr := range []frame{{length: 3}, {kind: frameDirected, length: 3, region: 1, offset: 2}, {kind: frameRefused}} {
		f.Add(append(fr.append(nil), "abc"...), uint8(0), uint8(4))
	}
	f.Fuzz(func(t *testing.T, data []byte, lane, piece uint8) {
		p := network(t, 1, Config{})[0]
		memory := make([]byte, 40)
		p.node.lastRegion = 0
		p.Register(memory[8:16])
		check(p.Provide(memory[24:32], Low, 0))
		p.node.nic.Lock()
		defer p.node.nic.Unlock()
		for len(data) > 0 {
			n := min(len(data), 1+int(piece))
			if (*handler)(p.node).Receive(0, lane, data[:n]) < n {
				break
			}
			data = data[n:]
		}
		clear(memory[8:16])
		clear(memory[24:32])
		if !bytes.Equal(memory, make([]byte, 40)) {
			t.Errorf("wrote outside: %x", memory)
		}
	})
}
