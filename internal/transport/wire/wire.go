// Package wire is what every network device shares: the framing of a byte
// stream, chunking and credits (protocol_doc.go). It turns a
// [Transport], which only moves bytes, into an xdev.Device.
//
// A send goes through send.go into a Link's queue (link.go); the transport takes
// it from there, and gives it to the peer's Link (receive.go).
package wire

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
)

// A Transport carries one reliable, ordered byte stream to and from each other
// process. It takes what to send with [Link.Take], and hands over what came with
// [Link.Consume]. It reports a stream that breaks with [Device.Fail].
//
// Flush and Poll are called from many goroutines at once. Consume and
// [Batch.Done] may call Flush, so a transport calls them, and Fail, holding no
// lock that its Flush would wait for.
type Transport interface {
	// Flush starts sending what l has queued, connecting first if need be. It does
	// not block; what is left must go out through later calls of Poll.
	Flush(l *Link)
	// Poll does a bounded amount of work without blocking, and reports whether there was any.
	Poll() bool
	// Sleep blocks until Poll may have work, or Wake is called. One goroutine calls it.
	Sleep()
	// Wake ends the current Sleep or, if there is none, the next.
	Wake()
	// Close is the last call, and runs beside no other. When it returns, the
	// transport has called Done on every Batch and uses no Link or buffer.
	Close() error
}

// A Dropper is a Transport that can go on without a dead process. On any other, a death ends this process too.
type Dropper interface {
	// Drop gives up the stream of a dead process. When it returns, the transport has
	// called Done on that Link's batches, and never again takes one or feeds the Link.
	Drop(peer int)
}

// Sizes fit the protocol to a transport. They must be the same in every process.
type Sizes struct {
	// Head is the most bytes in a Batch's Head.
	Head int
	// Inline is the largest payload that is copied into a Head. With a header, it must fit one.
	Inline int
	// Chunk is the most bytes of a rendezvous in one Batch's Body.
	Chunk int
}

// A Device runs the protocol for one process.
type Device struct {
	process   *xdev.Process
	sizes     Sizes
	transport Transport
	links     topo.ByProcess[atomic.Pointer[Link]] // made on first use
	self      sync.Mutex                           // held while feeding the link to this process
	spare     atomic.Pointer[Batch]                // one that is done, and has kept its head

	mu     sync.Mutex // guards the making of links, and held
	held   []*Link    // links that hold frames back, to combine them with later ones
	opened atomic.Bool
	closed atomic.Bool
	users  atomic.Int32 // calls inside the transport

	background
}

// Open starts the protocol. The transport that open returns may use the Device at once.
func Open(p *xdev.Process, sizes Sizes, open func(*Device) (Transport, error)) (xdev.Device, error) {
	d := &Device{process: p, sizes: sizes}
	d.links.Init(p.Job().Founders)
	p.Budget().Repay(-d.firstAllowance() * p.Job().Founders)
	if err := d.prepare(); err != nil {
		return nil, err
	}
	transport, err := open(d)
	if err != nil {
		d.alarm.close()
		return nil, err
	}
	d.transport = transport
	p.Budget().Repay(d.firstAllowance() * d.unusedLinks())
	d.opened.Store(true)
	for _, slot := range d.links.All() {
		if l := slot.Load(); l != nil && l.Pending() {
			d.flush(l) // answers to peers that were quicker
		}
	}
	p.View().OnDeath(d.drop)
	d.start()
	return d, nil
}

// Link implements xdev.Device.
func (d *Device) Link(topo.Distance) xdev.Link { return d }

// Job returns the job of the device's process.
func (d *Device) Job() *xdev.Job { return d.process.Job() }

// Spins reports whether waiting ranks poll without pause.
func (d *Device) Spins() bool { return d.process.Spins() }

// Peer returns the link to a process, by its index. That to a dead one takes nothing, and is not kept.
func (d *Device) Peer(peer int) *Link {
	slot := d.links.At(peer)
	if l := slot.Load(); l != nil {
		return l
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	l := slot.Load()
	if l == nil {
		if l = newLink(d, peer); !l.dropped {
			slot.Store(l)
		}
	}
	return l
}

// Table returns where the job's processes are.
func (d *Device) Table() *topo.Table { return d.process.Table() }

// OnArrival has meet called with the card of each process that is introduced to this one. It must not block.
func (d *Device) OnArrival(meet func(process int, card []byte)) {
	d.process.View().OnArrival(func(a recovery.Arrival, _ *sync.WaitGroup) []byte {
		if d.enter() {
			defer d.leave()
			meet(a.Process, a.Card)
		}
		return nil
	})
}

// LinkTo returns the link to the process of a rank.
func (d *Device) LinkTo(rank int) *Link { return d.Peer(d.Job().ProcessOf(rank)) }

// Traffic implements xdev.Carrier.
func (d *Device) Traffic() (sent, consumed uint64) {
	for _, slot := range d.links.All() {
		if l := slot.Load(); l != nil {
			l.mu.Lock()
			if !l.dropped {
				sent += l.frames + uint64(len(l.streams)) // each stream has a chunk still to queue
				consumed += l.consumed.Load()
			}
			l.mu.Unlock()
		}
	}
	return sent, consumed
}

// Fail reports that the stream to or from peer is broken for good. The runtime then
// declares one of the two dead, or ends the job. Until it has, the
// transport is still called, and may repeat the report.
func (d *Device) Fail(peer int, cause error) { d.Silent(peer, 0, cause) }

// Silent reports that peer has not answered for silence, which has passed the job's
// limit. The peer may only be busy, so the transport keeps trying, and repeats the
// report several times in each such limit until an answer comes.
func (d *Device) Silent(peer int, silence time.Duration, cause error) {
	if peer == d.Job().Process || !d.process.Suspect(xdev.Suspicion{Process: peer, Err: cause, Silence: silence}) {
		d.failNow(peer, cause)
	}
}

// failNow ends the process without asking the runtime.
func (d *Device) failNow(peer int, cause error) {
	d.process.Fail(fmt.Errorf("%w: %s: %w", xdev.ErrProcFailed, d.Job().Describe(peer), cause))
}

// drop ends every transfer with a process that has been declared dead.
func (d *Device) drop(peer int) {
	dropper, ok := d.transport.(Dropper)
	if !ok {
		d.failNow(peer, errors.New("it has died, and this device cannot go on without it"))
		return
	}
	if !d.enter() {
		return
	}
	defer d.leave()
	l := d.Peer(peer)
	l.mu.Lock()
	l.dropped = true
	l.mu.Unlock()
	dropper.Drop(peer)
	l.abort(xdev.ErrProcFailed)
	d.links.At(peer).Store(nil)
	d.process.Budget().Repay(int(l.allowance.Load()) - d.firstAllowanceOf(peer))
}

// enter reports whether the transport is still open. If so it stays open until leave.
func (d *Device) enter() bool {
	d.users.Add(1)
	if d.closed.Load() {
		d.leave()
		return false
	}
	return true
}

func (d *Device) leave() { d.users.Add(-1) }

func (d *Device) flush(l *Link) {
	if !l.Pending() || !d.opened.Load() || !d.enter() {
		return
	}
	if l.peer == d.Job().Process {
		d.loop(l)
	} else {
		d.transport.Flush(l)
	}
	d.leave()
}

// loop carries the link from this process to itself.
func (d *Device) loop(l *Link) {
	for l.Pending() && d.self.TryLock() {
		for b := l.Take(); b != nil; b = l.Take() {
			l.Consume(b.Head)
			l.Consume(b.Body)
			b.Done()
		}
		d.self.Unlock()
	}
}
