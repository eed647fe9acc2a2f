package mpi

import (
	"fmt"
	"math/bits"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Status describes a message. Count is in elements.
type Status struct{ Source, Tag, Count int }

var (
	emptyStatus = Status{AnySource, AnyTag, 0}
	nullStatus  = Status{ProcNull, AnyTag, 0}
)

func statusOf(env *xdev.Envelope, size int) Status {
	return Status{int(env.Source), env.Tag, elements(size, env.Type)}
}

func elements(size int, t mpjbuf.Type) int {
	unit := t.Size()
	if unit&(unit-1) != 0 {
		return size / unit
	}
	return size >> bits.TrailingZeros(uint(unit)) // a division would take a tenth of the call
}

// A mode is how a transfer behaves: one of the ways to send, or a receive.
type mode uint8

const (
	standard mode = iota
	synchronous
	buffered
	receiving
	collective // no transfer, but a Request may be one
)

// A transfer is one side of a point-to-point call. Every such call is checked by
// prepare and started by begin.
type transfer struct {
	call
	mode   mode
	typ    mpjbuf.Type
	buffer xdev.Buffer
	grow   func(size int) []byte // in place of buffer
}

func (c *Comm) prepare(t *transfer, o *operand, opts []Option) (err error) {
	if err := c.checkPeer(t.peer, t.tag, t.mode == receiving); err != nil {
		return err
	}
	if len(opts) == 0 && o.layout == nil {
		t.typ, t.buffer.Data, t.buffer.Len = o.typ, o.data, len(o.data)
		return o.err
	}
	allowed := sendLayout
	if t.mode == receiving {
		allowed = recvLayout
	}
	if err := apply(opts, allowed, o, o); err != nil {
		return err
	}
	t.typ = o.wireType()
	t.buffer, err = o.buffer(1, t.mode == receiving)
	return err
}

func (c *Comm) checkPeer(peer, tag int, wildcards bool) error {
	if err := c.usable(); err != nil {
		return err
	}
	if uint(peer) >= uint(c.peers.Size()) && peer != ProcNull && (!wildcards || peer != AnySource) {
		return c.badRank(peer)
	}
	if tag < 0 && (!wildcards || tag != AnyTag) {
		return fmt.Errorf("%w: a tag is 0 or more, and only a receive takes AnyTag", ErrTag)
	}
	return nil
}

func (c *Comm) badRank(rank int) error {
	return fmt.Errorf("%w: %s is not in 0 to %d", ErrRank, constantName(rank), c.peers.Size()-1)
}

// jobRank returns the rank in the job of a peer, which may be AnySource.
func (c *Comm) jobRank(peer int) int {
	if peer == AnySource {
		return AnySource
	}
	return c.peers.Rank(peer)
}

// begin starts t. It returns no request if t has already ended, with the error
// returned. more says that the caller will not wait for t at once.
func (c *Comm) begin(t *transfer, more bool) (*xdev.Request, error) {
	if t.peer == ProcNull {
		return nil, nil
	}
	if c.ctx != nil && c.ctx.Err() != nil {
		return nil, ErrCancelled
	}
	e, peer := c.endpoint, c.jobRank(t.peer)
	if (t.mode == standard || t.mode == buffered) && t.buffer.Layout == nil &&
		e.TrySend(peer, xdev.Envelope{Context: c.context, Tag: t.tag, Type: t.typ, Source: int32(c.rank)}, t.buffer.Data, more) {
		return nil, nil
	}
	r := e.NewRequest()
	r.Context, r.Tag, r.Type, r.Source, r.Peer = c.context, t.tag, t.typ, int32(c.rank), peer
	r.Buffer.Data, r.Buffer.Layout, r.Buffer.Len = t.buffer.Data, t.buffer.Layout, t.buffer.Len
	switch t.mode {
	case receiving:
		r.Source, r.Grow, r.More = int32(t.peer), t.grow, more
		e.Recv(r)
	case buffered:
		return nil, c.owner.buffered.send(r)
	default:
		r.Sync, r.More = t.mode == synchronous, more
		e.Send(r)
	}
	return r, nil
}

// statusAfter returns the Status of a transfer whose request is done, or nil.
func statusAfter(m mode, peer int, r *xdev.Request) Status {
	if m == receiving && r != nil {
		if env, size := r.Received(); r.Err() == nil {
			return statusOf(env, size)
		} else if env.Type != 0 {
			return statusOf(env, 0)
		}
	}
	if m == receiving && peer == ProcNull {
		return nullStatus
	}
	return emptyStatus
}

// conclude returns the result of a blocking transfer, and releases its request.
func (c *Comm) conclude(t *transfer, r *xdev.Request, err error) (Status, error) {
	status := statusAfter(t.mode, t.peer, r)
	if r != nil {
		r.Release()
	}
	if err != nil {
		err = c.failCall(t.call, err)
	}
	return status, err
}

// block is a whole blocking call.
func (c *Comm) block(t *transfer, o *operand, opts []Option) (Status, error) {
	var r *xdev.Request
	err := c.prepare(t, o, opts)
	if err == nil {
		if c.watch != nil {
			return c.watch.block(c, t)
		}
		if r, err = c.begin(t, false); r != nil {
			err = r.Wait(c.cancel)
		}
	}
	return c.conclude(t, r, err)
}

// initiate is a whole non-blocking call.
func (c *Comm) initiate(t *transfer, o *operand, opts []Option) *Request {
	var r *xdev.Request
	err := c.prepare(t, o, opts)
	if err == nil {
		if c.watch != nil {
			return c.watch.initiate(new(Request).init(c, &t.call, t.mode), t, c.begin)
		}
		r, err = c.begin(t, true)
	}
	var req *Request
	if err == nil && len(o.data) <= slabUpTo && t.grow == nil {
		req = c.owner.slabRequest()
	} else {
		req = new(Request)
	}
	req.init(c, &t.call, t.mode).track(r, err)
	return req
}
