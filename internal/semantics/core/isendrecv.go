package core

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// A pair is the two halves of an Isendrecv. The last to finish ends the request that stands for both.
// The halves are never released, so they can be cancelled at any time.
type pair struct {
	both          *xdev.Request
	sent, receive *xdev.Request // nil if there is nothing to wait for
	out           Call
	unfinished    atomic.Int32 // the halves, and 1 until both have started
}

// StartExchange is a non-blocking Exchange.
func (c *Comm) StartExchange(out, in *Transfer, inPlace func(send, recv xdev.Buffer) (bool, error)) *Request {
	wrong, err := c.checkExchange(out, in, inPlace)
	if err == nil && c.cancelled() {
		err = xdev.ErrCancelled
	}
	if err != nil {
		return c.failedRequest(&wrong.Call, wrong.Mode, err)
	}
	req, p, source := new(requestState).init(c, &in.Call, Receiving), &pair{both: c.endpoint.NewRequest(), out: out.Call}, in.Peer
	var receive, send *Operation
	if c.observed {
		receive, send = c.transferOperation(in, false), c.transferOperation(out, false)
		defer c.enter(out.Call, receive, send)()
	}
	req.extras().pair = p
	req.extra.onEnd = func(_ Status, err error) {
		req.status = statusAfter(Receiving, source, p.receive)
		send.end(emptyStatus, ifFailed(p.sent, err))
		receive.end(req.status, ifFailed(p.receive, err))
	}
	p.start(c, out, in)
	req.track(p.both, nil)
	return req.request()
}

// ifFailed returns err if half has failed.
func ifFailed(half *xdev.Request, err error) error {
	if half == nil || half.Err() == nil {
		return nil
	}
	return err
}

func (p *pair) start(c *Comm, out, in *Transfer) {
	e := c.endpoint
	p.both.Work = p
	p.unfinished.Store(1)
	if in.Peer != ProcNull {
		p.unfinished.Add(1)
		p.receive = p2p.Recv(e, c.jobRank(in.Peer), xdev.Envelope{Context: c.context, Tag: in.Tag, Type: in.Type, Source: int32(in.Peer)}, &in.Buffer,
			p2p.Options{Then: func(*xdev.Request) { p.finishOne() }})
	}
	if out.Peer != ProcNull {
		p.unfinished.Add(1)
		p.sent = p2p.Send(e, c.jobRank(out.Peer), xdev.Envelope{Context: c.context, Tag: out.Tag, Type: out.Type, Source: int32(c.rank)}, &out.Buffer,
			p2p.Options{More: true, Then: p.finishSend})
		if p.sent == nil {
			p.finishOne()
		}
	}
	p.finishOne()
}

func (p *pair) finishSend(r *xdev.Request) {
	if r.Err() != nil && p.receive != nil {
		// The answer may never come. A device's lock may be held here, so another goroutine cancels it.
		e := r.Endpoint()
		e.Lock()
		e.OffloadLocked((*cancellation)(p.receive))
		e.Unlock()
	}
	p.finishOne()
}

// A cancellation is the xdev.Task that cancels a request.
type cancellation xdev.Request

func (r *cancellation) RunLocked(xdev.Work) { (*xdev.Request)(r).CancelLocked() }

func (p *pair) finishOne() {
	if p.unfinished.Add(-1) != 0 {
		return
	}
	var err error
	if p.receive != nil {
		err = p.receive.Err()
	}
	if p.sent != nil && p.sent.Err() != nil {
		if errors.Is(err, xdev.ErrCancelled) {
			err = nil
		}
		err = errors.Join(fmt.Errorf("%v: %w", p.out, p.sent.Err()), err)
	}
	p.both.Finish(err)
}

// FinishedLocked implements xdev.Work. The halves have a Then instead.
func (*pair) FinishedLocked(*xdev.Request) {}

// Awaited implements xdev.Work.
func (p *pair) Awaited() *xdev.Request { return p.receive }

// Goal implements xdev.Work: it names a half that is not done.
func (p *pair) Goal() wait.Goal {
	for _, r := range [...]*xdev.Request{p.sent, p.receive} {
		if r != nil && !r.Done() {
			return r.Goal()
		}
	}
	return wait.Goal{}
}

// cancelPair cancels the halves of r, if it has any.
func (r *requestState) cancelPair() {
	var halves [2]*xdev.Request
	r.mu.Lock()
	if r.extra != nil && r.extra.pair != nil {
		halves = [...]*xdev.Request{r.extra.pair.sent, r.extra.pair.receive}
	}
	r.mu.Unlock()
	for _, half := range halves {
		if half != nil {
			half.Cancel()
		}
	}
}
