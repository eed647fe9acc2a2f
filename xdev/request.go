package xdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Request is the one record of a send or a receive. Its owner gets it from
// [Endpoint.NewRequest], fills in the exported fields, starts it, and leaves
// them and the buffer alone until it is done.
type Request struct {
	done       atomic.Uint32 // 0 or 1
	kind       requestKind
	cancelling bool // its owner has asked to cancel this send
	// Sync makes a send synchronous.
	Sync bool
	// More says that the owner has other things to do before it waits.
	More bool
	// Given says that the owner of a send gives up its contiguous buffer, which is not empty.
	Given bool

	entry
	Buffer Buffer
	// Peer is the other side's rank in the job, or AnySource.
	Peer int
	// Grow, if set, gives a receive its buffer once the size in bytes is known.
	// It may be called on any goroutine, and must not use the Endpoint.
	Grow func(size int) []byte
	// Adopt, if set beside Grow, is called in its place with a payload that was Given in this process.
	Adopt func(payload []byte)
	// Then, if set, stands in for an owner that does not wait: Finish calls it, and
	// it releases r. It may run on any goroutine and under a device's locks, even
	// before the call that starts r returns. So it must not wait, and it may send
	// only to other processes, and only if r has not failed. If a goroutine may
	// wait for r all the same, Then calls Nudge and does not release r.
	Then func(r *Request)
	// Work, if set, is what r is a step of or, if r is never started, what it stands for.
	Work Work
	// Merger, if set, may get the payload in place of a contiguous Buffer.
	Merger Merger

	endpoint *Endpoint
	err      error
	size     int      // of the message received, or the bytes of a send that have left
	received Envelope // of the message received
	id       uint64   // of a request to send, or 0
	cleared  int      // the bytes that its receiver has asked for
	signal   wait.Signal
}

// A Work is an operation that consists of transfers.
type Work interface {
	wait.Subject
	// FinishedLocked is told of each transfer that ends. It must keep the lock.
	FinishedLocked(r *Request)
	// Awaited returns one of its receives that is not done, or nil. The caller holds the lock.
	Awaited() *Request
}

// A Merger consumes a payload over MaxPooled that a device has at hand. It gets all of one that is as long as the
// Buffer, or none. The parts start at multiples of 64, and come in any order and on any goroutines.
type Merger interface {
	Merge(at int, part []byte)
}

type requestKind uint8

const (
	kindOther requestKind = iota // finished by its owner
	kindStep                     // likewise, as a part of its Work
	kindSend
	kindRecv
)

const maxSpareRequests = 256

// NewRequest returns a blank request. One that is never started may stand for
// any other work, which ends it with Finish.
func (e *Endpoint) NewRequest() *Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.NewRequestLocked()
}

// NewRequestLocked is NewRequest.
func (e *Endpoint) NewRequestLocked() *Request {
	if n := len(e.spare) - 1; n >= 0 {
		r := e.spare[n]
		e.spare = e.spare[:n]
		return r
	}
	return e.Adopt(new(Request))
}

// NewStepLocked returns a request for a step of w that is no transfer, and ends with Finish. w may be nil.
func (e *Endpoint) NewStepLocked(w Work) *Request {
	r := e.NewRequestLocked()
	r.kind, r.Work = kindStep, w
	return r
}

// Adopt makes a zero Request, which may be part of a larger record, one of e's. Its owner reuses it with Reset.
func (e *Endpoint) Adopt(r *Request) *Request {
	r.endpoint, r.Peer, r.request, r.signal.Subject = e, AnySource, r, (*subject)(r)
	return r
}

// Release gives back a request that is done and that nobody will use again.
func (r *Request) Release() {
	r.endpoint.mu.Lock()
	r.ReleaseLocked()
	r.endpoint.mu.Unlock()
}

// ReleaseLocked is Release.
func (r *Request) ReleaseLocked() {
	r.Reset()
	r.Peer, r.Sync, r.More, r.Given, r.size = AnySource, false, false, false, 0
	r.Envelope, r.received, r.Buffer = Envelope{}, Envelope{}, Buffer{}
	if r.err != nil || r.Grow != nil || r.Then != nil || r.Merger != nil {
		r.err, r.Grow, r.Adopt, r.Then, r.Merger = nil, nil, nil, nil, nil
	}
	if e := r.endpoint; len(e.spare) < maxSpareRequests {
		e.spare = append(e.spare, r)
	}
}

