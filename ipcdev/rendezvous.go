package ipcdev

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// codeMayBuffer marks a request to send that would have been eager, had the window and the ring had room.
const codeMayBuffer = 1

// outcomes gives the result of a send for each code of kindFinished.
var outcomes = []error{nil, xdev.ErrCancelled, xdev.ErrRevoked, xdev.ErrTooManyPending, xdev.ErrProcFailed}

// An outgoing is the sender's side of a rendezvous.
type outgoing struct {
	request *xdev.Request
	id      uint64
	cleared bool // it is in link.streams
	sent    int  // bytes that are in the ring
}

// An incoming is the receiver's side of a rendezvous. Its payload is asked for
// when a receive matches it. One that may be buffered is asked for at once, into
// a block, if the budget has room: its send need not wait.
type incoming struct {
	xdev.Message
	link    *link
	to      *xdev.Endpoint
	id      uint64
	address uint64 // of the sender's buffer, or 0 if that has a layout

	settled  bool // the endpoint has fetched or refused it
	cleared  bool // the payload has been asked for through the ring
	stored   bool // into block
	block    mpjbuf.Block
	request  *xdev.Request // the receive that accepted it
	received int

	pull pull
}

// requestToSendLocked makes p the frame that starts a rendezvous for r.
func (l *link) requestToSendLocked(r *xdev.Request, p *pending, mayBuffer bool) {
	l.lastID++
	out := &outgoing{request: r, id: l.lastID}
	l.outgoing[out.id], r.Handle = out, out
	p.kind, p.control.id = kindRTS, out.id
	if r.Buffer.Layout == nil {
		p.control.address = uint64(raw.Address(r.Buffer.Data)) // a request's buffer is never on a stack
	}
	if mayBuffer {
		p.control.code = codeMayBuffer
	} else if controlSize+r.Buffer.Len <= l.out.maxFrame {
		p.carried = r.Buffer // a receive that is posted then needs no round trip
	}
}

// Cancel implements xdev.Device. Only the receiver knows whether the message has matched.
func (d *device) Cancel(r *xdev.Request) {
	out, ok := r.Handle.(*outgoing)
	if !ok {
		return
	}
	l := d.linkTo(r.Peer)
	l.mu.Lock()
	if l.outgoing[out.id] == out && !out.cleared {
		l.controlLocked(kindCancel, control{id: out.id})
	}
	l.flushAndUnlock()
}

// answered handles the receiver's answer to a request to send.
func (l *link) answered(k kind, c *control) error {
	l.mu.Lock()
	out := l.outgoing[c.id]
	if out == nil || out.cleared || c.code >= uint64(len(outcomes)) {
		l.mu.Unlock()
		return errDamaged
	}
	if l.sharing != nil && l.sharing.out == out {
		l.sharing = nil // the receiver took every piece
	}
	if k == kindCTS {
		out.cleared = true
		l.streams.push(out)
		l.flushAndUnlock()
		return nil
	}
	delete(l.outgoing, c.id)
	l.mu.Unlock()
	liveness.FinishSend(out.request, outcomes[c.code])
	return nil
}

// takeCarried gives a payload that came with its request to send to a posted receive,
// and reports whether there was one. If not, the payload will be asked for again.
func (l *link) takeCarried(to *xdev.Endpoint, env *xdev.Envelope, id uint64, payload []byte) bool {
	r := to.Claim(env)
	if r == nil {
		return false
	}
	l.mu.Lock()
	l.controlLocked(kindFinished, control{id: id})
	l.flushAndUnlock()
	r.Fill(env, payload)
	return true
}

func (l *link) requestedToSend(to *xdev.Endpoint, env *xdev.Envelope, c *control) error {
	in := &incoming{link: l, to: to, id: c.id, address: c.address}
	in.Envelope, in.Size, in.Payload = *env, int(c.size), in
	l.mu.Lock()
	if l.incoming[in.id] != nil {
		l.mu.Unlock()
		return errDamaged
	}
	l.incoming[in.id] = in
	l.mu.Unlock()
	to.Arrive(&in.Message)
	if c.code == codeMayBuffer && in.Size <= l.device.eagerLimit {
		in.store()
	}
	return nil
}

