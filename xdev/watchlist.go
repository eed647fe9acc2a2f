package xdev

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// Settle is how long after a ring ceases to be watched a frame may still appear with no knock.
//
// An Endpoint publishes a frame with a plain store and then loads the ring's watched flag,
// since a fence between the two would take a fifth of a message's time. The load may pass
// the store. So whoever clears the flag looks at the ring again after this time, which is a
// thousand times longer than a processor keeps a store to itself.
const Settle = time.Millisecond

// A Watchlist holds the rings that a device polls. One that stays idle is dropped, so
// that a poll costs only the peers in use. Its writer then knocks, and the device adds it again.
type Watchlist[T Watched] struct {
	list  atomic.Pointer[[]T]
	polls atomic.Uint32

	mu        sync.Mutex    // guards changes to list, unwatched, and each ring's watchState
	unwatched time.Duration // when a ring's watched flag may last have been cleared
}

// Watched is what a device keeps for one ring.
type Watched interface {
	Ring() *Reader
	// Busy reports whether it has to be polled although no frame comes.
	Busy() bool
}

type watchState struct {
	listed  bool
	leaving bool   // the last sweep found it idle
	seen    uint64 // its position then
}

const (
	// alwaysWatched is how many rings cost less to poll than to sweep.
	alwaysWatched = 4
	// sweepPolls is the number of polls between looks at the clock.
	sweepPolls = 256
)

// All returns the rings, in a slice that must not be changed.
func (w *Watchlist[T]) All() []T {
	if list := w.list.Load(); list != nil {
		return *list
	}
	return nil
}

// Poll is All for a caller that polls them, and sweeps now and then.
func (w *Watchlist[T]) Poll() []T {
	list := w.All()
	if len(list) > alwaysWatched {
		polls := w.polls.Load() + 1
		if spin.Release32(&w.polls, polls); polls%sweepPolls == 0 {
			w.sweep(wait.Now)
		}
	}
	return list
}

// Add lists a ring, unless it is listed.
func (w *Watchlist[T]) Add(t T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	state := &t.Ring().watch
	if state.leaving = false; !state.listed {
		state.listed = true
		w.list.Store(new(append(w.All(), t))) // a poller that has the old slice does not look past its end
	}
}

// Remove drops a ring whose writer is dead.
func (w *Watchlist[T]) Remove(t T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.Ring().watch.listed = true // so that no Add brings it back
	w.list.Store(new(slices.DeleteFunc(slices.Clone(w.All()), func(other T) bool { return other.Ring() == t.Ring() })))
}

// Unwatch has the writers of all rings knock. The caller then looks at the
// rings and, if the result is true, once more after Settle.
func (w *Watchlist[T]) Unwatch() (unsettled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := false
	for _, t := range w.All() {
		changed = t.Ring().header.watched.Swap(0) != 0 || changed
	}
	now := wait.Now()
	if changed {
		w.unwatched = now
	}
	return now-w.unwatched < Settle
}

// sweep unwatches the rings that have been idle since the last sweep, and drops those that have stayed so.
func (w *Watchlist[T]) sweep(now func() time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now()-w.unwatched < Settle {
		return
	}
	list := w.All()
	for _, t := range list {
		in := t.Ring()
		switch state := &in.watch; {
		case in.Waiting() || in.Position() != state.seen || t.Busy():
			state.leaving, state.seen = false, in.Position()
		case state.leaving:
			state.leaving, state.listed = false, false
		default:
			state.leaving = true
			in.header.watched.Store(0)
		}
	}
	if dropped := func(t T) bool { return !t.Ring().watch.listed }; slices.ContainsFunc(list, dropped) {
		w.list.Store(new(slices.DeleteFunc(slices.Clone(list), dropped)))
	}
	w.unwatched = now()
}
