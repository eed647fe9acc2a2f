package mpi

import (
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// The causes of errors that only one-sided calls have, for errors.Is.
var (
	// ErrRange: the elements named lie outside the target's window.
	ErrRange = rma.ErrRange
	// ErrSync: an operation is outside its epoch, or epochs are opened or closed out of turn.
	ErrSync = rma.ErrSync
	// ErrFreed: the window was freed.
	ErrFreed = rma.ErrFreed
	// ErrNoMem: some rank could not get the memory.
	ErrNoMem = rma.ErrNoMem
)

// A Win is a window: a slice at each rank of a communicator, which the others
// read and write without that rank's help. Every access lies in an epoch, which
// [Win.Fence], [Win.Start], [Win.Lock] or [Win.LockAll] opens. Its methods are
// safe from any goroutine of its rank. No context ends their waits.
type Win[T any] struct {
	window
	local     []T
	padded    bool      // some bytes of a T are no part of its value
	scratches sync.Pool // of *[3]T
}

// A window is a Win, stripped of its Go type.
type window struct {
	win     core.Win
	typ     datatype.Type
	lengths []int // by rank, in elements
}

// WinCreate makes a window of each rank's memory, whose lengths may differ. It is
// collective. Unless Free returns nil, other ranks may still touch memory.
func WinCreate[T any](c *Comm, memory []T) (*Win[T], error) {
	return newWin[T](c, "WinCreate", rma.Part{Kind: rma.Given, Length: len(memory), Memory: raw.Bytes(memory)})
}

// WinAllocate makes a window of n zeroed elements of direct memory, where n may
// differ between ranks. It is collective, and fails on every rank or on none.
// The processes of a host share that memory, so their operations need no messages.
func WinAllocate[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, "WinAllocate", rma.Part{Kind: rma.Allocated, Length: n})
}

// WinAllocateShared is WinAllocate for ranks that share memory: those of [Comm.SplitShared]
// or, on hybdev with shared memory, those of [Comm.SplitHost]. Their parts lie end to
// end, and [Win.Shared] returns them.
func WinAllocateShared[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, "WinAllocateShared", rma.Part{Kind: rma.Contiguous, Length: n})
}

func newWin[T any](c *Comm, name string, part rma.Part) (_ *Win[T], err error) {
	defer c.core().Begin(core.Span{Name: name, Target: ProcNull})()
	w := new(Win[T])
	if part.Type, err = datatype.TypeOf[T](); err == nil {
		err = c.core().OpenWin(&w.win, part)
	}
	if err != nil {
		return nil, c.fail(name, err)
	}
	w.typ, w.lengths = part.Type, w.win.Ops.Lengths()
	t := reflect.TypeFor[T]()
	w.local, w.padded = w.Shared(c.Rank()), namedBytes(t) < t.Size()
	return w, nil
}

// Local returns the caller's part of the window. If the window came from WinAllocate, do not use
// the slice after Free or the job's end: a later window may be given the same memory.
func (w *Win[T]) Local() []T { return w.local }

// Shared returns a rank's part, for plain loads and stores, or nil if the caller cannot
// address it. It can for every rank of its process and, unless the window is from WinCreate,
// for those that share memory with it. On a window from WinAllocateShared, ProcNull
// gives all the parts as one slice.
func (w *Win[T]) Shared(rank int) []T {
	var memory []byte
	switch {
	case w.win.Freed():
	case rank == ProcNull:
		memory = w.win.Ops.Whole()
	case uint(rank) < uint(len(w.lengths)):
		memory, _ = w.win.Ops.Direct(rank)
	}
	return raw.Slice[T](memory)
}

// Group returns the window's ranks.
func (w *Win[T]) Group() Group { return w.comm().Group() }

// Free ends the window, which must have no open epoch but an unused Fence. It is collective.
func (w *Win[T]) Free() error { return w.synchronize("Win.Free", w.win.Free) }

func (w *window) comm() *Comm { return (*Comm)(w.win.Comm()) }

func (w *window) fail(name string, err error) error {
	if err == nil {
		return nil
	}
	return w.comm().fail(name, err)
}

// failAt is fail for a call with a target. It inlines, for the fast paths.
func (w *window) failAt(name string, target int, err error) error {
	if err == nil {
		return nil
	}
	return w.describe(name, target, err)
}

func (w *window) describe(name string, target int, err error) error {
	return w.fail(name+" at "+core.ConstantName(target), err)
}

// checkTarget reports whether there is anything to do for a target.
func (w *window) checkTarget(target int) (bool, error) {
	if uint(target) < uint(len(w.lengths)) {
		return true, nil
	}
	if target == ProcNull {
		return false, w.win.Usable()
	}
	return false, w.win.Comm().BadRank(target)
}
