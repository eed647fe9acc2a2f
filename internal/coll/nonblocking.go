package coll

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/progress"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// An async is a call that goes on without its rank. Where its schedule would wait
// it is suspended, and the last transfer to finish hands it to the rank's progress
// engine. Completions take no step themselves, since they run under devices' locks.
type async struct {
	call
	engine         *progress.Engine
	sent, received func(*xdev.Request) // made once, as a method value is allocated
	persistent     bool
	counts         []int // the call's copy of the user's

	// unfinished counts down as transfers finish, and up by their number at the
	// wait step. Whoever brings it back to 0 goes on.
	unfinished atomic.Int64
	failure    atomic.Pointer[error] // of the first transfer that failed

	mu      spin.Mutex    // held while taking steps; guards call and the fields below
	request *xdev.Request // what the rank waits on, once the call has been suspended
	unbind  func() bool   // detaches the call from its context
}

// spareCalls are a communicator's non-blocking calls that are over.
type spareCalls struct {
	mu   spin.Mutex // guards list
	list []*async
}

const maxSpareCalls = 64

func (c *Comm) newAsync() *async {
	c.spare.mu.Lock()
	defer c.spare.mu.Unlock()
	if n := len(c.spare.list) - 1; n >= 0 {
		a := c.spare.list[n]
		c.spare.list = c.spare.list[:n]
		return a
	}
	a := &async{engine: c.Endpoint.Progress()}
	a.async = a
	a.sent = func(r *xdev.Request) { a.finished(r.Err()) }
	a.received = func(r *xdev.Request) { a.finished(checkReceived(r)) }
	return a
}

// Start begins a collective, which ctx may cancel unless it is nil. It returns no
// request if the call has ended already, with the error returned.
func (c *Comm) Start(ctx context.Context, args *Args, parts *Parts) (*xdev.Request, error) {
	a, err := c.prepareAsync(args, parts)
	if err != nil {
		return nil, err
	}
	return a.start(ctx)
}

// A Persistent is a collective that can be started again and again. It took its
// place in the communicator's order when it was made, so ranks may start several
// in different orders.
type Persistent async

// Init returns a persistent collective. It sends nothing.
func (c *Comm) Init(args *Args, parts *Parts) (*Persistent, error) {
	a, err := c.prepareAsync(args, parts)
	if err != nil {
		return nil, err
	}
	a.persistent = true
	return (*Persistent)(a), nil
}

// Start is Comm.Start for p, whose last start must be done.
func (p *Persistent) Start(ctx context.Context) (*xdev.Request, error) { return (*async)(p).start(ctx) }

func (c *Comm) prepareAsync(args *Args, parts *Parts) (*async, error) {
	if !c.busy.TryLock() {
		return nil, ErrBusy
	}
	a := c.newAsync()
	a.prepare(c, args, parts)
	c.busy.Unlock()
	if a.Varying {
		a.counts = a.parts.Recvs.keepCounts(a.parts.Sends.keepCounts(a.counts[:0]))
	}
	return a, nil
}

func (a *async) start(ctx context.Context) (r *xdev.Request, err error) {
	a.mu.Lock()
	if a.rewind(); ctx != nil && ctx.Err() != nil {
		a.fail(xdev.ErrRevoked)
	}
	offloaded := a.Op.User != nil // the caller may hold a lock that the operation takes
	if a.err != nil || !offloaded && a.advance() {
		return nil, a.endAndUnlock()
	}
	c := a.comm
	r = c.Endpoint.NewRequest()
	if r.Handle, r.Peer = a, xdev.AnySource; len(c.leaders) == 1 {
		r.Peer = c.Endpoint.Rank()
	}
	if ctx != nil && ctx.Done() != nil {
		a.unbind = context.AfterFunc(ctx, c.Revoke)
	}
	a.request = r
	a.engine.Begin()
	if a.mu.Unlock(); offloaded {
		a.engine.Offload(a)
	}
	return r, nil
}

// transfersDone reports whether the transfers have all finished already. If not, Run follows when they have.
func (k *call) transfersDone() bool {
	if n := len(k.sends) + len(k.recvs); n > 0 && k.async.unfinished.Add(int64(n)) != 0 {
		return false
	}
	k.async.collect()
	return true
}

// finished counts a transfer.
func (a *async) finished(err error) {
	if err != nil {
		if failure := err; a.failure.CompareAndSwap(nil, &failure) {
			// The others may never finish otherwise.
			a.engine.Offload((*revocation)(a.comm))
		}
	}
	switch {
	case a.unfinished.Add(-1) != 0:
	case a.Op.User != nil:
		a.engine.Offload(a)
	default:
		a.engine.Ready(a)
	}
}

// A revocation is the progress.Task that revokes a communicator.
type revocation Comm

func (c *revocation) Run() { (*Comm)(c).Revoke() }

func (a *async) collect() {
	if err := a.failure.Load(); err != nil {
		a.failure.Store(nil)
		a.fail(*err)
	}
	a.releaseTransfers()
}

// Run implements progress.Task.
func (a *async) Run() {
	a.mu.Lock()
	if a.collect(); a.advance() {
		_ = a.endAndUnlock() // the request has the error
	} else {
		a.mu.Unlock()
	}
}

// endAndUnlock returns the result of a call that has taken its last step, and gives it to the request if there is one.
func (a *async) endAndUnlock() error {
	if a.unbind != nil && !a.unbind() {
		a.fail(xdev.ErrRevoked)
	}
	c, r, engine, err, persistent := a.comm, a.request, a.engine, a.err, a.persistent
	a.request, a.unbind = nil, nil
	if a.freeScratch(); !persistent {
		a.forget()
	}
	a.mu.Unlock()
	if !persistent {
		c.spare.mu.Lock()
		if len(c.spare.list) < maxSpareCalls {
			c.spare.list = append(c.spare.list, a)
		}
		c.spare.mu.Unlock()
	}
	if r != nil {
		engine.End()
		r.Finish(err)
	}
	return err
}

// Goal implements wait.Subject: it names a transfer that the call waits for.
func (a *async) Goal() wait.Goal {
	if !a.mu.TryLock() {
		return wait.Goal{}
	}
	defer a.mu.Unlock()
	for kind, list := range [...][]*xdev.Request{wait.Receiving: a.recvs, wait.Sending: a.sends} {
		if i := slices.IndexFunc(list, func(r *xdev.Request) bool { return !r.Done() }); i >= 0 {
			r := list[i]
			return wait.Goal{Kind: wait.GoalKind(kind), Context: r.Context, Peer: r.Peer, Source: int(r.Source), Tag: r.Tag}
		}
	}
	return wait.Goal{}
}
