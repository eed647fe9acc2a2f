package core

import (
	"context"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Request is an operation in progress. A nil one is done, and its methods are safe from
// several goroutines. mpi.Request has the same fields.
type Request struct {
	comm *Comm

	mu       spin.Mutex    // guards the fields below
	active   *xdev.Request // nil once the result has been taken from it
	extra    *requestExtra
	status   Status // until then, the call's peer and tag
	users    int32  // goroutines that use active without the lock
	mode     Mode
	reported bool // some Wait or Test has returned its completion
}

// requestExtra holds what few requests need, to keep the others to one cache line.
type requestExtra struct {
	name       string // of the call, unless it is the usual one for the mode
	err        error
	persistent *persistent
	pair       *pair         // of an Isendrecv
	done       chan struct{} // for Done
	unbind     func() bool   // detaches the request from its context
	observers  finishers     // until they have seen the end
	offloaded  bool          // a collective whose steps run on another goroutine
}

var usualNames = [...]string{Standard: "Isend to", Receiving: "Irecv from", Collective: ""}

// init names the call that r stands for.
func (r *Request) init(c *Comm, k *Call, m Mode) *Request {
	r.comm, r.mode, r.status.Source, r.status.Tag = c, m, k.Peer, k.Tag
	if k.Name != usualNames[m] {
		r.extras().name = k.Name
	}
	return r
}

// call returns the call of a request that has no result yet. A collective's is only a name.
func (r *Request) call() Call {
	k := Call{usualNames[r.mode], r.status.Source, r.status.Tag}
	if r.extra != nil && r.extra.name != "" {
		k.Name = r.extra.name
	}
	return k
}

// describe words a call of the given mode.
func describe(k Call, m Mode) string {
	if m == Collective {
		return k.Name
	}
	return k.String()
}

// Describe words the transfer's call.
func (t *Transfer) Describe() string { return describe(t.Call, t.Mode) }

// failedRequest returns the request of a call that could not start.
func (c *Comm) failedRequest(k *Call, m Mode, cause error) *Request {
	r := new(Request).init(c, k, m)
	r.record(nil, cause)
	c.exitIfFatal(r.extra.err)
	return r
}

// observe shows the observers that r starts op. The caller leaves the result.
func (r *Request) observe(op *Operation) visits {
	all := r.comm.watch.enter(r.comm, op.Call)
	r.extras().observers = all.start(op)
	return all
}

// Comm returns the communicator of r's call.
func (r *Request) Comm() *Comm { return r.comm }

// A slab is requests allocated together, which is several times cheaper than one
// by one. They are also collected together, so only small transfers use one.
type slab struct {
	used     atomic.Int64
	requests [31]Request
}

const slabUpTo = 4 << 10

func (r *Rank) slabRequest() *Request {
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
	if r.comm.cancel != nil && r.mode != Collective {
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
	if err != nil {
		r.extras().err = r.comm.explain(describe(r.call(), r.mode), collectiveError(err))
	}
	r.status = statusAfter(r.mode, r.status.Source, active)
	if x := r.extra; x != nil && x.observers != nil {
		x.observers.finish(r.status, x.err)
		x.observers = nil
	}
	// This comes second, so that a report names where the request started, whichever call found it done.
	if err != nil {
		r.comm.Announce(r.extra.err)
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
	if r.extra == nil && r.mode == Receiving && active.Err() == nil {
		r.status = statusOf(active.Received())
	} else {
		if r.extra != nil && r.extra.unbind != nil {
			r.extra.unbind()
		}
		r.record(active, nil)
	}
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
	for r.active != nil && !r.settleLocked() {
		active, offloaded := r.active, r.extra != nil && r.extra.offloaded
		r.users++
		r.mu.Unlock()
		if r.comm.watch != nil || offloaded {
			r.await(active, offloaded)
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
	if err != nil {
		r.comm.exitIfFatal(err)
	}
	return status, err
}

func (r *Request) await(active *xdev.Request, offloaded bool) {
	if w := r.comm.watch; w != nil {
		defer w.enter(r.comm, Call{Name: "Wait"}).leave()
	}
	if offloaded {
		active.Watch() // the other goroutine may need this CPU
	} else {
		_ = active.Wait(nil) // settleLocked takes the error
	}
}

// Test is Wait, but reports whether the operation is done instead of waiting.
func (r *Request) Test() (status Status, done bool, err error) {
	if !r.Poll() {
		return emptyStatus, false, nil
	}
	status, err = r.Wait()
	return status, true, err
}

// Poll makes some progress, and reports whether r is done.
func (r *Request) Poll() bool {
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

// Cancel asks for a send or receive to end. A collective is ended only by its context.
func (r *Request) Cancel() {
	if r == nil {
		return
	}
	if active := r.hold(); active != nil {
		active.Cancel()
		r.cancelPair()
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
		r.done() // the observers see the end before the program does
		close(done)
	})
	return done
}
