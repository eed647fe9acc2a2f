// Package niodev is the TCP device. Two processes connect when one first sends
// to the other (dial.go, listen.go) and prove that they belong to the job
// (handshake.go). On Linux the waiting rank then polls the socket itself
// (socket_linux.go); elsewhere goroutines serve it (stream.go).
package niodev

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
)

// A chunk takes under a millisecond at 10 Gbit/s, which is how long it can
// hold up a small message.
var sizes = wire.Sizes{Head: 16 << 10, Inline: 8 << 10, Chunk: 1 << 20}

// A carrier moves the bytes of connections that have passed the handshake.
type carrier interface {
	// adopt takes over conn, and returns the function that flushes l through it.
	// The descriptor is the socket's, and stays open until drop or close.
	adopt(conn *secure.Conn, l *wire.Link) (flush func(), fd int, err error)
	// drop is wire.Transport's Drop. The process need not have been adopted, and will not be.
	drop(process int)
	Poll() bool
	Sleep()
	Wake()
	close()
}

type transport struct {
	carrier
	wire  *wire.Device
	job   *xdev.Job
	table *topo.Table
	options
	local []netip.Prefix
	peers topo.ByProcess[peer]

	mu        sync.Mutex // guards each peer's card, dialing and claimed, and monitored
	monitored []*health  // of the connections; replaced when one is dropped

	adopting sync.RWMutex // read-held while a connection is adopted; guards each peer's dropped

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

type peer struct {
	flush   atomic.Pointer[func()] // set once connected
	card    []byte
	dialing bool
	claimed bool // a connection has been chosen
	dropped bool
}

// Open starts the device and exchanges addresses. It connects to nobody yet.
func Open(p *xdev.Process) (xdev.Device, error) { return open(p, options{}) }

// options let tests on one Linux host take the paths of other hosts and systems.
type options struct {
	encryption secure.Encryption
	portable   bool
}

func open(p *xdev.Process, o options) (xdev.Device, error) {
	return wire.Open(p, sizes, func(w *wire.Device) (wire.Transport, error) {
		t := &transport{wire: w, job: w.Job(), table: w.Table(), options: o}
		t.peers.Init(t.job.Founders)
		t.ctx, t.cancel = context.WithCancel(context.Background())
		if err := t.open(); err != nil {
			t.Close()
			return nil, fmt.Errorf("niodev: %w", err)
		}
		if _, portable := t.carrier.(*streams); portable {
			for _, e := range p.Endpoints() {
				e.Waiter().NetworkInBackground()
			}
		}
		return t, nil
	})
}

func (t *transport) open() (err error) {
	t.carrier = newStreams(t.wire)
	if t.job.Processes() == 1 && !t.job.Growable {
		return nil
	}
	if !t.portable {
		if t.carrier, err = fastest(t.wire, t.carrier); err != nil {
			return err
		}
	}
	if t.local, err = netaddr.Local(t.job.Network); err != nil {
		return err
	}
	t.workers.Go(func() { t.monitor(t.job.Network.Silence) })
	addrs, err := t.listen()
	if err != nil {
		return err
	}
	cards, err := t.job.Exchange(netaddr.Encode(addrs))
	for process, card := range cards[:min(len(cards), t.job.Founders)] {
		t.setCard(process, card)
	}
	t.wire.OnArrival(t.setCard)
	return err
}

func (t *transport) setCard(process int, card []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.peers.At(process).card = card
}

func (t *transport) Flush(l *wire.Link) {
	p := t.peers.At(l.Peer())
	if flush := p.flush.Load(); flush != nil {
		(*flush)()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !p.dialing && !p.claimed {
		p.dialing = true
		t.workers.Go(func() { t.dial(l.Peer()) })
	}
}

// connected starts using conn for all traffic with a process.
func (t *transport) connected(process int, conn *secure.Conn) {
	if limit := t.job.Network.Silence; limit > 0 {
		keepAlive(conn, limit)
	}
	flush, err := t.adoptUnlessDropped(process, conn)
	if err != nil {
		t.wire.Fail(process, err)
	} else if flush != nil {
		flush()
	}
}

func (t *transport) adoptUnlessDropped(process int, conn *secure.Conn) (flush func(), _ error) {
	t.adopting.RLock()
	defer t.adopting.RUnlock()
	p := t.peers.At(process)
	if p.dropped {
		conn.Close()
		return nil, nil
	}
	flush, fd, err := t.adopt(conn, t.wire.Peer(process))
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.monitored = append(t.monitored, &health{process: process, fd: fd, conn: conn})
	t.mu.Unlock()
	p.flush.Store(&flush)
	return flush, nil
}

var _ wire.Dropper = (*transport)(nil)

func (t *transport) Drop(process int) {
	t.adopting.Lock()
	p := t.peers.At(process)
	p.dropped = true
	t.adopting.Unlock()
	t.mu.Lock()
	p.card, p.claimed = nil, true // so that nobody dials it
	t.monitored = slices.DeleteFunc(slices.Clone(t.monitored), func(h *health) bool { return h.process == process })
	t.mu.Unlock()
	p.flush.Store(nil)
	t.drop(process)
}

func (t *transport) Close() error {
	t.cancel()
	t.workers.Wait()
	t.close()
	return nil
}
