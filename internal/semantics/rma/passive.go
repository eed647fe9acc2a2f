package rma

import (
	"cmp"
	"fmt"
)

// These are the epochs in which the target takes no part.

var errPassive = fmt.Errorf("%w: it needs the epoch of Lock or LockAll", ErrSync)

// Lock opens an epoch for access to one target, once it has that target's WindowLock.
func (e *Epochs) Lock(target int, mode LockMode) error {
	state := e.byTarget.at(target, e.Ops.Size())
	e.mu.Lock()
	err := e.checkLockLocked()
	if err == nil && !state.CompareAndSwap(uint32(noEpoch), uint32(changing)) {
		err = fmt.Errorf("%w: this rank has already locked that target; call Unlock first", ErrSync)
	}
	if err == nil {
		if e.epoch() == fenced {
			e.state.Store(uint32(noEpoch))
		}
		e.locks++
	}
	e.mu.Unlock()
	if err != nil {
		return err
	}
	defer state.Store(uint32(locked))
	return e.Ops.Lock(target, WindowLock, mode)
}

// Unlock completes the operations on a target, and closes the epoch of Lock.
func (e *Epochs) Unlock(target int) error {
	state := e.byTarget.at(target, e.Ops.Size())
	if !state.CompareAndSwap(uint32(locked), uint32(changing)) {
		return e.outOfTurn(fmt.Errorf("%w: there was no Lock of that target", ErrSync))
	}
	err := e.complete(target, false)
	if unlockErr := e.Ops.Unlock(target, WindowLock); err == nil {
		err = unlockErr
	}
	e.mu.Lock()
	state.Store(uint32(noEpoch))
	e.locks--
	e.mu.Unlock()
	return err
}

// LockAll is a Shared Lock of every target.
func (e *Epochs) LockAll() error { return e.change(lockedAll, e.checkNoAccessLocked, e.Ops.lockAll) }

// UnlockAll completes all operations, and closes the epoch of LockAll.
func (e *Epochs) UnlockAll() error {
	return e.change(noEpoch, func() error { return e.checkOpenedBy(lockedAll, "LockAll") }, func() error {
		return cmp.Or(e.complete(Everyone, false), e.Ops.unlockAll())
	})
}

// CheckLocked checks that a target is locked or, for Everyone, that some target is.
func (e *Epochs) CheckLocked(target int) error {
	if e.epoch() == lockedAll || target != Everyone && e.epochOf(target) == locked {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if target == Everyone && e.locks > 0 {
		return nil
	}
	return e.outOfTurn(errPassive)
}

// Flush completes the operations on a locked target, or Everyone. Without
// confirm, it returns as soon as the caller has its buffers back.
func (e *Epochs) Flush(target int, confirm bool) error {
	if e.epoch() != lockedAll {
		if err := e.CheckLocked(target); err != nil {
			return err
		}
	}
	return e.complete(target, confirm)
}

// Sync is a memory fence that also makes progress.
func (e *Epochs) Sync() error {
	MemoryFence()
	return e.outOfTurn(e.Ops.Poll())
}
