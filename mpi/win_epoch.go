package mpi

import "fmt"

// Fence completes all operations since the last Fence, at every rank, and opens
// an epoch in which any rank may be a target. It is collective.
func (w *Win[T]) Fence() error { return w.synchronize("Win.Fence", w.win.Fence) }

// synchronize makes a call that may wait, and has no one target.
func (w *window) synchronize(name string, call func() error) error {
	if w.win.Observed() {
		defer w.win.Begin(name, ProcNull, 0, 0)()
	}
	return w.fail(name, call())
}

// withMembers calls open with g as ranks of the window.
func (w *window) withMembers(g Group, open func(ranks []int) error) error {
	ranks, all := make([]int, g.Size()), w.comm().Group()
	for i := range ranks {
		if ranks[i] = all.index(g.table.Rank(i)); ranks[i] == Undefined {
			return fmt.Errorf("%w: member %d of the group is not in the window", ErrRank, i)
		}
	}
	return open(ranks)
}

// Post lets the origins access the caller's part until Wait. It waits for nobody.
func (w *Win[T]) Post(origins Group) error {
	return w.fail("Win.Post", w.withMembers(origins, w.win.Post))
}

// Start opens an epoch for access to the targets, once each has called Post.
func (w *Win[T]) Start(targets Group) error {
	return w.synchronize("Win.Start", func() error { return w.withMembers(targets, w.win.Start) })
}

// Complete closes the epoch of Start, and completes its operations.
func (w *Win[T]) Complete() error { return w.synchronize("Win.Complete", w.win.Complete) }

// Wait closes the epoch of Post, once each origin has called Complete.
func (w *Win[T]) Wait() error { return w.synchronize("Win.Wait", w.win.Wait) }

// Test is Wait if that would not block, and reports whether it was.
func (w *Win[T]) Test() (bool, error) {
	done, err := w.win.Test()
	return done, w.fail("Win.Test", err)
}
