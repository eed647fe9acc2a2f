package rma

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// Epochs is a Context under MPI's rules: every operation lies in an epoch, which a fence,
// a Start or a lock opens. This file has the first two kinds, and passive.go the third.
type Epochs struct {
	Ops *Context
	// Completing, if set, is called as a call begins to complete the operations on a target, or Everyone.
	Completing func(target int)

	// Every operation reads these. An epoch is opened under mu.
	state    atomic.Uint32         // an epoch
	byTarget sparse[atomic.Uint32] // the epoch of Start or Lock that covers it

	mu      spin.Mutex // guards the fields below, and is never held while waiting
	locks   int        // targets that Lock holds or waits for
	targets []int      // of Start; they belong to the call that set the state to changing
	origins []int      // of Post
	posted  bool
}

// An epoch is what lets a rank access a window, or one target of it. The greater
// of the two decides, and those from fenceUsed to lockedAll allow it.
type epoch uint32

const (
	noEpoch  epoch = iota
	starting       // Start has opened one, for the targets that say started
	fenced         // it counts as none until an operation uses it
	fenceUsed
	started // of a target only
	locked  // of a target only
	lockedAll
	changing // a call is opening or closing one
	freed
)

// The tags of the empty messages on a window's communicator.
const (
	tagPosted = iota
	tagCompleted
)

var (
	errNoEpoch = fmt.Errorf("%w: no epoch covers that rank; call Fence, Start, Lock or LockAll first", ErrSync)
	errPosted  = fmt.Errorf("%w: the epoch of Post is open; call Wait first", ErrSync)
	errWinFree = fmt.Errorf("the window was %w", ErrFreed)
)

func (e *Epochs) epoch() epoch { return epoch(e.state.Load()) }

func (e *Epochs) epochOf(target int) epoch {
	if state := e.byTarget.find(target); state != nil {
		return epoch(state.Load())
	}
	return noEpoch
}

// Usable returns an error once the window is freed.
func (e *Epochs) Usable() error {
	if e.epoch() == freed {
		return errWinFree
	}
	return nil
}

// outOfTurn returns err, unless the window is freed.
func (e *Epochs) outOfTurn(err error) error { return cmp.Or(e.Usable(), err) }

// covers reports whether an operation on target lies in an epoch that is known to be in use.
func (e *Epochs) covers(target int) bool {
	state := max(e.epoch(), e.epochOf(target))
	return fenceUsed <= state && state <= lockedAll
}

// Admit checks that an operation on target lies in an epoch.
func (e *Epochs) Admit(target int) error {
	if e.covers(target) || e.state.CompareAndSwap(uint32(fenced), uint32(fenceUsed)) || e.covers(target) {
		return nil
	}
	return e.outOfTurn(errNoEpoch)
}

// checkLockLocked checks that no access epoch is open, but for those of Lock.
// The last Fence opened none unless it was used.
func (e *Epochs) checkLockLocked() error {
	switch e.epoch() {
	case noEpoch, fenced:
		return nil
	case fenceUsed:
		return fmt.Errorf("%w: operations have begun since the last Fence; call Fence first", ErrSync)
	case starting:
		return fmt.Errorf("%w: the epoch of Start is open; call Complete first", ErrSync)
	case lockedAll:
		return fmt.Errorf("%w: the epoch of LockAll is open; call UnlockAll first", ErrSync)
	}
	return e.outOfTurn(fmt.Errorf("%w: another goroutine is opening or closing an epoch", ErrSync))
}

// checkNoAccessLocked checks that no access epoch is open.
func (e *Epochs) checkNoAccessLocked() error {
	if e.locks > 0 {
		return fmt.Errorf("%w: the epoch of Lock is open; call Unlock first", ErrSync)
	}
	return e.checkLockLocked()
}

// checkClosedLocked checks that no epoch of either side is open.
func (e *Epochs) checkClosedLocked() error {
	err := e.checkNoAccessLocked()
	if err == nil && e.posted {
		return errPosted
	}
	return err
}

// OpenEpoch returns which open epoch would keep Free from working, or nil.
func (e *Epochs) OpenEpoch() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.checkClosedLocked(); errors.Is(err, ErrSync) {
		return err
	}
	return nil
}

// change goes to the next epoch by way of work, if check, which runs under the lock, allows it.
func (e *Epochs) change(next epoch, check, work func() error) error {
	e.mu.Lock()
	err := check()
	if err == nil {
		e.state.Store(uint32(changing))
	}
	e.mu.Unlock()
	if err == nil {
		err = work()
		e.state.Store(uint32(next))
	}
	return err
}

