package shmem

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// The calls here watch the caller's own elements, which others change with
// atomics, PutSignal, or a Put of one element of 4 or 8 bytes. A wait parks after
// a while, and is then slow to see a plain store. It ends with ErrProcFailed if the
// job fails, and with ErrFreed if another goroutine frees the array or closes the PE.

// A Cmp is how an element must compare with a value.
type Cmp uint8

// The comparisons: ==, !=, >, >=, < and <=, with the element on the left.
const (
	EQ Cmp = iota
	NE
	GT
	GE
	LT
	LE
)

func holds[T Integer](element T, cmp Cmp, v T) bool {
	switch cmp {
	case EQ:
		return element == v
	case NE:
		return element != v
	case GT:
		return element > v
	case GE:
		return element >= v
	case LT:
		return element < v
	}
	return element <= v
}

// A watch is the elements that a wait or a test looks at.
type watch[T Integer] struct {
	array    *Array[T]
	index, n int
	skip     []bool
	cmp      Cmp
	values   []T
}

func (w *watch[T]) check() error {
	_, _, err := w.array.locate(0, w.index, w.n)
	switch {
	case err != nil:
		return err
	case w.cmp > LE:
		return fmt.Errorf("%w: comparison %d; use EQ, NE, GT, GE, LT or LE", ErrArg, w.cmp)
	case w.skip != nil && len(w.skip) != w.n:
		return fmt.Errorf("%w: skip has %d entries for %d elements", ErrCount, len(w.skip), w.n)
	case len(w.values) != 1 && len(w.values) != w.n:
		return fmt.Errorf("%w: %d values for %d elements; give one, or one for each", ErrCount, len(w.values), w.n)
	}
	return nil
}

func (w *watch[T]) skips(i int) bool { return w.skip != nil && w.skip[i] }

// look returns the watch's element i, and whether it compares as asked.
func (w *watch[T]) look(i int) (T, bool) {
	a := w.array
	element := T(a.pe.window.Peek(a.offset(w.index+i), a.unit))
	return element, holds(element, w.cmp, w.values[min(i, len(w.values)-1)])
}

// run waits for ready or, for a test, looks once more after making progress.
func (w *watch[T]) run(call string, wait bool, ready func() bool) (ok bool, err error) {
	a, pe := w.array, w.array.pe
	switch err = w.check(); {
	case err != nil:
	case wait:
		if a.pe.watched {
			defer a.context.begin(call, -1, 0, 0)()
		}
		err = pe.window.Await(a.offset(w.index), w.n*a.unit, func() bool { return ready() || a.gone() })
		if err == nil && a.gone() { // what ready saw may be a later array
			err = w.check()
		}
		ok = err == nil
	default:
		if ok = ready(); !ok {
			err = pe.window.Poll()
			ok = err == nil && ready()
		}
	}
	rma.MemoryFence()
	return ok, pe.fail(call, err)
}

func (w *watch[T]) all(call string, wait bool) (bool, error) {
	next := 0
	return w.run(call, wait, func() bool {
		for ; next < w.n; next++ {
			if _, ok := w.look(next); !ok && !w.skips(next) {
				return false
			}
		}
		return true
	})
}

// A turn is where an array's last search for one element ended.
type turn struct{ index, n, next atomic.Int64 }

// first returns where to start in n elements from an index, so that none is starved:
// after the last find or, if that was among other elements, anywhere.
func (t *turn) first(index, n int) int {
	if t.index.Load() == int64(index) && t.n.Load() == int64(n) {
		return int(t.next.Load() % int64(n))
	}
	t.index.Store(int64(index))
	t.n.Store(int64(n))
	return rand.IntN(n)
}

// some finds up to most elements.
func (w *watch[T]) some(call string, wait bool, most int) (found []int, err error) {
	turn, first := &w.array.turn, 0
	if most < w.n {
		first = turn.first(w.index, w.n)
	}
	_, err = w.run(call, wait, func() bool {
		watched := false
		for k := 0; k < w.n && len(found) < most; k++ {
			if i := (first + k) % w.n; !w.skips(i) {
				watched = true
				if _, ok := w.look(i); ok {
					found = append(found, w.index+i)
				}
			}
		}
		return len(found) > 0 || !watched
	})
	if most < w.n && len(found) > 0 {
		turn.next.Store(int64(found[0] - w.index + 1))
	}
	return found, err
}

func (w *watch[T]) any(call string, wait bool) (int, error) {
	found, err := w.some(call, wait, 1)
	if len(found) == 0 {
		return -1, err
	}
	return found[0], err
}

// WaitUntil waits for the caller's element to compare with v as asked, and returns it.
func WaitUntil[T Integer](a *Array[T], index int, cmp Cmp, v T) (element T, err error) {
	w := watch[T]{a, index, 1, nil, cmp, []T{v}}
	_, err = w.run("WaitUntil", true, func() (ok bool) {
		element, ok = w.look(0)
		return ok
	})
	return element, err
}

// Test reports whether WaitUntil would return at once.
func Test[T Integer](a *Array[T], index int, cmp Cmp, v T) (bool, error) {
	return (&watch[T]{a, index, 1, nil, cmp, []T{v}}).all("Test", false)
}

// WaitUntilAll waits for each of n elements from an index on. It leaves out element
// index+i if skip[i] is set; skip may be nil. There is one value, or one for each element.
func WaitUntilAll[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) error {
	_, err := (&watch[T]{a, index, n, skip, cmp, values}).all("WaitUntilAll", true)
	return err
}

// WaitUntilAny is WaitUntilAll for any one element, and returns its index in the
// array, or -1 if all are left out. Repeated calls take turns among those that hold.
func WaitUntilAny[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (int, error) {
	return (&watch[T]{a, index, n, skip, cmp, values}).any("WaitUntilAny", true)
}

// WaitUntilSome is WaitUntilAny, but returns the indices of all that hold by then.
func WaitUntilSome[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) ([]int, error) {
	return (&watch[T]{a, index, n, skip, cmp, values}).some("WaitUntilSome", true, n)
}

// TestAll reports whether WaitUntilAll would return at once.
func TestAll[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (bool, error) {
	return (&watch[T]{a, index, n, skip, cmp, values}).all("TestAll", false)
}

// TestAny is WaitUntilAny, but returns -1 instead of waiting.
func TestAny[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (int, error) {
	return (&watch[T]{a, index, n, skip, cmp, values}).any("TestAny", false)
}

// TestSome is WaitUntilSome, but returns none instead of waiting.
func TestSome[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) ([]int, error) {
	return (&watch[T]{a, index, n, skip, cmp, values}).some("TestSome", false, n)
}
