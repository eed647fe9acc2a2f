package shmem

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// An Array is symmetric: every PE has one of the same length, at the same offset
// in its heap. Its operations run on the default context, or that of [Array.On].
type Array[T any] struct {
	view
	local []T
}

// A view is an Array, stripped of its Go type.
type view struct {
	*allocation
	context *Context
}

type allocation struct {
	pe *PE
	extent
	length, unit, align int
	typ                 datatype.Type
	freed               atomic.Bool
	cursor              cursor
}

// maxAlign is the least size of a page, which is all that a heap's base is aligned to.
const maxAlign = 4096

// Alloc returns an array of n zeroed elements, aligned to 64 bytes. T holds no
// pointers. It is collective, ends in a Barrier, and fails on every PE or on none.
func Alloc[T any](pe *PE, n int) (*Array[T], error) { return AllocAligned[T](pe, n, minAlign) }

// AllocAligned is Alloc at a multiple of align bytes, a power of two up to 4096.
func AllocAligned[T any](pe *PE, n, align int) (*Array[T], error) {
	typ, err := datatype.TypeOf[T]()
	if err == nil && (align <= 0 || align > maxAlign || align&(align-1) != 0) {
		err = fmt.Errorf("%w: an alignment of %d; give a power of two up to %d", ErrArg, align, maxAlign)
	}
	a := &allocation{pe: pe, length: n, unit: typ.Size(), align: align, typ: typ}
	if err == nil {
		err = a.place(nil)
	}
	err = pe.allOrNone(pe.comm, "Alloc", cmp.Or(err, pe.defaultContext.quiet()),
		core.Same("the length", n), core.Same("the element's size", a.unit), core.Same("the element's kind", typ), core.Same("the alignment", align))
	if err == nil {
		err = a.occupy(nil)
	}
	if err != nil {
		return nil, pe.fail("Alloc", err)
	}
	return newArray[T](a, pe.defaultContext), nil
}

func newArray[T any](a *allocation, c *Context) *Array[T] {
	return &Array[T]{view{a, c}, raw.Slice[T](a.in(a.pe.memory))}
}

// in returns the array's bytes in a heap.
func (a *allocation) in(memory []byte) []byte { return memory[a.start : a.start+a.length*a.unit] }

// place chooses a's extent as if old, which may be nil, were free. It prefers old's start.
func (a *allocation) place(old *allocation) error {
	pe := a.pe
	if a.length < 0 {
		return fmt.Errorf("%w: a length of %d", ErrCount, a.length)
	}
	pe.mu.Lock()
	defer pe.mu.Unlock()
	size, ok := min(a.length, maxHeap/a.unit)*a.unit, false
	if old != nil {
		pe.heap.release(old.extent)
		defer pe.heap.take(old.extent)
		a.extent = extent{old.start, old.start + roundUp(size, minAlign)}
		_, ok = pe.heap.holding(a.extent)
	}
	if !ok {
		a.extent, ok = pe.heap.find(size, a.align)
	}
	if !ok {
		total, largest := pe.heap.room()
		return fmt.Errorf("%w: %d elements of %d bytes do not fit the symmetric heap, which has %d bytes, %d free and %d in one piece; raise SHMEM_SYMMETRIC_SIZE",
			ErrNoMem, a.length, a.unit, len(pe.memory), total, largest)
	}
	return nil
}

// occupy takes a's extent in place of old's, fills it, and waits for every PE to
// have done so. Clearing it here also makes the owner the first to touch its pages.
func (a *allocation) occupy(old *allocation) error {
	pe, kept := a.pe, 0
	if old != nil {
		old.release()
		kept = copy(a.in(pe.memory), old.in(pe.memory))
	}
	pe.mu.Lock()
	pe.heap.take(a.extent)
	pe.mu.Unlock()
	clear(a.in(pe.memory)[kept:])
	pe.log("allocated %d %v at offset %d", a.length, a.typ, a.start)
	return pe.comm.Barrier()
}

func (a *allocation) release() {
	a.freed.Store(true)
	a.pe.window.Wake()
	a.pe.mu.Lock()
	a.pe.heap.release(a.extent)
	a.pe.mu.Unlock()
	a.pe.log("freed %d %v at offset %d", a.length, a.typ, a.start)
}

