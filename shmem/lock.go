package shmem

import (
	"cmp"
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// Locks is a set of distributed locks. Lock i lives on PE i modulo the number of
// PEs, which grants it first come, first served. A lock that is free takes no
// memory, so a set may be large and is never freed. Like a sync.Mutex, a lock
// cannot be taken twice, and any goroutine of the PE that holds it may release it.
type Locks struct {
	pe       *PE
	first, n int
}

// NewLocks returns n locks, all free. It is collective.
func NewLocks(pe *PE, n int) (*Locks, error) {
	pe.mu.Lock()
	l := &Locks{pe, pe.lockIDs, n}
	pe.mu.Unlock()
	var err error
	if n < 0 || n > math.MaxInt-l.first {
		err = fmt.Errorf("%w: %d locks", ErrCount, n)
	}
	if err = pe.allOrNone(pe.comm, "NewLocks", err, core.Same("the number of locks", n)); err != nil {
		return nil, pe.fail("NewLocks", err)
	}
	pe.mu.Lock()
	pe.lockIDs += n
	pe.mu.Unlock()
	return l, nil
}

func (l *Locks) check(i int) error {
	if uint(i) >= uint(l.n) {
		return fmt.Errorf("%w: lock %d of %d", ErrRange, i, l.n)
	}
	return l.pe.defaultContext.usable()
}

// Lock waits for lock i. It ends with ErrProcFailed if the job fails, and
// with ErrFreed if another goroutine closes the PE.
func (l *Locks) Lock(i int) error {
	if l.pe.observed {
		defer l.pe.defaultContext.begin("Lock", -1, 0, 0)()
	}
	err := l.check(i)
	if err == nil {
		err = l.pe.window.Lock(i%l.pe.Size(), l.first+i, rma.Exclusive)
	}
	return l.pe.fail("Lock", err)
}

// TryLock takes lock i if it is free, and reports whether it was.
func (l *Locks) TryLock(i int) (got bool, err error) {
	if err = l.check(i); err == nil {
		got, err = l.pe.window.TryLock(i%l.pe.Size(), l.first+i)
	}
	return got, l.pe.fail("TryLock", err)
}

// Unlock does a Quiet on the default context, and releases lock i.
func (l *Locks) Unlock(i int) error {
	err := l.check(i)
	if err == nil {
		err = cmp.Or(l.pe.defaultContext.quiet(), l.pe.window.Unlock(i%l.pe.Size(), l.first+i))
	}
	return l.pe.fail("Unlock", err)
}
