package wire

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A Link is the protocol's state for one other process. The ranks at both ends share it.
type Link struct {
	device  *Device
	peer    int
	pending atomic.Bool // Take has something to return

	mu          sync.Mutex      // guards the fields from here to credits
	first, last *Batch          // frames waiting for the transport, in order
	streams     []xdev.Frame    // of data, whose payloads are still to be cut into chunks
	streamsTurn bool            // a chunk goes next, so that eager messages do not starve them
	stranded    []*xdev.Request // eager sends whose batches were given up
	held        bool            // listed in Device.held
	burstAt     time.Duration   // when burstSource last sent with more to come
	burstSource int32
	frames      uint64 // queued so far
	dropped     bool   // the peer is dead

	credits
	parser
}

func newLink(d *Device, peer int) *Link {
	l := &Link{device: d, peer: peer, dropped: d.Table().IsDead(peer)}
	l.openAllowance(d.firstAllowanceOf(peer))
	return l
}

// Peer returns the index of the process at the other end.
func (l *Link) Peer() int { return l.peer }

// Pending reports whether Take would return a batch.
func (l *Link) Pending() bool { return l.pending.Load() }

// A Batch is the next bytes of a stream: Head and then Body. Both stay valid until Done.
type Batch struct {
	// Head is whole frames in direct memory. If there is a Body, its header ends Head.
	Head []byte
	// Body is one payload or chunk, often in a user's slice. It may be empty.
	Body []byte

	link        *Link
	next        *Batch
	head, stage mpjbuf.Block // stage holds a Body that had to be packed
	// Body is either the payload of eager, or a chunk of the send id of the endpoint from.
	eager *xdev.Request
	from  *xdev.Endpoint
	id    uint64
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Done says that the transport no longer needs b.
func (b *Batch) Done() {
	if b.eager != nil || b.from != nil {
		b.link.sent(b)
	}
	d, head := b.link.device, b.head
	b.stage.Free()
	if *b = (Batch{head: head}); !d.spare.CompareAndSwap(nil, b) {
		b.head.Free()
		batches.Put(b)
	}
}

// Take returns the next batch to send, or nil. Batches must be sent in the order
// taken, and any number may be outstanding. A transport takes one only when it
// can start on it: until then, small frames can still be combined, and pass large chunks.
func (l *Link) Take() *Batch {
	if !l.pending.Load() {
		return nil
	}
	race.Order()
	l.mu.Lock()
	var b *Batch
	var source xdev.Buffer
	if len(l.streams) > 0 && (l.first == nil || l.streamsTurn) {
		b, source = l.chunkLocked()
		l.streamsTurn = false
	} else if b = l.first; b != nil {
		if l.first = b.next; l.first == nil {
			l.last = nil
		}
		l.streamsTurn = len(l.streams) > 0
	}
	l.pending.Store(l.first != nil || len(l.streams) > 0)
	l.mu.Unlock()
	if source.Layout != nil {
		xdev.Copy(xdev.Contiguous(b.Body), source)
	}
	return b
}

// newBatch returns nil if memory has run out, which fails the process.
func (l *Link) newBatch() *Batch {
	b := l.device.spare.Swap(nil)
	if b == nil {
		block, ok := l.alloc(l.device.sizes.Head)
		if !ok {
			return nil
		}
		b = batches.Get().(*Batch)
		b.head = block
	}
	b.link, b.Head = l, b.head.Bytes()[:0]
	return b
}

func (l *Link) alloc(size int) (mpjbuf.Block, bool) {
	block, err := mpjbuf.Alloc(size)
	if err != nil {
		go l.device.failNow(l.device.Job().Process, err) // the caller may hold l.mu
	}
	return block, err == nil
}

// frameLocked queues a frame and returns the room for its inline payload.
// It reports false if the link can take no more.
func (l *Link) frameLocked(h *header, inline int) ([]byte, bool) {
	if l.endedLocked() {
		return nil, false
	}
	b := l.last
	if b == nil || b.eager != nil || len(b.Head)+HeaderSize+inline > l.device.sizes.Head {
		if b = l.newBatch(); b == nil {
			return nil, false
		}
		if l.last == nil {
			l.first = b
			l.pending.Store(true)
		} else {
			l.last.next = b
		}
		l.last = b
	}
	return l.appendLocked(b, h, inline), true
}

func (l *Link) appendLocked(b *Batch, h *header, inline int) []byte {
	h.credit = l.takeOwed()
	l.frames++
	at := len(b.Head)
	b.Head = b.Head[:at+HeaderSize+inline]
	h.put((*[HeaderSize]byte)(b.Head[at:]))
	return b.Head[at+HeaderSize:]
}

// control sends a frame that has no payload.
func (l *Link) control(h header) {
	l.mu.Lock()
	l.frameLocked(&h, 0)
	l.mu.Unlock()
	l.device.flush(l)
}

// endedLocked reports whether abort has been called, or will be.
func (l *Link) endedLocked() bool { return l.dropped || l.device.closed.Load() }

// cause returns the error for a frame that the link could not take. If the peer is
// alive, the process is failing.
func (l *Link) cause() error {
	l.mu.Lock()
	dropped := l.dropped
	l.mu.Unlock()
	if dropped {
		return xdev.ErrProcFailed
	}
	<-l.device.process.Failed()
	return l.device.process.Err()
}

// abort ends everything that the link holds, once the transport has dropped it or is closed.
func (l *Link) abort(err error) {
	l.mu.Lock()
	queued := l.first
	l.first, l.last, l.streams = nil, nil, nil
	l.pending.Store(false)
	l.mu.Unlock()
	for queued != nil {
		next := queued.next
		queued.Done()
		queued = next
	}
	l.mu.Lock()
	stranded := l.stranded
	l.stranded = nil
	l.mu.Unlock()
	for _, r := range stranded {
		r.Finish(err)
	}
	l.parser.abort(err)
	l.device.process.Abandon(l.peer, err)
}
