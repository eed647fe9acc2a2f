package rma

import (
	"sync"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A Place is bytes in a target's region: Len of them from Offset, or as many as
// Layout selects from there.
type Place struct {
	Offset, Len int
	Layout      *mpjbuf.Layout
}

func (p Place) in(r *region) xdev.Buffer {
	if p.Layout == nil {
		return xdev.Contiguous(r.memory[p.Offset : p.Offset+p.Len])
	}
	return xdev.Buffer{Data: r.memory[p.Offset:], Layout: p.Layout, Len: p.Len}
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
	if r := c.regions[target]; r != nil {
		r.put(offset, src)
		return c.Err()
	}
	h := header{verb: verbPut, offset: offset}
	if c.endpoint.TrySend(c.group.Rank(target), h.envelope(c.Window), src, true) {
		c.mark(target)
		return nil
	}
	return c.putLarge(target, h, xdev.Contiguous(src), mode)
}

// minDeferred is the smallest put that is left pending. A smaller one comes here
// only for want of credit, and waiting for it is what holds a fast origin back.
const minDeferred = 8 << 10

func (c *Context) putLarge(target int, h header, src xdev.Buffer, mode Mode) error {
	deferred := mode == Deferred && src.Len >= minDeferred
	r := c.start(target, h, src, deferred)
	if !deferred {
		defer c.mark(target)
		return c.finish(r)
	}
	// In this order, a Flush that finds the mark has also waited for r.
	err := c.track(r)
	c.mark(target)
	return err
}

// Write is Put with layouts on either side. src has the length of to.
func (c *Context) Write(target int, to Place, src xdev.Buffer, mode Mode) error {
	switch r := c.regions[target]; {
	case to.Layout == nil && src.Layout == nil:
		return c.Put(target, to.Offset, src.Data, mode)
	case r != nil:
		xdev.Copy(to.in(r), src)
		r.touch()
		return c.Err()
	case to.Layout == nil:
		return c.putLarge(target, header{verb: verbPut, offset: to.Offset}, src, mode)
	}
	return c.Update(target, to, Op{Op: Replace}, src, xdev.Buffer{}, mode)
}

// Read fills dst, which has the length of from.
func (c *Context) Read(target int, from Place, dst xdev.Buffer, mode Mode) error {
	if r := c.regions[target]; r != nil {
		xdev.Copy(dst, from.in(r))
		return c.Err()
	}
	if from.Layout != nil {
		return c.Update(target, from, Op{Op: NoOp}, xdev.Buffer{}, dst, mode)
	}
	s := scratches.Get().(*scratch)
	le.PutUint64(s[:], uint64(dst.Len))
	reply := c.ask(target, header{verb: verbGet, offset: from.Offset, more: bool(mode)}, s[:8], dst)
	scratches.Put(s)
	return c.conclude(reply, mode)
}

func (c *Context) conclude(reply *xdev.Request, mode Mode) error {
	if mode == Deferred {
		return c.track(reply)
	}
	return c.finish(reply)
}

// A scratch holds small payloads, which would otherwise escape to the heap.
type scratch [24]byte

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// MaxWord is the most bytes of a PutWord.
const MaxWord = len(scratch{})

// PutWord is Put of a few bytes, which it lets stay on the caller's stack.
func (c *Context) PutWord(target, offset int, src []byte) error {
	if r := c.regions[target]; r != nil {
		r.put(offset, src)
		return c.Err()
	}
	s := scratches.Get().(*scratch)
	err := c.Put(target, offset, s[:copy(s[:], src)], Blocking)
	scratches.Put(s)
	return err
}

// Fetch does an atomic operation and returns the old value. The region must have a unit of 1.
func (c *Context) Fetch(target, offset int, a Atomic) (uint64, error) {
	if r := c.regions[target]; r != nil {
		return r.atomic(offset, a), c.Err()
	}
	s := scratches.Get().(*scratch)
	err := c.finish(c.ask(target, a.encode(offset, s), s[:16], xdev.Contiguous(s[16:])))
	old := le.Uint64(s[16:])
	scratches.Put(s)
	return old, err
}

// Apply is Fetch without the result or the wait. Unless urgent, it may be held to join later operations.
func (c *Context) Apply(target, offset int, a Atomic, urgent bool) error {
	if r := c.regions[target]; r != nil {
		r.atomic(offset, a)
		return c.Err()
	}
	s := scratches.Get().(*scratch)
	err := c.send(target, a.encode(offset, s), s[:16], !urgent)
	scratches.Put(s)
	c.mark(target)
	return err
}

func (a Atomic) encode(offset int, s *scratch) header {
	le.PutUint64(s[:], a.Value)
	le.PutUint64(s[8:], a.Compare)
	return header{verb: verbAtomic, a: uint8(a.Op), b: a.Width, offset: offset}
}

// send returns once a request is in the stream to its target.
func (w *Window) send(target int, h header, payload []byte, more bool) error {
	if w.endpoint.TrySend(w.group.Rank(target), h.envelope(w), payload, more) {
		return nil
	}
	return w.finish(w.start(target, h, xdev.Contiguous(payload), false))
}

func (w *Window) start(target int, h header, payload xdev.Buffer, more bool) *xdev.Request {
	r := w.endpoint.NewRequest()
	r.Envelope, r.Buffer, r.Peer, r.More = h.envelope(w), payload, w.group.Rank(target), more
	w.endpoint.Send(r)
	return r
}

// ask sends a request, and returns the receive of its reply.
func (w *Window) ask(target int, h header, payload []byte, into xdev.Buffer) *xdev.Request {
	h.reply = int(w.replies.Add(1))
	r := w.endpoint.NewRequest()
	r.Envelope = xdev.Envelope{Context: w.context + replyContext, Source: int32(target), Tag: h.reply, Type: mpjbuf.Packed}
	r.Buffer, r.Peer = into, w.group.Rank(target)
	w.endpoint.Recv(r)
	if w.send(target, h, payload, h.more) != nil {
		// Only a failure or a revocation stops a request, and that ends r with its cause.
		w.endpoint.Revoke(w.context, w.group.Ranks())
	}
	return r
}

// finish waits for a send or a reply, and releases it.
func (w *Window) finish(r *xdev.Request) error {
	err := r.Wait(nil)
	if env, _ := r.Received(); err == nil {
		err = outcome(env.Stamp).err(int(env.Source))
	}
	r.Release()
	return err
}
