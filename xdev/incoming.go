package xdev

import (
	"errors"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpjbuf"
)

// This file is the receiver's side of the protocol of frame.go.

// An Incoming is a message whose payload is still to come. That is asked for when a receive
// matches it. If the send need not wait, and the budget has room, it is asked for sooner and stored.
//
// An Incoming ends once it is both settled, by a receive or a refusal, and complete.
type Incoming struct {
	Message
	// Into is where the payload goes. It is empty if the payload is dropped.
	Into Buffer

	// These are from the request to send.
	From    int
	ID      uint64
	Address uint64
	Payload Buffer // on a Direct link

	// BySender says that the sender's goroutine has made the match, or is having the message stored.
	BySender bool
	// More is that of the Request whose goroutine has made the match.
	More bool

	to     *Endpoint
	merger Merger
	given  bool // see gift.go
	link   link
	// The Endpoint's lock guards these.
	receive         *Request // that has accepted it
	begun           bool     // the payload has been asked for, or never will be
	settled, whole  bool
	asked, received int
	err             error
}

// An origin names an Incoming among those of its Endpoint.
type origin struct {
	rank int
	id   uint64
}

var incomings = race.Pool{New: func() any { return new(Incoming) }}

func (e *Endpoint) newIncoming(env *Envelope, size int) *Incoming {
	in := incomings.Get().(*Incoming)
	in.Set(env)
	in.Size, in.to, in.message, in.incoming = size, e, &in.Message, in
	return in
}

// To returns the endpoint that the message is for.
func (in *Incoming) To() *Endpoint { return in.to }

// Stores reports whether Into is memory of the Endpoint's, rather than a receive's buffer. It is for Pull.
func (in *Incoming) Stores() bool { return in.block.Bytes() != nil }

// Nudge makes the goroutines that are parked on the send or the receive poll again. It is for the Pull of a Direct link.
func (in *Incoming) Nudge() {
	if !in.Stores() {
		in.receive.Nudge()
	}
	from := in.to.process.Endpoint(in.From)
	from.mu.Lock()
	if r := from.sends.find(in.ID); r != nil {
		r.Nudge()
	}
	from.mu.Unlock()
}

// Expect hands over a message of size bytes that its sender sends unasked, in parts. The
// device fills Into and calls Complete. lender is repaid the message's Cost once that is received.
func (e *Endpoint) Expect(env *Envelope, size int, lender Lender) *Incoming {
	in := e.newIncoming(env, size)
	in.begun, in.lender = true, lender
	r := e.claim(env, size)
	if r != nil {
		in.settled, in.receive = true, in.accept(r)
		return in
	}
	var err error
	if in.block, err = mpjbuf.Alloc(size); err != nil {
		in.settled = true
		e.failToStore(err)
		return in
	}
	in.Into = Contiguous(in.block.Bytes())
	e.arrive(&in.Message)
	return in
}

// accept returns r, whose buffer becomes Into, or nil if r cannot hold the message and has been finished.
func (in *Incoming) accept(r *Request) *Request {
	in.offerGift(r)
	if r = r.acceptOrFinish(&in.Envelope, in.Size); r != nil {
		in.aimAt(r)
	}
	return r
}

func (in *Incoming) aimAt(r *Request) {
	if in.Into = r.Buffer.Slice(0, in.Size); in.Size > MaxPooled && in.Size == r.Buffer.Len {
		in.merger = r.Merger
	}
}

// Merge reports whether the receive has taken a part of the payload, which then need not be copied
// to Into. A device that offers one part must offer all.
func (in *Incoming) Merge(at int, part Buffer) bool {
	if in.merger == nil || part.Layout != nil {
		return false
	}
	in.merger.Merge(at, part.Data[:part.Len])
	return true
}

// Put merges or copies a part of the payload that another core has staged.
func (in *Incoming) Put(at int, part []byte) {
	if from := Contiguous(part); !in.Merge(at, from) {
		CopyAcross(in.Into.Slice(at, len(part)), from)
	}
}

func (e *Endpoint) requested(over Link, f *Frame) error {
	l := link{over, over.Traits()}
	if f.Payload.Len == f.Size && f.Size <= MaxFrame && f.Payload.Layout == nil && !f.Given &&
		e.server(&f.Envelope) == nil && e.TryDeliver(&f.Envelope, f.Payload.Data) {
		_ = l.Post(Frame{Kind: End, From: e.rank, To: f.From, ID: f.ID}) // if the link has ended, so has the send
		return nil
	}
	r := e.claim(&f.Envelope, f.Size)
	in := e.newIncoming(&f.Envelope, f.Size)
	if in.link, in.From, in.ID, in.Address = l, f.From, f.ID, f.Address; l.Direct {
		in.Payload, in.given = f.Payload, f.Given
	}
	if r != nil {
		in.begun, in.settled, in.BySender, in.More = true, true, true, f.More
		in.receive = in.accept(r)
		in.begin(nil)
		return nil
	}
	from := origin{f.From, f.ID}
	e.mu.Lock()
	if e.incoming[from] != nil {
		e.mu.Unlock()
		return errors.New("two requests to send with one id")
	}
	e.listLocked(in)
	e.arriveLocked(&in.Message)
	e.mu.Unlock()
	if f.MayBuffer && (f.Size <= e.process.job.EagerLimit || f.Given) {
		e.store(from)
	}
	return nil
}

func (e *Endpoint) listLocked(in *Incoming) {
	if e.incoming == nil {
		e.incoming = make(map[origin]*Incoming)
	}
	e.incoming[origin{in.From, in.ID}] = in
}

