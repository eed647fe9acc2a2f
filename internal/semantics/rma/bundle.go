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

// Small puts, and atomics without a result, are bundled into one message for each
// target. It leaves when it is full, before any other request to that target, when
// the rank waits or polls, or else within about a millisecond.
//
// A record is a word of 8 bytes, and then its data. From the top, the word has the
// offset in 48 bits, the operation in 6 and the size of the target's bytes in 10.
// The operation is Load for a put. Any other has an operand of 8 bytes.
const (
	// MaxBundled is the largest put that is bundled.
	MaxBundled = 256
	maxRecord  = 8 + MaxBundled
	// A bundle starts in a small block of its own, and moves to a large one if it fills that.
	smallBlock, largeBlock = 2 * maxRecord, 64 << 10
)

func record(offset int, op AtomicOp, size int) uint64 {
	return uint64(offset)<<16 | uint64(op)<<10 | uint64(size)
}

// An allowance bounds the memory of a window's bundles in one process by the job's
// budget. Without a large block, a message leaves when the small one is full. Without
// a bundle, each record is a message.
type allowance struct{ bundles, largeBlocks xdev.Budget }

func (a *allowance) init(budget int) {
	a.bundles.Repay(budget / 8 / int(unsafe.Sizeof(bundle{})))
	a.largeBlocks.Repay(max(1, budget/2/largeBlock))
}

// A bundle is the records that wait for one target.
type bundle struct {
	window    *Window
	target    int
	onHoldEnd func()
	sent      func(*xdev.Request)

	mu      spin.Mutex // guards the fields down to held; nobody waits while holding it
	records []byte     // nil while there are none, and so while busy
	held    bool       // the endpoint will call onHoldEnd

	// busy says that the last message is not yet wholly in the stream, so nothing may follow it.
	// Until it is cleared, the blocks belong to that message and not to mu.
	busy  atomic.Bool
	idle  wait.Signal
	large *[largeBlock]byte
	small [smallBlock]byte
}

var largeBlocks = sync.Pool{New: func() any { return new([largeBlock]byte) }}

// bundle returns that of a target, or nil.
func (w *Window) bundle(target int) *bundle {
	if slot := w.bundles.find(target); slot != nil {
		return slot.Load()
	}
	return nil
}

// newBundle returns nil if the allowance is spent.
func (w *Window) newBundle(target int) *bundle {
	if !w.allowance.bundles.Take(1) {
		return nil
	}
	b := &bundle{window: w, target: target}
	b.onHoldEnd = func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.held = false
		b.shipLocked(header{verb: verbRecords})
	}
	b.sent = func(r *xdev.Request) {
		r.Release()
		b.becomeIdle()
	}
	slot := w.bundles.at(target, w.Size())
	slot.CompareAndSwap(nil, b)
	return slot.Load()
}

// addToBundle adds a record for a target that is reached by messages.
func (c *Context) addToBundle(target int, word uint64, data []byte) error {
	b := c.bundle(target)
	if b == nil {
		if b = c.newBundle(target); b == nil {
			return c.sendRecord(target, word, data)
		}
	}
	b.mu.Lock()
	for cap(b.records)-len(b.records) < 8+len(data) {
		if err := b.makeRoomLocked(); err != nil {
			return err
		}
	}
	if b.records = le.AppendUint64(b.records, word); len(data) == 8 {
		b.records = le.AppendUint64(b.records, le.Uint64(data))
	} else {
		b.records = append(b.records, data...)
	}
	held := b.held
	b.held = true
	b.mu.Unlock()
	if !held {
		c.endpoint.Hold(b.onHoldEnd)
	}
	c.markUnconfirmed(target)
	return nil
}

// sendRecord sends one record as a message of its own.
func (c *Context) sendRecord(target int, word uint64, data []byte) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	defer c.markUnconfirmed(target)
	return c.send(target, header{verb: verbRecords}, xdev.Contiguous(append(le.AppendUint64(s[:0], word), data...)), true)
}

// makeRoomLocked moves on to a block with more room. If it fails, it has unlocked.
func (b *bundle) makeRoomLocked() error {
	if cap(b.records) == smallBlock && b.window.allowance.largeBlocks.Take(1) {
		b.large = largeBlocks.Get().(*[largeBlock]byte)
		b.records = append(b.large[:0], b.records...)
		return nil
	}
	b.shipLocked(header{verb: verbRecords})
	err := b.awaitLocked()
	if err == nil && b.records == nil { // another goroutine may have begun a block during the wait
		b.records = b.small[:0]
	}
	return err
}

// awaitLocked returns once b is not busy. If it fails, it has unlocked.
func (b *bundle) awaitLocked() error {
	err := b.window.Err()
	for ; err == nil && b.busy.Load(); b.mu.Lock() {
		b.mu.Unlock()
		err = b.window.await(&b.idle, func() bool { return !b.busy.Load() })
	}
	if err != nil {
		b.mu.Unlock()
	}
	return err
}

// shipLocked starts the records on their way, and reports whether there were any.
// Only a failure or a revocation stops them, and the window reports those.
func (b *bundle) shipLocked(h header) bool {
	if b.records == nil {
		return false
	}
	w, payload := b.window, xdev.Contiguous(b.records)
	b.records = nil
	b.busy.Store(true)
	if p2p.Send(w.endpoint, w.group.Rank(b.target), h.envelope(w), &payload, p2p.Options{Then: b.sent}) == nil {
		b.becomeIdle()
	}
	return true
}

func (b *bundle) becomeIdle() {
	if b.large != nil {
		largeBlocks.Put(b.large)
		b.large = nil
		b.window.allowance.largeBlocks.Repay(1)
	}
	b.busy.Store(false)
	b.idle.Notify()
}

// drain returns once what was bundled for a target is in the stream. It reports
// whether there was any, which then went with the header h.
func (w *Window) drain(target int, h header) (shipped bool, err error) {
	b := w.bundle(target)
	if b == nil {
		return false, nil
	}
	b.mu.Lock()
	shipped = b.shipLocked(h)
	if err = b.awaitLocked(); err == nil {
		b.mu.Unlock()
	}
	return shipped, err
}

// serveRecords applies the records of one message, in order.
func (r *region) serveRecords(payload []byte) (result outcome) {
	awaited := r.control.awaited.Load() != 0
	defer func() {
		if MemoryFence(); !awaited {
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
		} else if awaited || !storeInOrder(dst, data) {
			store(dst, data)
		}
		if fault != served {
			result = fault
		} else if awaited {
			r.notify(offset, size)
		}
	}
	return result
}