// gone reports whether a was freed, or its PE closed.
func (a *allocation) gone() bool { return a.freed.Load() || a.pe.defaultContext.freed.Load() }

// prepareToFree completes the operations that might still touch a.
func (a *allocation) prepareToFree() error {
	if a.freed.Load() {
		return errFreedArray
	}
	return a.pe.quietAll()
}

// Free returns the array to the heap, once all operations of all PEs are complete.
// It is collective. Slices from Local and Direct are then invalid: they stay
// mapped, and may show a later array.
func (a *Array[T]) Free() error {
	err := a.pe.allOrNone(a.pe.comm, "Free", a.prepareToFree(), core.Same("the array's offset", a.start), core.Same("its length", a.length))
	if err == nil {
		a.release()
	}
	return a.pe.fail("Free", err)
}

// Realloc returns an array of n elements that begins as a does and goes on with
// zeros, and frees a. It is collective. If it fails, a is as it was.
func (a *Array[T]) Realloc(n int) (*Array[T], error) {
	next := &allocation{pe: a.pe, length: n, unit: a.unit, align: a.align, typ: a.typ}
	err := a.prepareToFree()
	if err == nil {
		err = next.place(a.allocation)
	}
	err = a.pe.allOrNone(a.pe.comm, "Realloc", err, core.Same("the array's offset", a.start), core.Same("its length", a.length), core.Same("the new length", n))
	if err == nil {
		err = next.occupy(a.allocation)
	}
	if err != nil {
		return nil, a.pe.fail("Realloc", err)
	}
	return newArray[T](next, a.context), nil
}

// Len returns the number of elements on each PE.
func (a *Array[T]) Len() int { return a.length }

// Local returns the caller's own elements, or nil after Free.
func (a *Array[T]) Local() []T {
	if a.freed.Load() {
		return nil
	}
	return a.local
}

// Direct returns the elements of a PE of [PE.Shared], for plain loads and
// stores, or nil for any other PE. A wait may take a quarter of a second to
// see a plain store, so use [Set] for flags.
func (a *Array[T]) Direct(target int) []T {
	target, _, err := a.locate(target, 0, 0)
	if err != nil {
		return nil
	}
	memory, near := a.pe.window.Direct(target)
	if !near {
		return nil
	}
	return raw.Slice[T](a.in(memory))
}

// On returns the same array, with its operations on c. Their targets are then numbered as in c's team.
func (a *Array[T]) On(c *Context) *Array[T] {
	if c == nil || c.pe != a.pe {
		// Every operation then fails, and says why.
		c = &Context{pe: a.pe}
	}
	return &Array[T]{view{a.allocation, c}, a.local}
}

// admits reports whether an access to n elements is in order. It and the two
// methods after it inline, which matters for operations that take nanoseconds.
func (v *view) admits(target, index, n int) bool {
	return uint(target) < uint(v.context.size) && uint(index) <= uint(v.length) && uint(n) <= uint(v.length-index) &&
		!v.freed.Load() && !v.context.freed.Load()
}

func (v *view) offset(index int) int { return v.start + index*v.unit }

// inWorld returns the number in the world of one of the context's targets.
func (v *view) inWorld(target int) int {
	if members := v.context.members; members != nil {
		return members[target]
	}
	return target
}

// locate checks an access to n elements, and returns its PE in the world and its offset.
func (v *view) locate(target, index, n int) (pe, offset int, err error) {
	if !v.admits(target, index, n) {
		return 0, 0, v.explain(target, index, n)
	}
	return v.inWorld(target), v.offset(index), nil
}

func (v *view) explain(target, index, n int) error {
	switch c := v.context; {
	case c.engine == nil:
		return fmt.Errorf("%w: the context given to On is nil, or another PE's", ErrArg)
	case c.freed.Load():
		return c.usable()
	case v.freed.Load():
		return errFreedArray
	case uint(target) >= uint(c.size):
		return fmt.Errorf("%w: %d is not in 0 to %d", ErrRank, target, c.size-1)
	}
	return fmt.Errorf("%w: %d elements from index %d, and the array has %d", ErrRange, n, index, v.length)
}
