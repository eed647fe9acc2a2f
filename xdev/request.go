package xdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Request is one send or receive. Its owner gets it from
// [Endpoint.NewRequest], fills in the exported fields, starts it, and leaves
// them and the buffer alone until it is done.
type Request struct {
	done       atomic.Uint64 // 0 or 1
	kind       requestKind
	cancelling atomic.Bool // its owner has asked to cancel this send
	err        error
	size       int      // of the message received
	received   Envelope // of the message received
	signal     wait.Signal
	endpoint   *Endpoint

	// Envelope is what a send carries or a receive asks for.
	Envelope
	Buffer Buffer
	// Peer is the other side's rank in the job, or AnySource.
	Peer int
	// Sync makes a send synchronous.
	Sync bool
	// More says that the owner has other things to do before it waits.
	More bool
	// Grow, if set, gives a receive its buffer once the size in bytes is known.
	// It may be called on any goroutine.
	Grow func(size int) []byte
	// Then, if set, stands in for an owner that does not wait: Finish calls it, and
	// it releases r. It may run on any goroutine and under a device's locks, even
	// before the call that starts r returns. So it must not wait, and it may send
	// only to other processes, and only if r has not failed. If a goroutine may
	// wait for r all the same, Then calls Nudge and does not release r.
	Then func(r *Request)
	// Handle is for the device that holds a send, or for the owner of a request that is never started.
	Handle any

	entry entry
}

type requestKind uint8

const (
	kindOther requestKind = iota // finished by its owner
	kindSend
	kindRecv
)

// spareRequests are a rank's released requests. A sync.Pool takes several times
// as long once more than one is outstanding.
type spareRequests struct {
	mu   spin.Mutex // guards list
	list []*Request
}

const maxSpareRequests = 256

// NewRequest returns a blank request. One that is never started may stand for
// any other work, which ends it with Finish.
func (e *Endpoint) NewRequest() *Request {
	e.spare.mu.Lock()
	if n := len(e.spare.list) - 1; n >= 0 {
		r := e.spare.list[n]
		e.spare.list = e.spare.list[:n]
		e.spare.mu.Unlock()
		return r
	}
	e.spare.mu.Unlock()
	r := &Request{endpoint: e, Peer: AnySource}
	r.entry.request, r.signal.Subject = r, (*subject)(r)
	return r
}

// Release gives back a request that is done and that nobody will use again.
func (r *Request) Release() {
	// The signal stays as it is: Finish may still be reading it.
	r.kind, r.size, r.Peer = kindOther, 0, AnySource
	r.Envelope = Envelope{}
	r.received = Envelope{}
	r.Buffer = Buffer{}
	if r.Sync, r.More = false, false; r.err != nil || r.Grow != nil || r.Then != nil || r.Handle != nil {
		r.err, r.Grow, r.Then, r.Handle = nil, nil, nil, nil
	}
	if r.cancelling.Load() {
		r.cancelling.Store(false)
	}
	spin.Release(&r.done, 0)
	spare := &r.endpoint.spare
	spare.mu.Lock()
	if len(spare.list) < maxSpareRequests {
		spare.list = append(spare.list, r)
	}
	spare.mu.Unlock()
}

// Endpoint returns the endpoint of the rank that owns r.
func (r *Request) Endpoint() *Endpoint { return r.endpoint }

// Done reports whether r has finished. It makes no progress.
func (r *Request) Done() bool { return r.done.Load() != 0 }

// Err returns how a request that is done ended.
func (r *Request) Err() error { return r.err }

// Received returns the envelope and the size in bytes of the message that a
// receive matched, even if it could not hold it. The envelope is r's own.
func (r *Request) Received() (*Envelope, int) { return &r.received, r.size }

// Accept tells a receive which message it matched. If r cannot hold that
// message, Accept finishes it with the reason and returns false, and the
// payload is to be dropped. Otherwise the caller fills r.Buffer and calls Finish.
func (r *Request) Accept(env *Envelope, size int) bool {
	r.received.Set(env)
	r.size = size
	if env.Type != r.Type || size > r.Buffer.Len {
		if err := r.mismatch(env, size); err != nil {
			r.Finish(err)
			return false
		}
	}
	if r.Grow != nil {
		r.Buffer = Contiguous(r.Grow(size))
	}
	return true
}

// Fill ends a receive with a payload that is at hand.
func (r *Request) Fill(env *Envelope, payload []byte) {
	if !r.Accept(env, len(payload)) {
		return
	}
	if r.Buffer.Layout == nil {
		copy(r.Buffer.Data, payload)
	} else {
		Copy(r.Buffer, Contiguous(payload))
	}
	r.Finish(nil)
}

// Finish ends r, once. The caller must not use r or its buffer afterwards.
func (r *Request) Finish(err error) {
	if err != nil {
		r.err = r.result(err)
	}
	then := r.Then // read first: once r is done, an owner that waits may reuse it
	r.done.Store(1)
	if then != nil {
		then(r)
		return
	}
	r.signal.Notify()
}

// Nudge makes a goroutine that is parked on r poll again.
func (r *Request) Nudge() { r.signal.Notify() }

// Cancel asks for r to end with ErrCancelled. A request that has matched goes on.
func (r *Request) Cancel() {
	switch {
	case r.Done():
	case r.kind == kindSend:
		r.cancelling.Store(true)
		r.endpoint.device.Cancel(r)
	case r.kind == kindRecv && r.endpoint.unpost(r):
		r.Finish(ErrCancelled)
	}
}

// Wait returns r's error once it is done. If cancel is closed first, it cancels
// r and still waits for it to be done.
func (r *Request) Wait(cancel <-chan struct{}) error {
	// Most waits for a rank that shares memory are over before the waiter would have looked at its clock.
	if e, from := r.endpoint, r.distance(); e.process.spins && from != topo.Network {
		route := e.routes[from]
		if r.Peer == AnySource {
			route = e.device
		}
		for polls := 0; polls < wait.MemoryStride && !r.Done(); polls++ {
			if !e.progress.Poll() {
				route.Poll(e.rank, false)
			}
		}
	}
	for !r.Done() && !r.endpoint.waiter.Until(r.distance(), cancel, r.Done, &r.signal) {
		r.Cancel()
		cancel = nil
	}
	return r.err
}

// Watch returns once r is done, without polling: for goroutines that wait beside
// a rank's own work.
func (r *Request) Watch() {
	for !r.Done() {
		r.endpoint.waiter.Sleep(r.distance(), nil, r.Done, &r.signal)
	}
}

// WaitAny returns the index of a request that is done, or -1 if cancel is
// closed first. There must be at least one, and all must be one rank's.
func WaitAny(reqs []*Request, cancel <-chan struct{}) int {
	found := -1
	ready := func() bool {
		for i, r := range reqs {
			if r.Done() {
				found = i
				return true
			}
		}
		return false
	}
	if ready() {
		return found
	}
	from, signals := topo.Heap, make([]*wait.Signal, len(reqs))
	for i, r := range reqs {
		from, signals[i] = max(from, r.distance()), &r.signal
	}
	reqs[0].endpoint.waiter.Until(from, cancel, ready, signals...)
	return found
}

func (r *Request) distance() topo.Distance { return r.endpoint.process.distance(r.Peer) }
