package ipcdev

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// A link is all the state for one peer process, whose ranks and this one's share it.
//
// It has two locks. The read lock (reader.state) is held while frames are acted
// on and while pieces are copied, so requests finish under it; sends never need
// it. mu may be taken under the read lock, and no request finishes under mu.
type link struct {
	device *device
	peer   int

	backlog atomic.Bool   // queue or streams is not empty
	copying atomic.Bool   // a single copy has a piece for this process to claim
	freed   atomic.Uint64 // the cost of the stored messages that have been received

	// The read lock guards these.
	in      reader
	eager   eagerMessage // the one that is arriving in chunks
	sharing *share       // the peer's single copy that this process takes part in
	broken  bool         // after an error, nothing more is read
	_       cpu.CacheLinePad

	mu       spin.Mutex // guards the fields below, and every outgoing and incoming
	out      writer
	queue    fifo[pending]   // frames and eager messages that found the ring full, in order
	streams  fifo[*outgoing] // rendezvous that were cleared to send
	outgoing map[uint64]*outgoing
	incoming map[uint64]*incoming
	lastID   uint64
	pulls    fifo[*incoming] // single copies to this process; the first is under way
	turn     uint64          // how many of those have begun
	ringOnly bool            // a single copy has failed
	reported bool            // that out is damaged
	err      error           // set by abort
}

func newLink(d *device, peer int) (*link, error) {
	in, err := d.host.Area(peer, d.job.Process)
	if err != nil {
		return nil, err
	}
	out, err := d.host.Area(d.job.Process, peer)
	if err != nil {
		return nil, err
	}
	processes := len(d.host.Members())
	return &link{
		device: d, peer: peer, in: reader{ring: newRing(in, processes)}, out: writer{ring: newRing(out, processes)},
		outgoing: make(map[uint64]*outgoing), incoming: make(map[uint64]*incoming), ringOnly: !d.host.SingleCopy(),
	}, nil
}

func (l *link) hasWork() bool {
	return l.in.waiting(l.in.state.Load()/2) || l.backlog.Load() || l.copying.Load()
}

// progress does a bounded amount of work, and reports whether there was any that it could do.
func (l *link) progress() (progress bool) {
	if state := l.in.state.Load(); state&1 == 0 && l.in.state.CompareAndSwap(state, state+1) {
		if l.broken {
			l.in.state.Store(state)
			return false
		}
		position, err := l.receive(state / 2)
		progress = position != state/2
		if err == nil && l.copying.Load() {
			progress, err = true, l.copyPiece()
		}
		if err != nil {
			l.broken = true
			l.device.host.Fail(l.peer, err)
		}
		spin.Release(&l.in.state, 2*position)
	}
	return l.backlog.Load() && l.flush() || progress
}

// traffic counts work that has no frame yet as sent, so that it is seen to be in flight.
func (l *link) traffic() (sent, consumed uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.position + uint64(l.queue.len()+l.streams.len()+l.pulls.len()), l.in.state.Load() / 2
}

// Repay implements xdev.Lender. The peer hears of it after its next frame.
func (l *link) Repay(cost int) { l.freed.Add(uint64(cost)) }

// abort ends every transfer with the peer, and no other. Later sends to it end with err too.
func (l *link) abort(err error) {
	for state := l.in.state.Load(); state&1 != 0 || !l.in.state.CompareAndSwap(state, state+1); state = l.in.state.Load() {
		time.Sleep(10 * time.Microsecond)
	}
	// The read lock is never given back.
	l.mu.Lock()
	l.err = err
	l.out.header.closed.Store(1)
	l.backlog.Store(false)
	l.copying.Store(false)
	queue, outgoing, incoming, pulling := l.queue, l.outgoing, l.incoming, l.pulls.len() > 0
	l.queue, l.outgoing, l.incoming = fifo[pending]{}, nil, nil
	l.streams.clear()
	l.pulls.clear()
	var requests []*xdev.Request
	for _, in := range incoming {
		in.freeLocked()
		if in.request != nil {
			requests = append(requests, in.request)
		}
	}
	l.mu.Unlock()

	if pulling {
		l.stopPeersWrites()
	}
	for ; queue.len() > 0; queue.pop() {
		if r := queue.first().request; r != nil {
			requests = append(requests, r)
		}
	}
	for _, out := range outgoing {
		requests = append(requests, out.request)
	}
	l.eager.block.Free()
	if l.eager.request != nil {
		requests = append(requests, l.eager.request)
	}
	for _, r := range requests {
		r.Finish(err)
	}
}
