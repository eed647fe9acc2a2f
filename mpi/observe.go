package mpi

import (
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/internal/tools/trace"
	"github.com/mpjgo/mpj/xdev"
)

// This file is the one place where tools see what a rank does. Without a tool,
// a call pays one nil check. With one, it takes a twin path here, which works on
// copies so that the caller's values stay on its stack.

// An observer is told of one rank's calls, from any of its goroutines. It gets
// the same event at both ends of each pair, and may keep notes in it.
type observer interface {
	// enter and leave bracket the time that a goroutine spends in a call. A wait
	// for a request that is done already, a Test and an Iprobe are left out.
	enter(*event)
	leave(*event)
	// start and finish bracket a transfer or a collective. start runs inside the
	// call that begins it. finish runs before the program can learn of its end,
	// perhaps under the lock of its Request, and never if the program does not ask.
	start(*event)
	finish(*event)
	// failed sees each error that a call is about to return.
	failed(error)
	// returned follows a body that returned nil. An error fails the rank.
	returned() error
}

// An event is a call, or an operation that a call starts.
type event struct {
	comm *comm
	// transfer has only a name for a wait or a collective, and only a call for a probe.
	transfer
	args     *coll.Args      // of a collective
	blocking bool            // the operation ends inside the call that starts it
	cancel   <-chan struct{} // of a collective
	checked  *checked

	status Status // how an operation ended
	err    error

	span *trace.Span // of the call, and so of the operations that it starts
}

// A watch is the observers of one rank. It is nil if there are none.
type watch struct{ observers []observer }

// newWatch returns the watch that the job's settings ask for.
func newWatch(r *rank) *watch {
	var observers []observer
	if r.Check {
		r.checker = newChecker(r)
		observers = append(observers, r.checker)
	}
	if r.Trace != nil {
		observers = append(observers, tracer{r.Trace})
	}
	if observers == nil {
		return nil
	}
	return &watch{observers}
}

func (w *watch) enter(c *Comm, k call) *event {
	e := &event{comm: c.comm, transfer: transfer{call: k}}
	for _, o := range w.observers {
		o.enter(e)
	}
	return e
}

func (w *watch) leave(e *event) {
	for _, o := range w.observers {
		o.leave(e)
	}
}

func (w *watch) start(e *event) *event {
	for _, o := range w.observers {
		o.start(e)
	}
	return e
}

func (w *watch) startTransfer(in *event, t *transfer, blocking bool) *event {
	return w.start(&event{comm: in.comm, span: in.span, transfer: *t, blocking: blocking})
}

func (w *watch) startCollective(c *Comm, in *event, a coll.Args, blocking bool) *event {
	return w.start(&event{comm: c.comm, span: in.span, transfer: transfer{call: in.call, mode: collective}, args: &a, blocking: blocking, cancel: c.cancel})
}

func (w *watch) finish(e *event, status Status, err error) {
	e.status, e.err = status, err
	for _, o := range w.observers {
		o.finish(e)
	}
}

func (w *watch) failed(err error) {
	for _, o := range w.observers {
		o.failed(err)
	}
}

func (w *watch) returned() error {
	for _, o := range w.observers {
		if err := o.returned(); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) block(c *Comm, t *transfer) (Status, error) {
	entered := w.enter(c, t.call)
	defer w.leave(entered)
	e := w.startTransfer(entered, t, true)
	r, err := c.begin(&e.transfer, false)
	if r != nil {
		err = r.Wait(c.cancel)
	}
	status, err := c.conclude(t, r, err)
	w.finish(e, status, err)
	return status, err
}

func (w *watch) exchange(c *Comm, out, in *transfer) (status Status, sendErr, recvErr error) {
	entered := w.enter(c, out.call)
	defer w.leave(entered)
	receive, send := w.startTransfer(entered, in, true), w.startTransfer(entered, out, true)
	status, sendErr, recvErr = c.exchange(&send.transfer, &receive.transfer)
	w.finish(send, emptyStatus, sendErr)
	w.finish(receive, status, recvErr)
	return status, sendErr, recvErr
}

// initiate makes req follow t, which begin starts. The caller holds req's lock, or the only reference.
func (w *watch) initiate(req *Request, t *transfer, begin func(*transfer, bool) (*xdev.Request, error)) *Request {
	entered := w.enter(req.comm, t.call)
	defer w.leave(entered)
	e := w.startTransfer(entered, t, false)
	req.extras().event = e
	req.track(begin(&e.transfer, true))
	return req
}

func (w *watch) wait(r *Request, active *xdev.Request) {
	defer w.leave(w.enter(r.comm, call{name: "Wait"}))
	_ = active.Wait(nil) // settleLocked takes the error
}

// collective observes run, which is a whole blocking collective.
func (w *watch) collective(c *Comm, name string, a *coll.Args, run func() error) error {
	entered := w.enter(c, call{name: name})
	defer w.leave(entered)
	e := w.startCollective(c, entered, *a, true)
	err := run()
	w.finish(e, emptyStatus, err)
	return err
}

func (w *watch) initiateCollective(req *Request, a *coll.Args) {
	c := req.comm
	entered := w.enter(c, req.call())
	defer w.leave(entered)
	req.extras().event = w.startCollective(c, entered, *a, false)
	req.track(c.coll.Start(c.cancel, a))
}