// markBegunLocked marks in as begun, and reports whether it was not. If so, the caller must begin it.
func (e *Endpoint) markBegunLocked(in *Incoming) bool {
	if in.begun {
		return false
	}
	in.begun = true
	delete(e.incoming, origin{in.From, in.ID})
	return true
}

// begin brings the payload or, if it has nowhere to go or is there, ends the send with cause.
func (in *Incoming) begin(cause error) {
	if in.Into.Len == 0 || in.isGift(&in.Into) {
		_ = in.link.Post(Frame{Kind: End, From: in.to.rank, To: in.From, ID: in.ID, Cause: cause}) // if the link has ended, so has the send
		in.Complete(nil)
	} else if !in.link.Pull(in) {
		in.Ask()
	}
}

// settle gives the message to r or, if r is nil, refuses it with cause. The caller does not hold the lock.
func (in *Incoming) settle(r *Request, cause error) {
	if r != nil {
		in.offerGift(r)
		r = r.acceptOrFinish(&in.Envelope, in.Size)
	}
	e := in.to
	e.mu.Lock()
	in.settled, in.receive = true, r
	whole, mine := in.whole, e.markBegunLocked(in)
	e.mu.Unlock()
	if mine && r != nil {
		in.aimAt(r)
		in.More = r.More
	}
	if mine {
		in.begin(cause)
	} else if whole {
		in.end()
	}
}

// store brings the payload of a message that waits for its receive, if the budget has room.
func (e *Endpoint) store(from origin) {
	e.mu.Lock()
	in, budget := e.incoming[from], &e.process.budget
	if in == nil || in.begun || !in.queued() || !budget.Take(in.cost()) {
		e.mu.Unlock()
		return
	}
	if in.given {
		in.Into = in.Payload
	} else if block, err := mpjbuf.Alloc(in.Size); err == nil {
		in.block, in.Into = block, Contiguous(block.Bytes())
	} else { // the send waits for its receive
		e.mu.Unlock()
		budget.Repay(Cost(in.Size))
		return
	}
	e.markBegunLocked(in)
	in.lender, in.BySender = budget, true
	e.mu.Unlock()
	in.begin(nil)
}

// withdraw handles a cancellation. A message that has matched or begun gets its answer anyway.
func (e *Endpoint) withdraw(from origin) {
	e.mu.Lock()
	in := e.incoming[from]
	if in == nil || in.begun || !in.queued() || in.taken {
		e.mu.Unlock()
		return
	}
	e.unexpected.remove(&in.entry)
	e.mu.Unlock()
	in.settle(nil, ErrCancelled)
}

// stepsAhead bounds how much of one payload is on its way. Left to themselves, socket
// buffers grow to hold many milliseconds of it, and every other message waits behind that.
const stepsAhead = 3

// Ask has the sender send the payload in Data frames.
func (in *Incoming) Ask() {
	e := in.to
	e.mu.Lock()
	e.listLocked(in)
	f, l := in.askLocked(), in.link
	e.mu.Unlock()
	err := l.Post(f)
	if err == nil {
		return
	}
	e.mu.Lock()
	from := origin{f.To, f.ID}
	_, listed := e.incoming[from] // or else Abandon has ended it
	delete(e.incoming, from)
	if e.mu.Unlock(); listed {
		in.Complete(err)
	}
}

func (in *Incoming) askLocked() Frame {
	in.asked = in.Size
	if step := in.link.Step; step > 0 {
		in.asked = min(in.Size, in.received+stepsAhead*step)
	}
	return Frame{Kind: ClearToSend, From: in.to.rank, To: in.From, ID: in.ID, Size: in.asked}
}

// Chunk returns the place for size bytes of a Data frame. The device fills it, and calls Got.
func (e *Endpoint) Chunk(from int, id uint64, offset, size int) (*Incoming, Buffer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	in := e.incoming[origin{from, id}]
	if in == nil || size <= 0 || size > in.asked-in.received || offset < 0 || offset > in.asked-size {
		return nil, Buffer{}, errors.New("data that was not asked for")
	}
	return in, in.Into.Slice(offset, size), nil
}

// Got says that a chunk of size bytes is in place.
func (in *Incoming) Got(size int) {
	e := in.to
	e.mu.Lock()
	in.received += size
	switch {
	case in.received == in.Size:
		delete(e.incoming, origin{in.From, in.ID})
		e.mu.Unlock()
		in.Complete(nil)
	case in.asked < in.Size && in.asked-in.received <= (stepsAhead-1)*in.link.Step:
		f := in.askLocked()
		e.mu.Unlock()
		_ = in.link.Post(f) // if the link has ended, Abandon ends the receive
	default:
		e.mu.Unlock()
	}
}

// Complete says that the payload is in place, or with an error that it never will be.
// The caller must not use in afterwards.
func (in *Incoming) Complete(err error) {
	settled := err == nil && in.lender == nil // only a stored message can be whole before it is settled
	if !settled {
		in.to.mu.Lock()
		in.whole, in.err, settled = true, err, in.settled
		in.to.mu.Unlock()
	}
	if settled {
		in.end()
	}
}

// end runs once in is both settled and whole, so nobody else has it.
func (in *Incoming) end() {
	r, err := in.receive, in.err
	if r != nil && err == nil && (in.Stores() || in.isGift(&in.Into) && !in.isGift(&r.Buffer)) {
		Copy(r.Buffer, in.Into)
	}
	in.release()
	if in.recycle(); r != nil {
		r.Finish(err)
	}
}

func (in *Incoming) recycle() {
	*in = Incoming{}
	incomings.Put(in)
}
