package mpi

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/rma"
)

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
	errPassive = fmt.Errorf("%w: it needs the epoch of Lock or LockAll", ErrSync)
	errWinFree = fmt.Errorf("the window was %w", ErrFreed)
)

func (w *window) epoch() epoch { return epoch(w.state.Load()) }

// refuse returns why a call is out of turn, which is err unless the window is freed.
func (w *window) refuse(err error) error {
	if w.epoch() == freed {
		return errWinFree
	}
	return err
}

// covers reports whether an operation on target lies in an epoch that is known to be in use.
func (w *window) covers(target int) bool {
	e := epoch(max(w.state.Load(), w.open[target].Load()))
	return fenceUsed <= e && e <= lockedAll
}

// admit checks that an operation on target lies in an epoch.
func (w *window) admit(target int) error {
	if w.covers(target) || w.state.CompareAndSwap(uint32(fenced), uint32(fenceUsed)) || w.covers(target) {
		return nil
	}
	return w.refuse(errNoEpoch)
}

// idleLocked checks that an access epoch may open. The last Fence opened none unless it was used.
func (w *window) idleLocked() error {
	if w.locks > 0 {
		return fmt.Errorf("%w: the epoch of Lock is open; call Unlock first", ErrSync)
	}
	return w.onlyLocksLocked()
}

// closedLocked checks that no epoch of either side is open.
func (w *window) closedLocked() error {
	err := w.idleLocked()
	if err == nil && w.posted {
		return errPosted
	}
	return err
}

func (w *window) onlyLocksLocked() error {
	switch w.epoch() {
	case noEpoch, fenced:
		return nil
	case fenceUsed:
		return fmt.Errorf("%w: operations have begun since the last Fence; call Fence first", ErrSync)
	case starting:
		return fmt.Errorf("%w: the epoch of Start is open; call Complete first", ErrSync)
	case lockedAll:
		return fmt.Errorf("%w: the epoch of LockAll is open; call UnlockAll first", ErrSync)
	}
	return w.refuse(fmt.Errorf("%w: another goroutine is opening or closing an epoch", ErrSync))
}

// change goes to the next epoch by way of work, if check, which runs under the lock, allows it.
func (w *window) change(name string, next epoch, check, work func() error) error {
	w.mu.Lock()
	err := check()
	if err == nil {
		w.state.Store(uint32(changing))
	}
	w.mu.Unlock()
	if err == nil {
		err = work()
		w.state.Store(uint32(next))
	}
	return w.comm.fail(name, err)
}

// within returns a check that the epoch is the one that opener opens.
func (w *window) within(e epoch, opener string) func() error {
	return func() error {
		if w.epoch() == e {
			return nil
		}
		return w.refuse(fmt.Errorf("%w: there was no %s", ErrSync, opener))
	}
}

// Fence completes all operations since the last Fence, at every rank, and opens
// an epoch in which any rank may be a target. It is collective.
func (w *Win[T]) Fence() error {
	return w.change("Win.Fence", fenced, func() error {
		if w.posted {
			return errPosted
		}
		if w.epoch() == fenceUsed {
			return nil
		}
		return w.idleLocked()
	}, func() error {
		return cmp.Or(w.engine.Flush(rma.Everyone), w.comm.Barrier())
	})
}

// members returns g as ranks of the window.
func (w *window) members(g Group) ([]int, error) {
	ranks, all := make([]int, g.Size()), w.comm.Group()
	for i := range ranks {
		if ranks[i] = all.index(g.table.Rank(i)); ranks[i] == Undefined {
			return nil, fmt.Errorf("%w: member %d of the group is not in the window", ErrRank, i)
		}
	}
	return ranks, nil
}

// tell sends each rank an empty message, without waiting for it to be received.
func (w *window) tell(ranks []int, tag int) error {
	for _, rank := range ranks {
		w.comm.core().Signal(rank, tag)
	}
	return w.engine.Err()
}

func (w *window) hear(ranks []int, tag int) error {
	for _, rank := range ranks {
		if _, err := Recv[byte](w.comm, nil, rank, tag); err != nil {
			return err
		}
	}
	return nil
}

// Post lets the origins access the caller's part until Wait. It waits for nobody.
func (w *Win[T]) Post(origins Group) error {
	ranks, err := w.members(origins)
	w.mu.Lock()
	switch {
	case err != nil:
	case w.posted || w.epoch() == freed:
		err = w.refuse(errPosted)
	case w.epoch() == fenceUsed:
		err = w.onlyLocksLocked()
	default:
		w.state.CompareAndSwap(uint32(fenced), uint32(noEpoch))
		w.posted, w.origins = true, ranks
	}
	w.mu.Unlock()
	if err == nil {
		err = w.tell(ranks, tagPosted)
	}
	return w.comm.fail("Win.Post", err)
}

// Start opens an epoch for access to the targets, once each has called Post.
func (w *Win[T]) Start(targets Group) error {
	ranks, err := w.members(targets)
	return w.change("Win.Start", starting, func() error { return cmp.Or(err, w.idleLocked()) }, func() error {
		w.targets = ranks
		err := w.hear(ranks, tagPosted)
		w.cover(ranks, started)
		return err
	})
}

func (w *window) cover(ranks []int, e epoch) {
	for _, rank := range ranks {
		w.open[rank].Store(uint32(e))
	}
}

// Complete closes the epoch of Start, and completes its operations.
func (w *Win[T]) Complete() error {
	return w.change("Win.Complete", noEpoch, w.within(starting, "Start"), func() error {
		w.cover(w.targets, noEpoch)
		return cmp.Or(w.engine.Flush(rma.Everyone), w.tell(w.targets, tagCompleted))
	})
}

// Wait closes the epoch of Post, once each origin has called Complete.
func (w *Win[T]) Wait() error {
	w.mu.Lock()
	ranks, err := w.origins, w.postedLocked()
	w.origins = nil
	w.mu.Unlock()
	if err == nil {
		err = w.hear(ranks, tagCompleted)
		w.mu.Lock()
		w.posted = false
		w.mu.Unlock()
	}
	return w.comm.fail("Win.Wait", err)
}

// postedLocked checks for a Post that no other call is closing.
func (w *window) postedLocked() error {
	if w.origins == nil {
		return w.refuse(fmt.Errorf("%w: there was no Post", ErrSync))
	}
	return nil
}

// Test is Wait if that would not block, and reports whether it was.
func (w *Win[T]) Test() (bool, error) {
	w.mu.Lock()
	ranks, err := w.origins, w.postedLocked()
	w.mu.Unlock()
	if err != nil {
		return false, w.comm.fail("Win.Test", err)
	}
	for _, rank := range ranks {
		if _, found, err := w.comm.Iprobe(rank, tagCompleted); !found {
			return false, w.comm.fail("Win.Test", err)
		}
	}
	return true, w.Wait()
}
