package rma

import (
	"sync"
	"sync/atomic"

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
	gatherSize  = 64 << 10
)

func record(offset int, op AtomicOp, size int) uint64 {
	return uint64(offset)<<16 | uint64(op)<<10 | uint64(size)
}

// A gathering is the records that wait for one target.
type gathering struct {
	window  *Window
	target  int
	release func()

	mu    sync.Mutex        // guards the fields below; nobody waits while holding it
	block *[gatherSize]byte // nil while there are no records, and so while busy
	used  int
	held  bool // the endpoint will call release

	// busy says that the last message is not yet wholly in the stream, so nothing may follow it.
	busy atomic.Bool
	idle xdev.Signal
}

var blocks = sync.Pool{New: func() any { return new([gatherSize]byte) }}

func (w *Window) newGathering(target int) *gathering {
	g := &gathering{window: w, target: target}
	g.release = func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.held = false
		g.shipLocked(header{verb: verbRecords})
	}
	w.gatherings[target].CompareAndSwap(nil, g)
	return w.gatherings[target].Load()
}

// gather adds a record for a target in another process.
func (c *Context) gather(target int, word uint64, data []byte) error {
	g := c.gatherings[target].Load()
	if g == nil {
		g = c.newGathering(target)
	}
	g.mu.Lock()
	if g.block == nil || g.used > gatherSize-8-MaxGathered {
		if err := g.renewLocked(); err != nil {
			return err
		}
	}
	room := g.block[g.used:]
	le.PutUint64(room, word)
	if len(data) == 8 {
		le.PutUint64(room[8:], le.Uint64(data))
	} else {
		copy(room[8:], data)
	}
	g.used += 8 + len(data)
	held := g.held
	g.held = true
	g.mu.Unlock()
	if !held {
		c.endpoint.Hold(g.release)
	}
	if !c.dirty[target].Load() {
		c.mark(target)
	}
	return nil
}

// renewLocked makes room for a record. If it fails, it has unlocked.
func (g *gathering) renewLocked() error {
	g.shipLocked(header{verb: verbRecords})
	if err := g.awaitLocked(); err != nil {
		return err
	}
	if g.block == nil {
		g.block = blocks.Get().(*[gatherSize]byte)
	} else if g.used > gatherSize-8-MaxGathered { // other goroutines filled one during the wait
		return g.renewLocked()
	}
	return nil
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
	w, block, used := g.window, g.block, g.used
	if block == nil {
		return false
	}
	g.block, g.used = nil, 0
	to, env := w.group.Rank(g.target), h.envelope(w)
	if w.endpoint.TrySend(to, env, block[:used], false) {
		blocks.Put(block)
		return true
	}
	g.busy.Store(true)
	r := w.endpoint.NewRequest()
	r.Envelope, r.Buffer, r.Peer, r.More = env, xdev.Contiguous(block[:used]), to, true
	r.Then = func(r *xdev.Request) {
		r.Release()
		blocks.Put(block)
		g.busy.Store(false)
		g.idle.Notify()
	}
	w.endpoint.Send(r)
	return true
}

// drain returns once what was gathered for a target is in the stream. It reports
// whether there was any, which then went with the header h.
func (w *Window) drain(target int, h header) (shipped bool, err error) {
	g := w.gatherings[target].Load()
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
	defer r.touch()
	for memory := r.memory; len(payload) > 0; {
		if len(payload) < 8 {
			return malformed
		}
		word := le.Uint64(payload)
		offset, op, size := int(word>>16), AtomicOp(word>>10&63), int(word&1023)
		end := 8 + size
		if op != Load {
			end = 16
		}
		switch {
		case end > len(payload):
			return malformed
		case op != Load:
			a := Atomic{Op: op, Width: uint8(min(size, 16)), Value: le.Uint64(payload[8:])}
			if fault := r.checkAtomic(offset, a); fault != served {
				result = fault
			} else {
				a.apply(memory[offset:])
			}
		case offset < 0 || offset > len(memory)-size:
			result = outOfRange
		case !storeInOrder(memory[offset:offset+size], payload[8:end]):
			r.put(offset, payload[8:end])
		}
		payload = payload[end:]
	}
	return result
}