func (in *incoming) store() {
	l, cost := in.link, xdev.Cost(in.Size)
	l.mu.Lock()
	if budget := l.device.process.Budget(); !in.settled && budget.Take(cost) {
		block, err := mpjbuf.Alloc(in.Size)
		if err == nil {
			in.block, in.stored = block, true
			in.clearToSendLocked()
		} else {
			budget.Repay(cost) // the send waits for its receive
		}
	}
	l.flushAndUnlock()
}

func (in *incoming) clearToSendLocked() {
	if in.cleared = true; in.Size == 0 {
		in.endLocked(nil)
	} else {
		in.link.controlLocked(kindCTS, control{id: in.id})
	}
}

// endLocked ends the send. Any other cause than those of outcomes means that the
// job is over, which the sender learns for itself.
func (in *incoming) endLocked(cause error) {
	delete(in.link.incoming, in.id)
	if code := slices.Index(outcomes, cause); code >= 0 {
		in.link.controlLocked(kindFinished, control{id: in.id, code: uint64(code)})
	}
}

// Fetch implements xdev.Payload.
func (in *incoming) Fetch(r *xdev.Request) {
	if !r.Accept(&in.Envelope, in.Size) {
		r = nil
	}
	in.settle(r, nil)
}

// Refuse implements xdev.Payload.
func (in *incoming) Refuse(err error) { in.settle(nil, err) }

// settle gives the payload to r or, if r is nil, drops it and ends the send with cause.
func (in *incoming) settle(r *xdev.Request, cause error) {
	l := in.link
	l.mu.Lock()
	if err := l.err; err != nil {
		in.freeLocked()
		l.mu.Unlock()
		if r != nil {
			r.Finish(err)
		}
		return
	}
	in.settled, in.request = true, r
	switch {
	case in.cleared:
	case r == nil:
		in.endLocked(cause)
	case in.Size >= singleCopyFrom && in.address != 0 && r.Buffer.Layout == nil && !l.ringOnly:
		l.pullLocked(in)
	default:
		in.clearToSendLocked()
	}
	whole := in.cleared && in.received == in.Size
	l.flushAndUnlock()
	if whole {
		in.finish()
	}
}

func (l *link) rendezvousChunk(id uint64, payload []byte) error {
	l.mu.Lock()
	in := l.incoming[id]
	if in == nil || !in.cleared || len(payload) == 0 || len(payload) > in.Size-in.received {
		l.mu.Unlock()
		return errDamaged
	}
	dest := xdev.Contiguous(in.block.Bytes())
	if !in.stored {
		dest = in.request.Buffer
	}
	dest = dest.Slice(in.received, len(payload))
	l.mu.Unlock()
	xdev.Copy(dest, xdev.Contiguous(payload))
	l.mu.Lock()
	in.received += len(payload)
	whole, settled := in.received == in.Size, in.settled
	if whole {
		delete(l.incoming, id)
	}
	l.mu.Unlock()
	if whole && settled {
		in.finish()
	}
	return nil
}

// finish runs once the message is both whole and settled, so nobody else has it.
func (in *incoming) finish() {
	r := in.request
	if r != nil && in.stored {
		xdev.Copy(r.Buffer, xdev.Contiguous(in.block.Bytes()))
	}
	in.freeLocked()
	if r != nil {
		r.Finish(nil)
	}
}

func (in *incoming) freeLocked() {
	if in.stored {
		in.stored = false
		in.block.Free()
		in.link.device.process.Budget().Repay(xdev.Cost(in.Size))
	}
}

// withdraw handles a cancellation. A message that is gone or cleared has had its answer.
func (l *link) withdraw(id uint64) {
	l.mu.Lock()
	if in := l.incoming[id]; in != nil && !in.cleared && in.to.Withdraw(&in.Message) {
		in.endLocked(xdev.ErrCancelled)
	}
	l.flushAndUnlock()
}
