package core

import (
	"context"
	"errors"
	"slices"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// An Observer is the one hook through which a tool sees what a rank does. The tool sets the functions
// that it needs, and the rank's goroutines call them, perhaps several at once.
type Observer struct {
	// Bound sees each context that calls will be bound to.
	Bound func(context.Context)
	// Returned follows a body that returned nil. An error fails the rank.
	Returned func() error

	// The rest are called only if some observer of the rank has an Enter. That takes all
	// the rank's calls off their fast paths; the two functions above cost a call nothing.

	// Enter sees a goroutine enter a call that may take time, with the operations that the call starts.
	// A wait or a probe starts none. A wait for a request that is done already, a Test and an Iprobe
	// are left out. leave, which may be nil, is called when the call returns.
	Enter func(c *Comm, k Call, starts []*Operation) (leave func())
	// Begin is Enter for a Span. Enter still sees the messages and collectives inside one.
	Begin func(*Comm, Span) (end func())
	// Failed sees each error that a call is about to return.
	Failed func(error)
	// Opened sees each new window.
	Opened func(*Win)
	// Lent sees a one-sided call that may read source until the operations on target are completed.
	Lent func(w *Win, call string, target int, source xdev.Buffer)
	// Completing sees the start of a call that completes those on a target, or on rma.Everyone.
	Completing func(w *Win, target int)
}

// A Span is time that is no transfer or collective: a one-sided call, a call on a file, or a
// region that the program has named.
type Span struct {
	Name   string
	Region bool
	// Target is the rank of the communicator that a one-sided call addresses. It is negative if there is none.
	Target int
	// Out and In are the bytes that go to the target or the file, and that come from there.
	Out, In int
}

// Attach adds an observer, before the rank runs. It sees each event before those attached
// earlier, so a call's time, as it measures that, includes their work.
func (r *Rank) Attach(o Observer) {
	r.observers = slices.Insert(r.observers, 0, o)
	r.observed = r.observed || o.Enter != nil
}

// Observed reports whether an observer sees the calls on c, which may be nil.
func (c *Comm) Observed() bool { return c.exists() && c.observed }

// nest calls enter for each observer of c's calls, and returns what calls the results in the opposite order.
func (c *Comm) nest(enter func(*Observer) func()) (leave func()) {
	leave = func() {}
	for i := 0; c.Observed() && i < len(c.owner.observers); i++ {
		if outer, inner := leave, enter(&c.owner.observers[i]); inner != nil {
			leave = func() {
				inner()
				outer()
			}
		}
	}
	return leave
}

// enter shows the observers a call, until its result is called. A call that must be fast looks at c.observed first.
func (c *Comm) enter(k Call, starts ...*Operation) (leave func()) {
	return c.nest(func(o *Observer) func() {
		if o.Enter == nil {
			return nil
		}
		return o.Enter(c, k, starts)
	})
}

// Begin shows the observers a span, until its result is called. A call that must be fast asks Observed first.
func (c *Comm) Begin(s Span) (end func()) {
	return c.nest(func(o *Observer) func() {
		if o.Begin == nil {
			return nil
		}
		return o.Begin(c, s)
	})
}

// observeCollective calls run, which is the whole of a blocking collective, and shows it to any observers.
func (c *Comm) observeCollective(name string, a *coll.Args, blockArgs *coll.BlockArgs, run func() error) error {
	if !c.observed {
		return run()
	}
	op := c.collectiveOperation(name, a, blockArgs)
	op.Blocking = true
	return op.around(run)
}

// around shows the observers a call that starts op, runs, and ends op.
func (op *Operation) around(run func() error) error {
	defer op.Comm.enter(op.Call, op)()
	err := run()
	op.end(emptyStatus, err)
	return err
}

// observe shows the observers a call that starts op, for r to end.
func (r *requestState) observe(op *Operation) (leave func()) {
	r.extras().onEnd = op.end
	return r.comm.enter(op.Call, op)
}

// Announce shows the rank's observers an error that a call is about to return. c may be nil.
func (c *Comm) Announce(err error) {
	var r *Rank
	if c.Observed() {
		r = c.owner
	} else if !c.exists() && errors.Is(err, errNilComm) {
		r, _ = caller.Find().(*Rank)
	}
	for i := 0; r != nil && r.observed && i < len(r.observers); i++ {
		if failed := r.observers[i].Failed; failed != nil {
			failed(err)
		}
	}
}

// observeWin shows the observers w, which has just been made from c.
func (c *Comm) observeWin(w *Win) {
	if !c.observed {
		return
	}
	w.parent = c
	w.Completing = func(target int) {
		for _, o := range c.owner.observers {
			if o.Completing != nil {
				o.Completing(w, target)
			}
		}
	}
	for _, o := range c.owner.observers {
		if o.Opened != nil {
			o.Opened(w)
		}
	}
}

// Observed reports whether an observer sees the calls on w.
func (w *Win) Observed() bool { return w.parent != nil }

// Begin is [Comm.Begin] for a call on w, on the communicator that w was made from.
func (w *Win) Begin(call string, target, out, in int) (end func()) {
	return w.parent.Begin(Span{Name: call, Target: target, Out: out, In: in})
}

// Lend shows the observers that the named call may read source until the operations on target are completed.
func (w *Win) Lend(call string, target int, source xdev.Buffer) {
	for i := 0; w.Observed() && i < len(w.parent.owner.observers); i++ {
		if lent := w.parent.owner.observers[i].Lent; lent != nil {
			lent(w, call, target, source)
		}
	}
}
