package rma

import (
	"errors"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// A Place is bytes in a target's region: Len of them from Offset, or as many as
// Layout selects from there.
type Place struct {
	Offset, Len int
	Layout      *datatype.Layout
}

// in returns the place in a region, and whether that has it. A place with a layout must not be in a Dynamic window.
func (p Place) in(r *region) (xdev.Buffer, bool) {
	if p.Layout != nil {
		return xdev.Buffer{Data: r.memory[p.Offset:], Layout: p.Layout, Len: p.Len}, true
	}
	memory, ok := r.at(p.Offset, p.Len)
	return xdev.Contiguous(memory), ok
}

// A Mode says when an operation returns.
type Mode bool

const (
	// Blocking returns once the caller has its buffers back.
	Blocking Mode = false
	// Deferred may keep them until the next FlushLocal or Flush.
	Deferred Mode = true
)

// Put writes src at an offset of the target.
func (c *Context) Put(target, offset int, src []byte, mode Mode) error {
	if len(src) <= MaxBundled {
		return c.PutSmall(target, offset, src)
	}
	if r := c.regions[target]; r != nil {
		return c.putDirectly(r, offset, src)
	}
	return c.putLarge(target, offset, xdev.Contiguous(src), mode)
}

func (w *Window) putDirectly(r *region, offset int, src []byte) error {
	dst, ok := r.at(offset, len(src))
	if !ok {
		return outOfRange.err(r.rank)
	}
	store(dst, src)
	return w.afterWrite(r, offset, len(src))
}

// PutSmall is Put of up to MaxBundled bytes, which it lets stay on the caller's stack.
func (c *Context) PutSmall(target, offset int, src []byte) error {
	if r := c.regions[target]; r != nil {
		// The first case is putDirectly's commonest, without the calls.
		if len(src) > len(r.memory)-offset || !storeWord(r.memory[offset:offset+len(src)], src) {
			return c.putDirectly(r, offset, src)
		}
		if r.control.awaited.Load() != 0 {
			return c.afterWrite(r, offset, len(src))
		}
		return c.endpoint.Check(c.context)
	}
	// This is addToBundle's commonest case, a word in mid-burst, without the call.
	if b := c.bundle(target); b != nil && len(src) == 8 {
		word, value := record(offset, Load, 8), le.Uint64(src)
		b.mu.Lock()
		if n := len(b.records); cap(b.records)-n >= 16 && b.held && c.isUnconfirmed(target) {
			b.records = b.records[:n+16]
			le.PutUint64(b.records[n:], word)
			le.PutUint64(b.records[n+8:], value)
			b.mu.Unlock()
			return nil
		}
		b.mu.Unlock()
	}
	return c.addToBundle(target, record(offset, Load, len(src)), src)
}

// minDeferred is the smallest put that is left pending. A smaller one waits only
// for want of credit, which is what holds a fast origin back.
const minDeferred = 8 << 10

func (c *Context) putLarge(target, offset int, src xdev.Buffer, mode Mode) error {
	// The mark comes last, so that a Flush that finds it has also waited for the send.
	defer c.markUnconfirmed(target)
	h := header{verb: verbPut, offset: offset}
	if mode == Blocking || src.Len < minDeferred {
		return c.send(target, h, src, true)
	}
	if _, err := c.drain(target, header{verb: verbRecords}); err != nil {
		return err
	}
	if r := c.start(target, h, src, true); r != nil {
		return c.track(r)
	}
	return nil
}

// Write is Put with layouts on either side. src has the length of to.
func (c *Context) Write(target int, to Place, src xdev.Buffer, mode Mode) error {
	switch r := c.regions[target]; {
	case to.Layout == nil && src.Layout == nil:
		return c.Put(target, to.Offset, src.Data, mode)
	case r != nil && (to.Layout == nil || !c.dynamic):
		dst, ok := to.in(r)
		if !ok {
			return outOfRange.err(target)
		}
		xdev.Copy(dst, src)
		MemoryFence()
		return c.afterWrite(r, to.Offset, len(dst.Data))
	case to.Layout == nil:
		return c.putLarge(target, to.Offset, src, mode)
	}
	return c.Update(target, to, Op{Op: Replace}, src, xdev.Buffer{}, mode)
}

// Read fills dst, which has the length of from.
func (c *Context) Read(target int, from Place, dst xdev.Buffer, mode Mode) error {
	if r := c.regions[target]; r != nil && (from.Layout == nil || !c.dynamic) {
		src, ok := from.in(r)
		if !ok {
			return outOfRange.err(target)
		}
		xdev.Copy(dst, src)
		c.YieldIfSpinning(target, from.Offset)
		return c.Err()
	}
	if from.Layout != nil {
		return c.Update(target, from, Op{Op: NoOp}, xdev.Buffer{}, dst, mode)
	}
	s := scratches.Get().(*scratch)
	le.PutUint64(s[:], uint64(dst.Len))
	reply := c.ask(target, header{verb: verbGet, offset: from.Offset, more: bool(mode)}, s[:8], dst)
	scratches.Put(s)
	return c.finishOrTrack(reply, mode)
}

func (c *Context) finishOrTrack(reply *xdev.Request, mode Mode) error {
	if mode == Deferred {
		return c.track(reply)
	}
	return c.finish(reply)
}

// A scratch holds small payloads, which would otherwise escape to the heap.
type scratch [maxRecord]byte

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Fetch does an atomic operation and returns the old value. The region must have a unit of 1.
func (c *Context) Fetch(target, offset int, a Atomic) (uint64, error) {
	r := c.regions[target]
	if r == nil {
		return c.fetchRemote(target, offset, a)
	}
	old := a.apply(r.memory[offset : offset+int(a.Width)])
	if a.Op <= CompareSwap {
		c.YieldIfSpinning(target, offset)
	}
	if a.Op != Load && r.control.awaited.Load() != 0 {
		return old, c.afterWrite(r, offset, int(a.Width))
	}
	return old, c.endpoint.Check(c.context)
}

func (c *Context) fetchRemote(target, offset int, a Atomic) (uint64, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	le.PutUint64(s[:], a.Value)
	le.PutUint64(s[8:], a.Compare)
	h := header{verb: verbAtomic, a: uint8(a.Op), b: a.Width, offset: offset}
	err := c.finish(c.ask(target, h, s[:16], xdev.Contiguous(s[16:24])))
	return le.Uint64(s[16:]), err
}

// Apply is Fetch without the result or the wait, of any operation but Load and
// CompareSwap. If urgent, it leaves at once, with whatever was bundled before it.
func (c *Context) Apply(target, offset int, a Atomic, urgent bool) error {
	if r := c.regions[target]; r != nil {
		a.apply(r.memory[offset : offset+int(a.Width)])
		return c.afterWrite(r, offset, int(a.Width))
	}
	var operand [8]byte
	le.PutUint64(operand[:], a.Value)
	err := c.addToBundle(target, record(offset, a.Op, int(a.Width)), operand[:])
	if err == nil && urgent {
		_, err = c.drain(target, header{verb: verbRecords})
	}
	return err
}

// send returns once a request is in the stream to its target, after what was bundled.
func (w *Window) send(target int, h header, payload xdev.Buffer, more bool) error {
	first := header{verb: verbRecords}
	if h.verb == verbRecords && payload.Len == 0 {
		first = h // the request has no records of its own, so it carries those
	}
	if shipped, err := w.drain(target, first); err != nil || shipped && first == h && payload.Len == 0 {
		return err
	}
	if r := w.start(target, h, payload, more); r != nil {
		return w.finish(r)
	}
	return nil
}

// start returns nil if the request is in the stream already.
func (w *Window) start(target int, h header, payload xdev.Buffer, more bool) *xdev.Request {
	return p2p.Send(w.endpoint, w.group.Rank(target), h.envelope(w), &payload, p2p.Options{More: more})
}

// ask sends a request, and returns the receive of its reply.
func (w *Window) ask(target int, h header, payload []byte, into xdev.Buffer) *xdev.Request {
	h.reply = int(w.replies.Add(1))
	env := xdev.Envelope{Context: w.context + replyContext, Source: int32(target), Tag: h.reply, Type: datatype.PackedType}
	r := p2p.Recv(w.endpoint, w.group.Rank(target), env, &into, p2p.Options{})
	if err := w.send(target, h, xdev.Contiguous(payload), h.more); err != nil && !errors.Is(err, errClosed) {
		// Only a failure or a revocation stops a request, and that ends r with its cause.
		w.endpoint.Revoke(w.context, w.group.Ranks())
	}
	return r
}

// finish waits for a send or a reply, and releases it.
func (w *Window) finish(r *xdev.Request) error {
	err := r.Wait(w.closed)
	if env, _ := r.Received(); err == nil {
		err = outcome(env.Stamp).err(int(env.Source))
	} else if errors.Is(err, xdev.ErrCancelled) {
		err = errClosed
	}
	r.Release()
	return err
}
