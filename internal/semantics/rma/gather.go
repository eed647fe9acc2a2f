package rma

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// Small puts, and atomics without a result, are gathered into one message for each
// target. It leaves when it is full, before any other request to that target, when
// the rank waits or polls, or else within about a millisecond.
//
// A record is a word of 8 bytes, and then its data. From the top, the word has the
// offset in 48 bits, the operation in 6 and the size of the target's bytes in 10.
// The operation is Load for a put. Any other has an operand of 8 bytes.
const (
	// MaxGathered is the largest put that is gathered.
	MaxGathered = 256
	maxRecord   = 8 + MaxGathered
	// A gathering starts in a small block of its own, and moves to a large one if it fills that.
	smallBlock, largeBlock = 2 * maxRecord, 64 << 10
)

func record(offset int, op AtomicOp, size int) uint64 {
	return uint64(offset)<<16 | uint64(op)<<10 | uint64(size)
}

// An allowance bounds the memory of a window's gatherings in one process by the job's
// budget. Without a large block, a message leaves when the small one is full. Without
// a gathering, each record is a message.
type allowance struct{ gatherings, largeBlocks xdev.Budget }

func (a *allowance) init(budget int) {
	a.gatherings.Repay(budget / 8 / int(unsafe.Sizeof(gathering{})))
	a.largeBlocks.Repay(max(1, budget/2/largeBlock))
}

// A gathering is the records that wait for one target.
type gathering struct {
	window  *Window
	target  int
	release func()
	sent    func(*xdev.Request)

	mu      spin.Mutex // guards the fields down to held; nobody waits while holding it
	records []byte     // nil while there are none, and so while busy
	held    bool       // the endpoint will call release

	// busy says that the last message is not yet wholly in the stream, so nothing may follow it.
	// Until it is cleared, the blocks belong to that message and not to mu.
	busy  atomic.Bool
	idle  wait.Signal
	large *[largeBlock]byte
	small [smallBlock]byte
}

var largeBlocks = sync.Pool{New: func() any { return new([largeBlock]byte) }}

// gathering returns that of a target, or nil.
func (w *Window) gathering(target int) *gathering {
	if slot := w.gatherings.find(target); slot != nil {
		return slot.Load()
	}
	return nil
}

// newGathering returns nil if the allowance is spent.
func (w *Window) newGathering(target int) *gathering {
	if !w.allowance.gatherings.Take(1) {
		return nil
	}
	g := &gathering{window: w, target: target}
	g.release = func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.held = false
		g.shipLocked(header{verb: verbRecords})
	}
	g.sent = func(r *xdev.Request) {
		r.Release()
		g.becomeIdle()
	}
	slot := w.gatherings.at(target, w.Size())
	slot.CompareAndSwap(nil, g)
	return slot.Load()
}

// gather adds a record for a target that is reached by messages.
func (c *Context) gather(target int, word uint64, data []byte) error {
	g := c.gathering(target)
	if g == nil {
		if g = c.newGathering(target); g == nil {
			return c.sendRecord(target, word, data)
		}
	}
	g.mu.Lock()
	for cap(g.records)-len(g.records) < 8+len(data) {
		if err := g.makeRoomLocked(); err != nil {
			return err
		}
	}
	if g.records = le.AppendUint64(g.records, word); len(data) == 8 {
		g.records = le.AppendUint64(g.records, le.Uint64(data))
	} else {
		g.records = append(g.records, data...)
	}
	held := g.held
	g.held = true
	g.mu.Unlock()
	if !held {
		c.endpoint.Hold(g.release)
	}
	c.mark(target)
	return nil
}

// sendRecord sends one record as a message of its own.
func (c *Context) sendRecord(target int, word uint64, data []byte) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	defer c.mark(target)
	return c.send(target, header{verb: verbRecords}, xdev.Contiguous(append(le.AppendUint64(s[:0], word), data...)), true)
}

// makeRoomLocked moves on to a block with more room. If it fails, it has unlocked.
func (g *gathering) makeRoomLocked() error {
	if cap(g.records) == smallBlock && g.window.allowance.largeBlocks.Take(1) {
		g.large = largeBlocks.Get().(*[largeBlock]byte)
		g.records = append(g.large[:0], g.records...)
		return nil
	}
	g.shipLocked(header{verb: verbRecords})
	err := g.awaitLocked()
	if err == nil && g.records == nil { // another goroutine may have begun a block during the wait
		g.records = g.small[:0]
	}
	return err
}

// awaitLocked returns once g is not busy. If it fails, it has unlocked.
func (g *gathering) awaitLocked() error {
	err := g.window.Err()
	for ; err == nil && g.busy.Load(); g.mu.Lock() {
		g.mu.Unlock()
		err = g.window.await(&g.idle, func() bool { return !g.busy.Load() })
	}
	if err != nil {
		g.mu.Unlock()
	}
	return err
}

// shipLocked starts the records on their way, and reports whether there were any.
// Only a failure or a revocation stops them, and the window reports those.
func (g *gathering) shipLocked(h header) bool {
	if g.records == nil {
		return false
	}
	w, payload := g.window, xdev.Contiguous(g.records)
	g.records = nil
	g.busy.Store(true)
	if p2p.Send(w.endpoint, w.group.Rank(g.target), h.envelope(w), &payload, p2p.Options{Then: g.sent}) == nil {
		g.becomeIdle()
	}
	return true
}

func (g *gathering) becomeIdle() {
	if g.large != nil {
		largeBlocks.Put(g.large)
		g.large = nil
		g.window.allowance.largeBlocks.Repay(1)
	}
	g.busy.Store(false)
	g.idle.Notify()
}

// drain returns once what was gathered for a target is in the stream. It reports
// whether there was any, which then went with the header h.
func (w *Window) drain(target int, h header) (shipped bool, err error) {
	g := w.gathering(target)
	if g == nil {
		return false, nil
	}
	g.mu.Lock()
	shipped = g.shipLocked(h)
	if err = g.awaitLocked(); err == nil {
		g.mu.Unlock()
	}
	return shipped, err
}

// serveRecords applies the records of one message, in order.
func (r *region) serveRecords(payload []byte) (result outcome) {
	watched := r.control.watched.Load() != 0
	defer func() {
		if MemoryFence(); !watched {
			r.notify(0, len(r.memory)) // a wait may have begun meanwhile
		}
	}()
	for len(payload) > 0 {
		if len(payload) < 8 {
			return malformed
		}
		word := le.Uint64(payload)
		offset, op, size := int(word>>16), AtomicOp(word>>10&63), int(word&1023)
		end := 8 + size
		if op != Load {
			end = 16
		}
		if end > len(payload) {
			return malformed
		}
		data, fault := payload[8:end], served
		payload = payload[end:]
		if op != Load {
			a := Atomic{Op: op, Width: uint8(min(size, 16)), Value: le.Uint64(data)}
			if fault = r.checkAtomic(offset, a); fault == served {
				a.apply(r.memory[offset:])
			}
		} else if dst, ok := r.at(offset, size); !ok {
			fault = outOfRange
		} else if watched || !storeInOrder(dst, data) {
			store(dst, data)
		}
		if fault != served {
			result = fault
		} else if watched {
			r.notify(offset, size)
		}
	}
	return result
}