// checkOpenedBy checks that the epoch is the one that the named call opens.
func (e *Epochs) checkOpenedBy(state epoch, call string) error {
	if e.epoch() == state {
		return nil
	}
	return e.outOfTurn(fmt.Errorf("%w: there was no %s", ErrSync, call))
}

// complete is a Flush or, without confirm, a FlushLocal.
func (e *Epochs) complete(target int, confirm bool) error {
	if e.Completing != nil {
		e.Completing(target)
	}
	if !e.Ops.open.Load() {
		MemoryFence()
		return e.Ops.endpoint.Check(e.Ops.context)
	}
	return e.Ops.complete(confirm, target, nil)
}

// Free closes the window, which must have no open epoch but an unused Fence. It is collective.
func (e *Epochs) Free() error {
	e.mu.Lock()
	err := e.checkClosedLocked()
	if err == nil {
		e.state.Store(uint32(freed))
	}
	e.mu.Unlock()
	if err == nil {
		err = e.Ops.comm.Barrier()
	}
	if err == nil {
		e.Ops.Close()
	}
	return err
}

// Fence completes all operations since the last one, and opens an epoch for every target. It is collective.
func (e *Epochs) Fence() error {
	return e.change(fenced, func() error {
		if e.posted {
			return errPosted
		}
		if e.epoch() == fenceUsed {
			return nil
		}
		return e.checkNoAccessLocked()
	}, func() error {
		return cmp.Or(e.complete(Everyone, true), e.Ops.comm.Barrier())
	})
}

// signal sends each rank an empty message, without waiting for it to be received.
func (e *Epochs) signal(ranks []int, tag int) error {
	for _, rank := range ranks {
		e.Ops.comm.Signal(rank, tag)
	}
	return e.Ops.Err()
}

func (e *Epochs) awaitSignals(ranks []int, tag int) error {
	for _, rank := range ranks {
		if err := e.Ops.comm.AwaitSignal(rank, tag); err != nil {
			return err
		}
	}
	return nil
}

// Post lets the origins, which must not be nil, access the caller's region until Wait.
func (e *Epochs) Post(origins []int) (err error) {
	e.mu.Lock()
	switch {
	case e.posted || e.epoch() == freed:
		err = e.outOfTurn(errPosted)
	case e.epoch() == fenceUsed:
		err = e.checkLockLocked()
	default:
		e.state.CompareAndSwap(uint32(fenced), uint32(noEpoch))
		e.posted, e.origins = true, origins
	}
	e.mu.Unlock()
	if err != nil {
		return err
	}
	return e.signal(origins, tagPosted)
}

// Start opens an epoch for access to the targets, once each has called Post.
func (e *Epochs) Start(targets []int) error {
	return e.change(starting, e.checkNoAccessLocked, func() error {
		e.targets = targets
		defer e.setEpochs(targets, started)
		return e.awaitSignals(targets, tagPosted)
	})
}

func (e *Epochs) setEpochs(targets []int, state epoch) {
	for _, target := range targets {
		e.byTarget.at(target, e.Ops.Size()).Store(uint32(state))
	}
}

// Complete closes the epoch of Start, and completes its operations.
func (e *Epochs) Complete() error {
	return e.change(noEpoch, func() error { return e.checkOpenedBy(starting, "Start") }, func() error {
		e.setEpochs(e.targets, noEpoch)
		return cmp.Or(e.complete(Everyone, true), e.signal(e.targets, tagCompleted))
	})
}

// Wait closes the epoch of Post, once each origin has called Complete.
func (e *Epochs) Wait() error {
	e.mu.Lock()
	origins, err := e.origins, e.checkPostedLocked()
	e.origins = nil
	e.mu.Unlock()
	if err == nil {
		err = e.awaitSignals(origins, tagCompleted)
		e.mu.Lock()
		e.posted = false
		e.mu.Unlock()
	}
	return err
}

// checkPostedLocked checks for a Post that no other call is closing.
func (e *Epochs) checkPostedLocked() error {
	if e.origins == nil {
		return e.outOfTurn(fmt.Errorf("%w: there was no Post", ErrSync))
	}
	return nil
}

// Test is Wait if that would not block, and reports whether it was.
func (e *Epochs) Test() (bool, error) {
	e.mu.Lock()
	origins, err := e.origins, e.checkPostedLocked()
	e.mu.Unlock()
	if err != nil {
		return false, err
	}
	for _, rank := range origins {
		if found, err := e.Ops.comm.Signalled(rank, tagCompleted); !found {
			return false, err
		}
	}
	return true, e.Wait()
}
