package coll

import (
	"context"
	"slices"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// An Async is a call that goes on without its rank. Where its schedule would wait it is
// suspended, and the last transfer to finish queues it as a task of the rank's Endpoint.
// Completions take no step themselves, since they may run under devices' locks.
type Async struct {
	call       // whoever takes its steps has it to itself
	persistent bool
	counts     []int         // the call's copy of the user's
	request    *xdev.Request // what the rank waits on, once the call has been suspended
	unbind     func() bool   // detaches the call from its context

	// The Endpoint's lock guards these.
	suspended bool
	finished  int   // of the call's sends and recvs
	failure   error // of the first of them that failed
}

// spareCalls are a communicator's non-blocking calls that are over.
type spareCalls struct {
	mu   spin.Mutex // guards list
	list []*Async
}

const maxSpareCalls = 64

func (c *Comm) newAsync() (a *Async) {
	c.spare.mu.Lock()
	if n := len(c.spare.list) - 1; n >= 0 {
		a, c.spare.list = c.spare.list[n], c.spare.list[:n]
	}
	if c.spare.mu.Unlock(); a == nil {
		a = new(Async)
		a.async, a.work = a, a
	}
	return a
}

// Prepare gives a call its place in the communicator's order. The caller goes on to start it, once.
func (c *Comm) Prepare(args *Args, parts *Parts) (*Async, error) {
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

// Init is Prepare for a collective that can be started again and again, each time its last start is
// done. It keeps its place in the communicator's order, so ranks may start several in different orders.
func (c *Comm) Init(args *Args, parts *Parts) (*Async, error) {
	a, err := c.Prepare(args, parts)
	if err == nil {
		a.persistent = true
	}
	return a, err
}

// Start is Prepare and Async.Start.
func (c *Comm) Start(ctx context.Context, args *Args, parts *Parts) (*xdev.Request, error) {
	a, err := c.Prepare(args, parts)
	if err != nil {
		return nil, err
	}
	return a.Start(ctx)
}

// Start begins the call, which ctx may cancel unless it is nil. It returns no
// request if the call has ended already, with the error returned.
func (a *Async) Start(ctx context.Context) (*xdev.Request, error) {
	e := a.comm.Endpoint
	e.Lock()
	r := e.NewRequestLocked()
	pending, err := a.StartLocked(ctx, r)
	if !pending {
		r.ReleaseLocked()
		r = nil
	}
	e.Unlock()
	return r, err
}

// StartLocked is Start with the caller's own request, which it uses only if the call is pending.
func (a *Async) StartLocked(ctx context.Context, r *xdev.Request) (pending bool, err error) {
	c := a.comm
	a.toFirstStep()
	if a.locked, a.err = true, c.Endpoint.CheckLocked(c.Context); ctx != nil && ctx.Err() != nil {
		a.fail(xdev.ErrRevoked)
	}
	offloaded := a.Op.User != nil // the caller may hold a lock that the operation takes
	if a.err != nil || !offloaded && a.advance() {
		return false, a.end()
	}
	if r.Work, r.Peer = a, xdev.AnySource; len(c.leaders) == 1 {
		r.Peer = c.Endpoint.Rank()
	}
	if ctx != nil && ctx.Done() != nil {
		a.unbind = context.AfterFunc(ctx, c.Revoke)
	}
	a.request = r
	if c.Endpoint.BeginLocked(); offloaded {
		c.Endpoint.OffloadLocked(a)
	}
	return true, nil
}

// Awaited implements xdev.Work.
func (a *Async) Awaited() *xdev.Request {
	if !a.suspended {
		return nil
	}
	if i := slices.IndexFunc(a.recvs, isPending); i >= 0 {
		return a.recvs[i]
	}
	return nil
}

func isPending(r *xdev.Request) bool { return !r.Done() }

// transfersDone reports whether the transfers have all finished already. If not, RunLocked follows when they have.
func (a *Async) transfersDone() bool {
	a.lock()
	if a.suspended = a.finished < len(a.sends)+len(a.recvs); a.suspended {
		return false
	}
	a.collect()
	return true
}

// FinishedLocked implements xdev.Work.
func (a *Async) FinishedLocked(r *xdev.Request) {
	e, err := r.Endpoint(), r.Err()
	if r.IsReceive() {
		err = checkReceived(r)
	}
	if err != nil && a.failure == nil {
		a.failure = err
		e.OffloadLocked((*revocation)(a.comm)) // the others may never finish otherwise
	}
	if a.finished++; !a.suspended || a.finished < len(a.sends)+len(a.recvs) {
		return
	}
	if a.suspended = false; a.Op.User != nil {
		e.OffloadLocked(a)
	} else {
		e.ReadyLocked(a)
	}
}

// A revocation is the xdev.Task that revokes a communicator.
type revocation Comm

func (c *revocation) RunLocked(xdev.Work) {
	c.Endpoint.Unlock()
	(*Comm)(c).Revoke()
	c.Endpoint.Lock()
}

func (a *Async) collect() {
	err := a.failure
	if a.finished = 0; err != nil {
		a.failure = nil
		a.fail(err)
	}
	a.releaseTransfers()
}

// RunLocked implements xdev.Task.
func (a *Async) RunLocked(xdev.Work) {
	a.locked = true
	if a.collect(); a.advance() {
		_ = a.end() // the request has the error
	}
}

// end returns the result of a call that has taken its last step, and gives it to the request if there
// is one. It returns with the Endpoint's lock held, and the call may be another's by then.
func (a *Async) end() error {
	if a.unbind != nil {
		if !a.unbind() {
			a.fail(xdev.ErrRevoked)
		}
		a.unbind = nil
	}
	a.lock()
	c, r, err := a.comm, a.request, a.err
	a.request = nil
	if a.freeScratch(); !a.persistent {
		a.forget()
		c.spare.mu.Lock()
		if len(c.spare.list) < maxSpareCalls {
			c.spare.list = append(c.spare.list, a)
		}
		c.spare.mu.Unlock()
	}
	if r != nil {
		c.Endpoint.EndLocked()
		r.FinishLocked(err)
	}
	return err
}

// Goal implements xdev.Work: it names a transfer that the call waits for.
func (a *Async) Goal() wait.Goal {
	a.comm.Endpoint.Lock()
	defer a.comm.Endpoint.Unlock()
	if !a.suspended {
		return wait.Goal{}
	}
	for _, list := range [...][]*xdev.Request{a.sends, a.recvs} {
		if i := slices.IndexFunc(list, isPending); i >= 0 {
			return list[i].Goal()
		}
	}
	return wait.Goal{}
}
