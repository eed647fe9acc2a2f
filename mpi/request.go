package mpi

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Request is an operation in progress. It goes on while the rank does other
// things, and whether or not anybody holds the Request. A nil Request is done.
// Its methods are safe from several goroutines.
type Request struct {
	comm *Comm

	mu       sync.Mutex    // guards the fields below
	active   *xdev.Request // nil once the result has been taken from it
	extra    *requestExtra
	status   Status // until then, the call's peer and tag
	users    int32  // goroutines that use active without the lock
	mode     mode
	reported bool // some Wait or Test has returned its completion
}

// requestExtra holds what few requests need, to keep the others to one cache line.
type requestExtra struct {
	name       string // of the call, unless it is the usual one for the mode
	err        error
	persistent *transfer
	invalid    error         // why persistent cannot start
	done       chan struct{} // for Done
	unbind     func() bool   // detaches the request from its context
	event      *event        // for the rank's watch, until it has seen the end
}

var usualNames = [...]string{standard: "Isend to", receiving: "Irecv from", collective: ""}

// init names the call that r stands for.
func (r *Request) init(c *Comm, k *call, m mode) *Request {
	r.comm, r.mode, r.status.Source, r.status.Tag = c, m, k.peer, k.tag
	if k.name != usualNames[m] {
		r.extras().name = k.name
	}
	return r
}

// call returns the call of a request that has no result yet. A collective's is only a name.
func (r *Request) call() call {
	k := call{usualNames[r.mode], r.status.Source, r.status.Tag}
	if r.extra != nil && r.extra.name != "" {
		k.name = r.extra.name
	}
	return k
}

// A slab is requests allocated together, which is several times cheaper than one
// by one. They are also collected together, so only small transfers use one.
type slab struct {
	used     atomic.Int64
	requests [31]Request
}

const slabUpTo = 4 << 10

func (r *rank) slabRequest() *Request {
	if s := r.slab.Load(); s != nil {
		if i := s.used.Add(1); i < int64(len(s.requests)) {
			return &s.requests[i]
		}
	}
	s := new(slab)
	r.slab.Store(s)
	return &s.requests[0]
}

func (r *Request) extras() *requestExtra {
	if r.extra == nil {
		r.extra = new(requestExtra)
	}
	return r.extra
}

// track makes r follow an operation. If that is nil, it ended with err.
// The caller holds the lock, or the only reference.
func (r *Request) track(active *xdev.Request, err error) {
	if active == nil {
		r.record(nil, err)
		return
	}
	r.active = active
	if r.comm.cancel != nil && r.mode != collective {
		r.bind(r.comm.ctx)
	}
}

// bind has ctx cancel r, but not before unbind is set: the caller may hold no lock.
func (r *Request) bind(ctx context.Context) {
	bound := make(chan struct{})
	r.extras().unbind = context.AfterFunc(ctx, func() {
		<-bound
		r.Cancel()
	})
	close(bound)
}

func (r *Request) record(active *xdev.Request, err error) {
	if active != nil {
		err = active.Err()
	}
	switch {
	case err == nil:
	case r.mode == collective:
		r.extras().err = r.comm.explain(r.call().name, collectiveError(err))
	default:
		r.extras().err = r.comm.explain(r.call().String(), err)
	}
	r.status = statusAfter(r.mode, r.status.Source, active)
	if x := r.extra; x != nil && x.event != nil {
		r.comm.watch.finish(x.event, r.status, x.err)
		x.event = nil
	}
	// This comes second, so that a report names where the request started, whichever call found it done.
	if err != nil {
		r.comm.announce(r.extra.err)
	}
}

// settleLocked reports whether r is done, and if so makes sure that it has its result.
func (r *Request) settleLocked() bool {
	active := r.active
	if active == nil {
		return true
	}
	if !active.Done() {
		return false
	}
	if r.extra != nil && r.extra.unbind != nil {
		r.extra.unbind()
	}
	r.record(active, nil)
	if r.users == 0 { // otherwise they still look at it, and it is left to the collector
		active.Release()
	}
	r.active, r.users = nil, 0
	return true
}

// hold returns the operation if it is still in progress. The caller may use it until it calls drop.
func (r *Request) hold() *xdev.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holdLocked()
}

func (r *Request) holdLocked() *xdev.Request {
	if r.settleLocked() {
		return nil
	}
	r.users++
	return r.active
}

func (r *Request) drop(active *xdev.Request) {
	r.mu.Lock()
	r.dropLocked(active)
	r.mu.Unlock()
}

func (r *Request) dropLocked(active *xdev.Request) {
	if r.active == active {
		r.users--
	}
}

// Wait returns once the operation is done, with its result. It may be called
// again, and gives the same. Only a receive has a meaningful Status.
func (r *Request) Wait() (Status, error) {
	if r == nil {
		return emptyStatus, nil
	}
	r.mu.Lock()
	// It goes round again only if another goroutine has restarted a persistent request.
	for active := r.holdLocked(); active != nil; active = r.holdLocked() {
		r.mu.Unlock()
		if w := r.comm.watch; w != nil {
			w.wait(r, active)
		} else if r.mode == collective {
			active.Watch() // its goroutine polls, and may need this CPU for that
		} else {
			_ = active.Wait(nil) // settleLocked takes the error
		}
		r.mu.Lock()
		r.dropLocked(active)
	}
	r.reported = true
	status, err := r.status, error(nil)
	if r.extra != nil {
		err = r.extra.err
	}
	r.mu.Unlock()
	return status, err
}

// Test is Wait, but reports whether the operation is done instead of waiting.
func (r *Request) Test() (status Status, done bool, err error) {
	if !r.poll() {
		return emptyStatus, false, nil
	}
	status, err = r.Wait()
	return status, true, err
}

// poll makes some progress, and reports whether r is done.
func (r *Request) poll() bool {
	if r == nil {
		return true
	}
	// A message may lie behind others, and each Poll delivers only some.
	const maxPolls = 256
	for range maxPolls {
		if r.done() {
			return true
		}
		if !r.comm.endpoint.Poll() {
			break
		}
	}
	return r.done()
}

func (r *Request) done() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settleLocked()
}

// Cancel asks for a send or receive to end. If it had not matched, Wait then
// returns [ErrCancelled] and no message was sent or consumed; otherwise it
// completes as usual. A collective is ended only by its context.
func (r *Request) Cancel() {
	if r == nil {
		return
	}
	if active := r.hold(); active != nil {
		active.Cancel()
		r.drop(active)
	}
}

var alreadyDone = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed once Wait would not block, for use in a
// select. A persistent request has a new one after each Start.
func (r *Request) Done() <-chan struct{} {
	if r == nil {
		return alreadyDone
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settleLocked() {
		return alreadyDone
	}
	if r.extras().done != nil {
		return r.extra.done
	}
	active, done := r.active, make(chan struct{})
	r.extra.done = done
	r.users++
	wait.Go(func() {
		active.Watch()
		r.drop(active)
		r.done() // the rank's watch sees the end before the program does
		close(done)
	})
	return done
}