// Reset makes a request that has succeeded ready for another start. The caller holds the
// lock, and sets again whichever of the exported fields it uses.
func (r *Request) Reset() {
	r.kind, r.received.Context, r.received.Type = kindOther, 0, 0
	if r.Buffer.Data = nil; r.Work != nil {
		r.Work = nil
	}
	spin.Release32(&r.done, 0)
}

// Endpoint returns the endpoint of the rank that owns r.
func (r *Request) Endpoint() *Endpoint { return r.endpoint }

// IsReceive reports whether r was started as a receive.
func (r *Request) IsReceive() bool { return r.kind == kindRecv }

// Done reports whether r has finished. It makes no progress.
func (r *Request) Done() bool { return r.done.Load() != 0 }

// Err returns how a request that is done ended.
func (r *Request) Err() error { return r.err }

// Received returns the envelope and the size in bytes of the message that a receive matched, even
// if it could not hold it. If there was none, the Context and the Type are 0. The envelope is r's own.
func (r *Request) Received() (*Envelope, int) { return &r.received, r.size }

// accept tells a receive which message it matched, and returns why it cannot hold that, or nil.
func (r *Request) accept(env *Envelope, size int) error {
	r.received.Set(env)
	r.size = size
	if env.Type != r.Type || size > r.Buffer.Len {
		if err := r.mismatch(env, size); err != nil {
			return err
		}
	}
	if r.Grow != nil {
		r.Buffer = Contiguous(r.Grow(size))
	}
	return nil
}

// acceptOrFinish returns r, or nil if it cannot hold the message and has been finished.
func (r *Request) acceptOrFinish(env *Envelope, size int) *Request {
	if err := r.accept(env, size); err != nil {
		r.Finish(err)
		return nil
	}
	return r
}

// fill gives a receive a payload that is at hand, and returns how it is to end.
func (r *Request) fill(env *Envelope, payload []byte) error {
	if err := r.accept(env, len(payload)); err != nil {
		return err
	}
	if r.Buffer.Layout == nil {
		raw.CopyAcross(r.Buffer.Data, payload)
	} else {
		Copy(r.Buffer, Contiguous(payload))
	}
	return nil
}

// move is copy, without a call for one word. to is as long as from, or longer.
func move(to, from []byte) {
	if len(from) == 8 {
		*(*[8]byte)(to) = [8]byte(from)
	} else {
		copy(to, from)
	}
}

// Finish ends r, once. The caller must not use r or its buffer afterwards.
func (r *Request) Finish(err error) {
	if err == nil && r.Then == nil && r.Work == nil { // the lock's line can stay with its rank
		r.done.Store(1)
		r.signal.Notify()
		return
	}
	e := r.endpoint
	e.mu.Lock()
	r.FinishLocked(err)
	e.mu.Unlock()
}

// FinishLocked is Finish. It keeps the lock unless r has a Then.
func (r *Request) FinishLocked(err error) {
	if err != nil {
		r.err = r.result(err)
	}
	// A goroutine that parks takes the lock between listening and its last look, so this store needs no fence.
	then := r.Then
	spin.Release32(&r.done, 1)
	switch {
	case then != nil:
		e := r.endpoint
		e.mu.Unlock()
		then(r)
		e.mu.Lock()
	case r.Work != nil && r.kind != kindOther:
		r.Work.FinishedLocked(r)
	default:
		r.signal.Notify()
	}
}

// Nudge makes a goroutine that is parked on r poll again.
func (r *Request) Nudge() { r.signal.Notify() }

// Cancel asks for r to end with ErrCancelled. A request that has matched goes on.
func (r *Request) Cancel() {
	if !r.Done() {
		r.endpoint.catchUp()
	}
	r.endpoint.mu.Lock()
	r.CancelLocked()
	r.endpoint.mu.Unlock()
}

// CancelLocked is Cancel.
func (r *Request) CancelLocked() {
	e := r.endpoint
	if r.kind == kindRecv && r.queued() {
		e.drainAllLocked()
	}
	switch {
	case r.Done():
	case e.delegate != nil:
		e.delegateLocked(Delegate.Cancel, r)
	case r.kind == kindSend:
		e.cancelSendLocked(r)
	case r.kind == kindRecv && r.queued():
		e.posted.remove(&r.entry)
		r.FinishLocked(ErrCancelled)
	}
}
