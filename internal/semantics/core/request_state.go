package core

import (
	"context"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A requestState is what a Request knows of its operation. It is one of three things.
//
//   - A shared one is only a result, which many requests have and none changes.
//   - A pooled one is part of a record (record.go). The Endpoint's lock guards it, and Wait takes it back.
//   - Any other is pinned: it is its Request's for good, and has a lock of its own.
type requestState struct {
	shared     bool
	asReported *requestState  // of a shared one that no Wait or Test has returned: the same result, marked as reported
	endpoint   *xdev.Endpoint // set only in a pooled one
	next       *requestState  // among the spare ones
	comm       *Comm
	name       string // of the call
	own        Request

	mu        spin.Mutex    // guards the fields below
	active    *xdev.Request // nil once the result has been taken from it
	extra     *requestExtra
	status    Status // the result; before there is one, the call's peer and tag
	users     int32  // goroutines that use active without the lock
	mode      Mode
	reported  bool // some Wait or Test has returned its completion
	offloaded bool // its steps run on another goroutine
}

// requestExtra holds what few requests need.
type requestExtra struct {
	err        error
	persistent *persistent
	pair       *pair               // of an Isendrecv
	done       chan struct{}       // for Done
	unbind     func() bool         // detaches the request from its context
	onEnd      func(Status, error) // runs once, before the program can see the result
}

// request returns a Request that keeps r for good.
func (r *requestState) request() *Request {
	r.own.state.Store(r)
	return &r.own
}

// init names the call that r stands for.
func (r *requestState) init(c *Comm, k *Call, m Mode) *requestState {
	r.comm, r.name, r.mode, r.status.Source, r.status.Tag = c, k.Name, m, k.Peer, k.Tag
	return r
}

// call returns the call of a request that has no result yet. A collective's is only a name.
func (r *requestState) call() Call { return Call{r.name, r.status.Source, r.status.Tag} }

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
	r := new(requestState).init(c, k, m)
	r.setResult(nil, cause)
	if cause != nil {
		c.exitIfFatal(r.extra.err)
	}
	return r.request()
}

func (r *requestState) extras() *requestExtra {
	if r.extra == nil {
		r.extra = new(requestExtra)
	}
	return r.extra
}

// track makes r follow an operation. If that is nil, it ended with err.
// The caller holds the lock, or the only reference.
func (r *requestState) track(active *xdev.Request, err error) {
	if active == nil {
		r.setResult(nil, err)
		return
	}
	r.active = active
	if r.comm.cancel != nil && r.mode != Collective {
		r.bind(r.comm.ctx)
	}
}

// bind has ctx cancel r, but not before unbind is set: the caller may hold no lock.
func (r *requestState) bind(ctx context.Context) {
	bound := make(chan struct{})
	r.extras().unbind = context.AfterFunc(ctx, func() {
		<-bound
		r.cancel()
	})
	close(bound)
}

// setResult takes the result from an operation that is done or, if there is none, from err.
func (r *requestState) setResult(active *xdev.Request, err error) {
	if active != nil {
		err = active.Err()
	}
	if err != nil {
		r.extras().err = r.comm.explain(describe(r.call(), r.mode), collectiveError(err))
	}
	r.status = statusAfter(r.mode, r.status.Source, active)
	if x := r.extra; x != nil && x.onEnd != nil {
		x.onEnd(r.status, x.err)
		x.onEnd = nil
	}
	// This comes second, so that a report names where the request started, whichever call found it done.
	if err != nil {
		r.comm.Announce(r.extra.err)
	}
}

// settleLocked reports whether r is done, and if so makes sure that it has its result.
func (r *requestState) settleLocked() bool {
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
		r.setResult(active, nil)
	}
	if r.users == 0 { // otherwise they still look at it, and it is left to the collector
		active.Release()
	}
	r.active, r.users = nil, 0
	return true
}

// hold returns the operation if it is still in progress. The caller may use it until it calls drop.
func (r *requestState) hold() *xdev.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holdLocked()
}

func (r *requestState) holdLocked() *xdev.Request {
	if r.settleLocked() {
		return nil
	}
	r.users++
	return r.active
}

func (r *requestState) drop(active *xdev.Request) {
	mu := &r.mu
	if r.endpoint != nil {
		mu = r.endpoint.Mutex()
	}
	mu.Lock()
	r.dropLocked(active)
	mu.Unlock()
}

func (r *requestState) dropLocked(active *xdev.Request) {
	if r.active == active {
		r.users--
	}
}

func (r *requestState) wait() (Status, error) {
	r.mu.Lock()
	// It goes round again only if another goroutine has restarted a persistent request.
	for r.active != nil && !r.settleLocked() {
		active, offloaded := r.active, r.offloaded
		r.users++
		r.mu.Unlock()
		r.await(active, offloaded)
		r.mu.Lock()
		r.dropLocked(active)
	}
	r.reported = true
	status, err := r.status, error(nil)
	if r.extra != nil {
		err = r.extra.err
	}
	if r.mu.Unlock(); err != nil {
		r.comm.exitIfFatal(err)
	}
	return status, err
}

func (r *requestState) await(active *xdev.Request, offloaded bool) {
	if r.comm.observed {
		defer r.comm.enter(Call{Name: "Wait"})()
	}
	if offloaded {
		active.WaitParked() // the other goroutine may need this CPU
	} else {
		_ = active.Wait(nil) // settleLocked takes the error
	}
}

func (r *requestState) done() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settleLocked()
}

func (r *requestState) cancel() {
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

func (r *requestState) doneChannel() <-chan struct{} {
	if active := r.hold(); active != nil {
		if r.comm.owner.doneWaiters.Load() == 0 { // or else a select on many requests would linger for each
			active.Linger()
		}
		r.drop(active)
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
	doneWaiters := &r.comm.owner.doneWaiters
	doneWaiters.Add(1)
	wait.Go(func() {
		active.WaitParked()
		doneWaiters.Add(-1)
		r.drop(active)
		r.done() // the observers see the end before the program does
		close(done)
	})
	return done
}
