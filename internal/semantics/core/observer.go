package core

import (
	"context"
	"iter"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// This file and span.go are the one place where tools see what a rank does. If none watches its
// calls, each pays one nil check. Observers get copies, so that the arguments of an
// unwatched call stay on its stack.

// An Observer is told of one rank's life, from any of the rank's goroutines.
type Observer interface {
	// Bound sees each context that calls will be bound to.
	Bound(context.Context)
	// Returned follows a body that returned nil. An error fails the rank.
	Returned() error
}

// A CallObserver is told of every call too.
type CallObserver interface {
	Observer
	// Enter begins the time that a goroutine spends in a call. A wait for a request
	// that is done already, a Test and an Iprobe are left out.
	Enter(*Comm, Call) Visit
	// Failed sees each error that a call is about to return.
	Failed(error)
	// Opened sees each new window.
	Opened(Window)
}

// A Visit is an observer's view of one call.
type Visit interface {
	// Start sees an operation that the call begins. Its result runs before the program
	// can learn of the operation's end, perhaps under the lock of its Request, and
	// never if the program does not ask.
	Start(*Operation) (finish func(Status, error))
	Leave()
}

// A Window is what observers can ask of one.
type Window interface {
	// Comm returns the communicator that it uses for itself.
	Comm() *Comm
	Freed() bool
	// OpenEpoch returns why it could not be freed now, or nil.
	OpenEpoch() error
}

// An AccessObserver is a CallObserver that is also told which buffers one-sided operations read.
type AccessObserver interface {
	// Lent sees a call that may read source until the operations on target are completed.
	Lent(w Window, call string, target int, source xdev.Buffer)
	// Completing sees the start of a call that completes those on a target, or on rma.Everyone.
	Completing(w Window, target int)
}

// Attach adds an observer, before the rank runs.
func (r *Rank) Attach(o Observer) {
	r.observers = append(r.observers, o)
	if o, ok := o.(CallObserver); ok {
		r.watch = append(r.watch, o)
	}
}

// Opened shows the rank's observers a new window.
func (r *Rank) Opened(w Window) {
	for _, o := range r.watch {
		o.Opened(w)
	}
}

// An Operation is a transfer or a collective, as observers see it.
type Operation struct {
	Comm *Comm
	// Transfer has only a name and a mode for a collective.
	Transfer
	// Args and Parts are a collective's.
	Args  coll.Args
	Parts coll.Parts
	// Blocking says that it ends inside the call that starts it.
	Blocking bool
	// Init marks the making of a persistent collective, which moves no data. Restart
	// marks its starts, which have no place in the communicator's order.
	Init, Restart bool
}

// Memory yields what the operation may touch until it ends, and whether it writes there.
func (op *Operation) Memory() iter.Seq2[xdev.Buffer, bool] {
	return func(yield func(xdev.Buffer, bool) bool) {
		going := !op.Init
		add := func(b xdev.Buffer, writes bool) { going = going && (b.Len == 0 || yield(b, writes)) }
		side := func(whole xdev.Buffer, blocks coll.Blocks, writes bool) {
			add(whole, writes)
			for b := range blocks.All() {
				add(b.Buffer, writes)
			}
		}
		switch a := &op.Args; {
		case op.Mode != Collective && op.Peer == ProcNull:
		case op.Mode != Collective:
			add(op.Buffer, op.Mode == Receiving)
		case a.InPlace && a.Kind == coll.Scatter:
			side(a.Send, op.Parts.Sends, false)
		default:
			side(a.Recv, op.Parts.Recvs, a.Kind != coll.Bcast || a.Root != op.Comm.coll.Rank)
			if !a.InPlace {
				side(a.Send, op.Parts.Sends, false)
			}
		}
	}
}

// A watch is the observers that see a rank's calls. It is nil if there are none.
type watch []CallObserver

// visits are the observers' views of one call.
type visits []Visit

// finishers are what their Starts returned.
type finishers []func(Status, error)

func (w watch) enter(c *Comm, k Call) visits {
	all := make(visits, len(w))
	for i, o := range w {
		all[i] = o.Enter(c, k)
	}
	return all
}

func (all visits) leave() {
	for _, v := range all {
		v.Leave()
	}
}

func (all visits) start(op *Operation) finishers {
	f := make(finishers, len(all))
	for i, v := range all {
		f[i] = v.Start(op)
	}
	return f
}

func (all visits) startTransfer(c *Comm, t *Transfer, blocking bool) finishers {
	return all.start(&Operation{Comm: c, Transfer: *t, Blocking: blocking})
}

func (f finishers) finish(status Status, err error) {
	for _, finish := range f {
		finish(status, err)
	}
}

func (c *Comm) collectiveOperation(name string, a *coll.Args, parts *coll.Parts) *Operation {
	op := &Operation{Comm: c, Transfer: Transfer{Call: Call{Name: name}, Mode: Collective}, Args: *a}
	if a.Varying {
		op.Parts = *parts
		for _, b := range []*coll.Blocks{&op.Parts.Sends, &op.Parts.Recvs} {
			b.Counts, b.Displs, b.Layouts = slices.Clone(b.Counts), slices.Clone(b.Displs), slices.Clone(b.Layouts)
		}
	}
	return op
}

// around observes run, which is the whole of a blocking collective or of an Init.
func (w watch) around(op *Operation, run func() error) error {
	visits := w.enter(op.Comm, op.Call)
	defer visits.leave()
	f := visits.start(op)
	err := run()
	f.finish(emptyStatus, err)
	return err
}
