package coll

import (
	"context"
	"slices"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// An Async is a call that goes on without its rank. Where its schedule would wait it is
// suspended, and the last transfer to finish queues it as a task of the rank's Endpoint.
// Completions take no step themselves, since they may run under devices' locks.
type Async struct {
	call       // whoever takes its steps has it to itself
	persistent bool
	lacksArgs  bool          // it was recalled and has taken only quick steps, so restoreArgs has not run
	taken      int           // the number of those steps
	counts     []int         // the call's copy of the user's
	request    *xdev.Request // what the rank waits on, once the call has been suspended
	unbind     func() bool   // detaches the call from its context

	// The Endpoint's lock guards these.
	next      *Async // among the spare ones
	suspended bool
	finished  int   // of the call's sends and recvs
	failure   error // of the first of them that failed
}

const maxSpareCalls = 64

func (c *Comm) newAsync() *Async {
	c.Endpoint.Lock()
	defer c.Endpoint.Unlock()
	a := c.spare
	if a == nil {
		a = new(Async)
		a.async, a.work = a, a
		a.init(c, false)
		return a
	}
	c.spare, c.spares, a.locked = a.next, c.spares-1, false
	return a
}

func (c *Comm) keepLocked(a *Async) {
	if c.spares < maxSpareCalls {
		a.next, c.spare, c.spares = c.spare, a, c.spares+1
	}
}

// Prepare gives a call its place in the communicator's order. The caller goes on to start it, once.
func (c *Comm) Prepare(args *Args, blockArgs *BlockArgs) (*Async, error) {
	if !c.occupy() {
		return nil, ErrBusy
	}
	a := c.newAsync()
	a.prepare(args, blockArgs)
	c.vacate()
	if a.Varying {
		a.counts = a.blockArgs.Recvs.keepCounts(a.blockArgs.Sends.keepCounts(a.counts[:0]))
	}
	return a, nil
}

// Init is Prepare for a collective that can be started again and again, each time its last start is
// done. It keeps its place in the communicator's order, so ranks may start several in different orders.
func (c *Comm) Init(args *Args, blockArgs *BlockArgs) (*Async, error) {
	a, err := c.Prepare(args, blockArgs)
	if err == nil {
		a.persistent = true
		a.fixPersistent()
	}
	return a, err
}

// Start is Prepare and Async.Start.
func (c *Comm) Start(ctx context.Context, args *Args, blockArgs *BlockArgs) (*xdev.Request, error) {
	a, err := c.Prepare(args, blockArgs)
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
	if a.locked, a.manner, a.err = true, xdev.Filling, c.Endpoint.CheckLocked(c.Context); ctx != nil && ctx.Err() != nil {
		a.fail(xdev.ErrRevoked)
	}
	deferred := false
	if a.stopsAtUserOp = a.Op.User != nil; a.err == nil {
		taken := a.takeQuick(0)
		a.steps, deferred = a.steps[taken:], a.retriesLater(taken)
	}
	if a.err != nil || !deferred && a.advance() {
		return false, a.end()
	}
	if ctx != nil && ctx.Done() != nil {
		a.unbind = context.AfterFunc(ctx, c.Revoke)
	}
	if a.standFor(r); !a.suspended {
		c.Endpoint.ReadyLocked(a)
	}
	return true, nil
}

// retriesLater reports whether a call that takeQuick has left at a step is to try that again later. A message
// that has not come yet probably has when the rank waits, and then needs no request.
func (a *Async) retriesLater(step int) bool {
	return step < len(a.schedule.steps) && a.schedule.steps[step].quick == quickRecv && a.comm.team.spins
}

// standFor makes r the request that ends when the call does.
func (a *Async) standFor(r *xdev.Request) {
	r.Work, a.request = a, r
	if r.Peer = xdev.AnySource; len(a.comm.leaders) == 1 {
		r.Peer = a.endpoint.Rank()
	}
	a.endpoint.BeginLocked()
}

// Continue has r stand for a call that RepeatLocked has returned.
func (a *Async) Continue(r *xdev.Request) {
	if a.standFor(r); a.retriesLater(a.taken) {
		a.endpoint.ReadyLocked(a)
	} else {
		a.resume(false)
	}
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
	a.suspended = false
	e.ReadyLocked(a)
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
func (a *Async) RunLocked(awaited xdev.Work) {
	a.manner = xdev.Filling
	other, _ := awaited.(*Async)
	if other == a {
		a.manner |= xdev.Patient
	}
	if a.lacksArgs {
		if a.taken = a.takeQuick(a.taken); a.taken == len(a.schedule.steps) {
			a.lacksArgs = false
			a.forgetSlices()
			a.conclude(nil)
			return
		}
	}
	a.resume(other == a)
}

// An offloaded call is the xdev.Task that runs a user's operation on the rank's helper goroutine.
type offloaded Async

func (a *offloaded) RunLocked(xdev.Work) { (*Async)(a).resume(true) }

// resume takes steps until the call is suspended or over. A user's operation may take a lock or end its
// goroutine, so it must not run inside another call. Unless this goroutine is the call's own, it is offloaded.
func (a *Async) resume(own bool) {
	if a.locked = true; a.lacksArgs {
		a.restoreArgs()
		a.lacksArgs, a.steps = false, a.steps[a.taken:]
	} else if a.finished > 0 {
		a.collect()
	}
	if a.stopsAtUserOp = a.Op.User != nil && !own; a.advance() {
		_ = a.end() // the request has the error
	} else if !a.suspended {
		a.endpoint.OffloadLocked((*offloaded)(a))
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
	if a.freeScratch(); !a.persistent {
		a.forget()
	}
	err := a.err
	a.conclude(err)
	return err
}

func (a *Async) conclude(err error) {
	c, r := a.comm, a.request
	if a.request = nil; !a.persistent {
		c.keepLocked(a)
	}
	if r != nil {
		c.Endpoint.EndLocked()
		r.FinishLocked(err)
	}
}

// Goal implements xdev.Work: it names a transfer that the call waits for.
func (a *Async) Goal() wait.Goal {
	a.comm.Endpoint.Lock()
	defer a.comm.Endpoint.Unlock()
	if !a.suspended {
		return wait.Goal{}
	}
	transfers := slices.Concat(a.sends, a.recvs)
	if i := slices.IndexFunc(transfers, isPending); i >= 0 {
		return transfers[i].Goal()
	}
	return wait.Goal{}
}
