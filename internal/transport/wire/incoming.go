package wire

import (
	"errors"
	"slices"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// An incoming is the receiver's side of a rendezvous. Its payload is asked for when
// a receive matches it. That of a message which only lacked credit is asked for at
// once, into a block, if the budget has room: its send need not wait.
type incoming struct {
	xdev.Message
	link *Link
	to   *xdev.Endpoint
	id   uint32

	// These are guarded by link.mu.
	settled  bool // the endpoint has fetched or refused it
	cleared  bool // the payload has been asked for
	stored   bool // into block
	block    mpjbuf.Block
	request  *xdev.Request // the receive that accepted it
	asked    int
	received int
}

func (l *Link) requestedToSend(h *header, to *xdev.Endpoint) error {
	in := &incoming{link: l, to: to, id: h.id}
	in.Envelope, in.Size, in.Payload = h.env, int(h.size), in
	l.mu.Lock()
	if l.incoming[h.id] != nil {
		l.mu.Unlock()
		return errors.New("two requests to send with one id")
	}
	if l.incoming == nil {
		l.incoming = make(map[uint32]*incoming)
	}
	l.incoming[h.id] = in
	l.mu.Unlock()
	wantsCredit := h.code == codeWantsCredit && in.Size <= l.device.Job().EagerLimit
	if wantsCredit {
		l.widen(xdev.Cost(in.Size))
	}
	to.Arrive(&in.Message)
	if wantsCredit {
		in.store()
	}
	return nil
}

func (in *incoming) store() {
	l := in.link
	l.mu.Lock()
	if !in.settled && l.device.process.Budget().Take(xdev.Cost(in.Size)) {
		in.block, in.stored = l.alloc(in.Size)
		if in.stored {
			in.clearToSendLocked()
		}
	}
	l.mu.Unlock()
	l.device.flush(l)
}

// clearToSendLocked asks for the payload.
func (in *incoming) clearToSendLocked() {
	in.cleared = true
	if in.Size == 0 {
		in.endLocked(nil)
	} else {
		in.askLocked()
	}
}

// stepsAhead bounds how much of one payload is on its way. Left to themselves,
// socket buffers grow to hold many milliseconds of it, and every other message
// on the link waits behind that.
const stepsAhead = 3

// step is how much of a payload arrives before more is asked for.
func (l *Link) step() int { return max(l.device.sizes.Chunk, 1<<20) }

func (in *incoming) askLocked() {
	in.asked = min(in.Size, in.received+stepsAhead*in.link.step())
	in.link.frameLocked(&header{kind: kindCTS, id: in.id, size: uint64(in.asked)}, 0)
}

// endLocked ends the send without its payload. Any other cause than those of
// outcomes means that the job is over, which the sender learns for itself.
func (in *incoming) endLocked(cause error) {
	delete(in.link.incoming, in.id)
	if code := slices.Index(outcomes, cause); code >= 0 {
		in.link.frameLocked(&header{kind: kindEnd, id: in.id, code: uint8(code)}, 0)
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
	if l.endedLocked() {
		in.settled = true
		if l.incoming[in.id] != in { // abort has passed it by, or will not see it
			in.freeLocked()
		}
		l.mu.Unlock()
		if r != nil {
			r.Finish(l.cause())
		}
		return
	}
	in.settled, in.request = true, r
	switch {
	case in.cleared:
	case r != nil:
		in.clearToSendLocked()
	default:
		in.endLocked(cause)
	}
	whole := in.cleared && in.received == in.Size
	l.mu.Unlock()
	if whole {
		in.finish()
	}
	l.device.flush(l)
}

// chunk points the parser at the place for a data frame's payload.
func (l *Link) chunk(h *header) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	in, size := l.incoming[h.id], int(h.size)
	if in == nil || !in.cleared || size == 0 || size > in.asked-in.received {
		return errors.New("data that was not asked for")
	}
	whole := xdev.Contiguous(in.block.Bytes())
	if !in.stored {
		whole = in.request.Buffer
	}
	l.transfer, l.left, l.dest = in, size, whole.Slice(in.received, size)
	return nil
}

func (in *incoming) got(n int) {
	l := in.link
	l.mu.Lock()
	in.received += n
	whole, settled := in.received == in.Size, in.settled
	if whole {
		delete(l.incoming, in.id)
	}
	more := in.asked < in.Size && in.asked-in.received <= (stepsAhead-1)*l.step()
	if more {
		in.askLocked()
	}
	l.mu.Unlock()
	if more {
		l.device.flush(l)
	}
	if whole && settled {
		in.finish()
	}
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

func (in *incoming) abortLocked(err error) {
	in.freeLocked()
	if in.request != nil {
		in.request.Finish(err)
	}
}

// cancel withdraws a request to send. One that is gone or cleared has had its answer.
func (l *Link) cancel(id uint32) {
	l.mu.Lock()
	in := l.incoming[id]
	if in != nil && !in.cleared && in.to.Withdraw(&in.Message) {
		in.endLocked(xdev.ErrCancelled)
	}
	l.mu.Unlock()
	l.device.flush(l)
}
