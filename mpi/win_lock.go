package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// A LockType says whom the holder of a window's lock keeps out.
type LockType uint8

const (
	// LockExclusive keeps out every other rank.
	LockExclusive = LockType(rma.Exclusive)
	// LockShared keeps out only those that ask for LockExclusive.
	LockShared = LockType(rma.Shared)
)

// Lock opens an epoch for access to one target, in which that rank takes no
// part. It returns once it has the lock. Ranks get it in the order they asked.
func (w *Win[T]) Lock(kind LockType, target int) error {
	if w.win.Observed() {
		defer w.win.Begin("Win.Lock", target, 0, 0)()
	}
	ok, err := w.checkTarget(target)
	if kind > LockShared {
		err = fmt.Errorf("%w: lock type %d; use LockExclusive or LockShared", ErrArg, kind)
	} else if ok {
		err = w.win.Lock(target, rma.LockMode(kind))
	}
	return w.failAt("Win.Lock", target, err)
}

// Unlock completes the operations on a target, and closes the epoch of Lock.
func (w *Win[T]) Unlock(target int) error {
	if w.win.Observed() {
		defer w.win.Begin("Win.Unlock", target, 0, 0)()
	}
	ok, err := w.checkTarget(target)
	if ok {
		err = w.win.Unlock(target)
	}
	return w.failAt("Win.Unlock", target, err)
}

// LockAll takes LockShared at every rank. It is not collective.
func (w *Win[T]) LockAll() error { return w.synchronize("Win.LockAll", w.win.LockAll) }

// UnlockAll completes all operations, and closes the epoch of LockAll.
func (w *Win[T]) UnlockAll() error { return w.synchronize("Win.UnlockAll", w.win.UnlockAll) }

// Flush completes the caller's operations on a locked target, there and here.
func (w *Win[T]) Flush(target int) error { return w.flush("Win.Flush", target, true) }

// FlushLocal is Flush, but only until the caller has its buffers back.
func (w *Win[T]) FlushLocal(target int) error { return w.flush("Win.FlushLocal", target, false) }

func (w *window) flush(name string, target int, confirm bool) error {
	if w.win.Observed() {
		defer w.win.Begin(name, target, 0, 0)()
	}
	ok, err := w.checkTarget(target)
	if ok {
		err = w.win.Flush(target, confirm)
	}
	return w.failAt(name, target, err)
}

// FlushAll is Flush of every target.
func (w *Win[T]) FlushAll() error {
	return w.synchronize("Win.FlushAll", func() error { return w.win.Flush(rma.Everyone, true) })
}

// FlushLocalAll is FlushLocal of every target.
func (w *Win[T]) FlushLocalAll() error {
	return w.synchronize("Win.FlushLocalAll", func() error { return w.win.Flush(rma.Everyone, false) })
}

// Sync orders the caller's plain loads and stores of the window with those that
// follow, and makes progress. A loop that watches Local calls it each time round.
func (w *Win[T]) Sync() error { return w.fail("Win.Sync", w.win.Sync()) }
