package topo

import (
	"iter"
	"sync"
	"sync/atomic"
)

// ByProcess holds a T for each process of a job that may grow. A T starts as its zero value, and never moves.
type ByProcess[T any] struct {
	first []T // for the processes that were known at Init

	growing sync.Mutex
	later   atomic.Pointer[[]*T]
}

// Init makes room for n processes at once. The others get theirs on first use.
func (b *ByProcess[T]) Init(n int) { b.first = make([]T, n) }

// At returns the T of a process, which the caller knows to exist.
func (b *ByProcess[T]) At(process int) *T {
	if uint(process) < uint(len(b.first)) { // no more than this, so that it is inlined
		return &b.first[process]
	}
	return b.atLater(process)
}

func (b *ByProcess[T]) atLater(process int) *T {
	i := process - len(b.first)
	if later := b.laterOnes(); i < len(later) {
		return later[i]
	}
	b.growing.Lock()
	defer b.growing.Unlock()
	later := b.laterOnes()
	for len(later) <= i {
		later = append(later, new(T)) // a reader of the old slice does not look past its end
	}
	b.later.Store(&later)
	return later[i]
}

func (b *ByProcess[T]) laterOnes() []*T {
	if later := b.later.Load(); later != nil {
		return *later
	}
	return nil
}

// All yields every process that has a T, and that.
func (b *ByProcess[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for process := range len(b.first) + len(b.laterOnes()) {
			if !yield(process, b.At(process)) {
				return
			}
		}
	}
}
