package mpi

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/core"
	"github.com/mpjgo/mpj/internal/rma"
)

// A LockType says whom the holder of a window's lock keeps out.
type LockType uint8

const (
	// LockExclusive keeps out every other rank.
	LockExclusive = LockType(rma.Exclusive)
	// LockShared keeps out only those that ask for LockExclusive.
	LockShared = LockType(rma.Shared)
)

// windowLock names the one lock that each rank's part has.
const windowLock = 0

func (w *window) failAt(name string, target int, err error) error {
	if err == nil {
		return nil
	}
	return w.describe(name, target, err)
}

func (w *window) describe(name string, target int, err error) error {
	return w.comm.fail(name+" at "+core.ConstantName(target), err)
}

// checkTarget reports whether there is anything to do for a target.
func (w *window) checkTarget(target int) (bool, error) {
	if uint(target) < uint(len(w.lengths)) {
		return true, nil
	}
	if target == ProcNull {
		return false, w.refuse(nil)
	}
	return false, w.comm.core().BadRank(target)
}

// Lock opens an epoch for access to one target, in which that rank takes no
// part. It returns once it has the lock. Ranks get it in the order they asked.
func (w *Win[T]) Lock(kind LockType, target int) error {
	return w.failAt("Win.Lock", target, w.lock(kind, target))
}

func (w *window) lock(kind LockType, target int) error {
	if kind > LockShared {
		return fmt.Errorf("%w: lock type %d; use LockExclusive or LockShared", ErrArg, kind)
	}
	if ok, err := w.checkTarget(target); !ok {
		return err
	}
	w.mu.Lock()
	err := w.onlyLocksLocked()
	if err == nil && !w.open[target].CompareAndSwap(uint32(noEpoch), uint32(changing)) {
		err = fmt.Errorf("%w: this rank has already locked that target; call Unlock first", ErrSync)
	}
	if err == nil {
		w.state.Store(uint32(noEpoch))
		w.locks++
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	defer w.open[target].Store(uint32(locked))
	return w.engine.Lock(target, windowLock, rma.LockMode(kind))
}

// Unlock completes the operations on a target, and closes the epoch of Lock.
func (w *Win[T]) Unlock(target int) error { return w.failAt("Win.Unlock", target, w.unlock(target)) }

func (w *window) unlock(target int) error {
	if ok, err := w.checkTarget(target); !ok {
		return err
	}
	if !w.open[target].CompareAndSwap(uint32(locked), uint32(changing)) {
		return w.refuse(fmt.Errorf("%w: there was no Lock of that target", ErrSync))
	}
	err := cmp.Or(w.engine.FlushLocal(target), w.engine.Unlock(target, windowLock))
	w.mu.Lock()
	w.open[target].Store(uint32(noEpoch))
	w.locks--
	w.mu.Unlock()
	return err
}

// LockAll takes LockShared at every rank. It is not collective. It goes in rank
// order, since any other could deadlock with ranks that wait for LockExclusive.
func (w *Win[T]) LockAll() error {
	return w.change("Win.LockAll", lockedAll, w.idleLocked, func() (err error) {
		for target := 0; target < len(w.lengths) && err == nil; target++ {
			err = w.engine.Lock(target, windowLock, rma.Shared)
		}
		return err
	})
}

// UnlockAll completes all operations, and closes the epoch of LockAll.
func (w *Win[T]) UnlockAll() error {
	return w.change("Win.UnlockAll", noEpoch, w.within(lockedAll, "LockAll"), func() error {
		err := w.engine.FlushLocal(rma.Everyone)
		for target := range w.lengths {
			err = cmp.Or(err, w.engine.Unlock(target, windowLock))
		}
		return err
	})
}

// Flush completes the caller's operations on a locked target, there and here.
func (w *Win[T]) Flush(target int) error {
	ok, err := w.passive(target)
	if ok {
		err = w.engine.Flush(target)
	}
	return w.failAt("Win.Flush", target, err)
}

// FlushLocal is Flush, but only until the caller has its buffers back.
func (w *Win[T]) FlushLocal(target int) error {
	ok, err := w.passive(target)
	if ok {
		err = w.engine.FlushLocal(target)
	}
	return w.failAt("Win.FlushLocal", target, err)
}

func (w *window) passive(target int) (bool, error) {
	ok, err := w.checkTarget(target)
	if ok && w.epoch() != lockedAll && epoch(w.open[target].Load()) != locked {
		return false, w.refuse(errPassive)
	}
	return ok, err
}

// FlushAll is Flush of every target.
func (w *Win[T]) FlushAll() error { return w.flushAll("Win.FlushAll", (*rma.Context).Flush) }

// FlushLocalAll is FlushLocal of every target.
func (w *Win[T]) FlushLocalAll() error {
	return w.flushAll("Win.FlushLocalAll", (*rma.Context).FlushLocal)
}

func (w *window) flushAll(name string, flush func(*rma.Context, int) error) error {
	w.mu.Lock()
	passive := w.locks > 0 || w.epoch() == lockedAll
	w.mu.Unlock()
	if !passive {
		return w.comm.fail(name, w.refuse(errPassive))
	}
	return w.comm.fail(name, flush(w.engine, rma.Everyone))
}

// Sync orders the caller's plain loads and stores of the window with those that
// follow, and makes progress. A loop that watches Local calls it each time round.
func (w *Win[T]) Sync() error {
	rma.MemoryFence()
	return w.comm.fail("Win.Sync", w.refuse(w.engine.Poll()))
}
