// Package niodev is the TCP device. Two processes connect when one first sends
// to the other (dial.go, listen.go) and prove that they belong to the job
// (handshake.go). On Linux the waiting rank then polls the socket itself
// (socket_linux.go); elsewhere goroutines serve it (stream.go).
package niodev

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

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
	// The descriptor is the socket's, and stays open until close.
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
	wire *wire.Device
	job  *xdev.Job
	options
	local []netip.Prefix
	cards [][]byte
	peers []peer

	mu        sync.Mutex // guards each peer's dialing and claimed, and monitored
	monitored []*health  // every connection so far

	adopting sync.RWMutex // read-held while a connection is adopted; guards each peer's dropped

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

type peer struct {
	flush   atomic.Pointer[func()] // set once connected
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
		t := &transport{wire: w, job: w.Job(), options: o, peers: make([]peer, w.Job().Processes())}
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
	if t.job.Processes() == 1 {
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
	t.cards, err = t.job.Exchange(netaddr.Encode(addrs))
	return err
}

func (t *transport) Flush(l *wire.Link) {
	p := &t.peers[l.Peer()]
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
	t.adopting.RLock()
	if t.peers[process].dropped {
		t.adopting.RUnlock()
		conn.Close()
		return
	}
	flush, fd, err := t.adopt(conn, t.wire.Peer(process))
	t.adopting.RUnlock()
	if err != nil {
		t.wire.Fail(process, err)
		return
	}
	t.mu.Lock()
	t.monitored = append(t.monitored, &health{process: process, fd: fd, conn: conn})
	t.mu.Unlock()
	t.peers[process].flush.Store(&flush)
	flush()
}

var _ wire.Dropper = (*transport)(nil)

func (t *transport) Drop(process int) {
	t.adopting.Lock()
	t.peers[process].dropped = true
	t.adopting.Unlock()
	t.drop(process)
}

func (t *transport) Close() error {
	t.cancel()
	t.workers.Wait()
	t.close()
	return nil
}
