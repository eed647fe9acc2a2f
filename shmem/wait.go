package shmem

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// The calls here look at the caller's own elements, which others change with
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

// A condition is what a wait or a test asks of some elements.
type condition[T Integer] struct {
	array    *Array[T]
	index, n int
	skip     []bool
	cmp      Cmp
	values   []T
}

func (c *condition[T]) check() error {
	_, _, err := c.array.locate(0, c.index, c.n)
	switch {
	case err != nil:
		return err
	case c.cmp > NE && isFloat[T]():
		return errFloat
	case c.cmp > LE:
		return fmt.Errorf("%w: comparison %d; use EQ, NE, GT, GE, LT or LE", ErrArg, c.cmp)
	case c.skip != nil && len(c.skip) != c.n:
		return fmt.Errorf("%w: skip has %d entries for %d elements", ErrCount, len(c.skip), c.n)
	case len(c.values) != 1 && len(c.values) != c.n:
		return fmt.Errorf("%w: %d values for %d elements; give one, or one for each", ErrCount, len(c.values), c.n)
	}
	return nil
}

func (c *condition[T]) skips(i int) bool { return c.skip != nil && c.skip[i] }

// look returns the condition's element i, and whether it compares as asked.
func (c *condition[T]) look(i int) (T, bool) {
	a := c.array
	element := T(a.pe.window.Peek(a.offset(c.index+i), a.unit))
	return element, holds(element, c.cmp, c.values[min(i, len(c.values)-1)])
}

// run waits until ready is true. If wait is false, it only tries ready before and after making progress.
func (c *condition[T]) run(call string, wait bool, ready func() bool) (ok bool, err error) {
	a, pe := c.array, c.array.pe
	switch err = c.check(); {
	case err != nil:
	case wait:
		if a.pe.observed {
			defer a.context.begin(call, -1, 0, 0)()
		}
		err = pe.window.Await(a.offset(c.index), c.n*a.unit, func() bool { return ready() || a.gone() })
		if err == nil && a.gone() { // what ready saw may be a later array
			err = c.check()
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

func (c *condition[T]) all(call string, wait bool) (bool, error) {
	next := 0
	return c.run(call, wait, func() bool {
		for ; next < c.n; next++ {
			if _, ok := c.look(next); !ok && !c.skips(next) {
				return false
			}
		}
		return true
	})
}

// A cursor is where an array's last search for one element ended.
type cursor struct{ index, n, next atomic.Int64 }

// first returns where to start in n elements from an index, so that none is starved:
// after the last find or, if that was among other elements, anywhere.
func (t *cursor) first(index, n int) int {
	if t.index.Load() == int64(index) && t.n.Load() == int64(n) {
		return int(t.next.Load() % int64(n))
	}
	t.index.Store(int64(index))
	t.n.Store(int64(n))
	return rand.IntN(n)
}

// some finds up to most elements.
func (c *condition[T]) some(call string, wait bool, most int) (found []int, err error) {
	cursor, first := &c.array.cursor, 0
	if most < c.n {
		first = cursor.first(c.index, c.n)
	}
	_, err = c.run(call, wait, func() bool {
		anyLeft := false
		for k := 0; k < c.n && len(found) < most; k++ {
			if i := (first + k) % c.n; !c.skips(i) {
				anyLeft = true
				if _, ok := c.look(i); ok {
					found = append(found, c.index+i)
				}
			}
		}
		return len(found) > 0 || !anyLeft
	})
	if most < c.n && len(found) > 0 {
		cursor.next.Store(int64(found[0] - c.index + 1))
	}
	return found, err
}

func (c *condition[T]) any(call string, wait bool) (int, error) {
	found, err := c.some(call, wait, 1)
	if len(found) == 0 {
		return -1, err
	}
	return found[0], err
}

// WaitUntil waits for the caller's element to compare with v as asked, and returns it.
func WaitUntil[T Integer](a *Array[T], index int, cmp Cmp, v T) (element T, err error) {
	c := condition[T]{a, index, 1, nil, cmp, []T{v}}
	_, err = c.run("WaitUntil", true, func() (ok bool) {
		element, ok = c.look(0)
		return ok
	})
	return element, err
}

// Test reports whether WaitUntil would return at once.
func Test[T Integer](a *Array[T], index int, cmp Cmp, v T) (bool, error) {
	return (&condition[T]{a, index, 1, nil, cmp, []T{v}}).all("Test", false)
}

// WaitUntilAll waits for each of n elements from an index on. It leaves out element
// index+i if skip[i] is set; skip may be nil. There is one value, or one for each element.
func WaitUntilAll[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) error {
	_, err := (&condition[T]{a, index, n, skip, cmp, values}).all("WaitUntilAll", true)
	return err
}

// WaitUntilAny is WaitUntilAll for any one element, and returns its index in the
// array, or -1 if all are left out. Repeated calls take turns among those that hold.
func WaitUntilAny[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (int, error) {
	return (&condition[T]{a, index, n, skip, cmp, values}).any("WaitUntilAny", true)
}

// WaitUntilSome is WaitUntilAny, but returns the indices of all that hold by then.
func WaitUntilSome[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) ([]int, error) {
	return (&condition[T]{a, index, n, skip, cmp, values}).some("WaitUntilSome", true, n)
}

// TestAll reports whether WaitUntilAll would return at once.
func TestAll[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (bool, error) {
	return (&condition[T]{a, index, n, skip, cmp, values}).all("TestAll", false)
}

// TestAny is WaitUntilAny, but returns -1 instead of waiting.
func TestAny[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) (int, error) {
	return (&condition[T]{a, index, n, skip, cmp, values}).any("TestAny", false)
}

// TestSome is WaitUntilSome, but returns none instead of waiting.
func TestSome[T Integer](a *Array[T], index, n int, skip []bool, cmp Cmp, values ...T) ([]int, error) {
	return (&condition[T]{a, index, n, skip, cmp, values}).some("TestSome", false, n)
}
