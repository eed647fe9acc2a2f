package shmem

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/mpi"
)

// The operations here are CPU atomics on the target's memory, whoever calls them
// and from where. Those that return the old value are complete when they return;
// the others are complete after Quiet. None is atomic with Put, Get or plain access.

// Integer is the types that take every atomic operation.
type Integer = mpi.Integer

// Real is the types that take Fetch, Set and Swap.
type Real = mpi.Real

func (v *view) fetch(call string, target, index int, op rma.AtomicOp, value, compare uint64) (uint64, error) {
	a := rma.Atomic{Op: op, Width: uint8(v.unit), Value: value, Compare: compare}
	if v.pe.observed || !v.admits(target, index, 1) {
		return v.fetchSlowly(call, target, index, a)
	}
	old, err := v.context.engine.Fetch(v.inWorld(target), v.offset(index), a)
	return old, v.pe.failAt(call, target, err)
}

// fetchSlowly keeps the defer out of fetch, which it would slow even when it is not reached.
func (v *view) fetchSlowly(call string, target, index int, a rma.Atomic) (uint64, error) {
	if v.pe.observed {
		defer v.context.begin(call, target, 0, v.unit)()
	}
	pe, offset, err := v.locate(target, index, 1)
	if err != nil {
		return 0, v.pe.failAt(call, target, err)
	}
	old, err := v.context.engine.Fetch(pe, offset, a)
	return old, v.pe.failAt(call, target, err)
}

func (v *view) apply(call string, target, index int, op rma.AtomicOp, value uint64) error {
	if v.pe.observed {
		defer v.context.begin(call, target, v.unit, 0)()
	}
	if !v.admits(target, index, 1) {
		return v.pe.failAt(call, target, v.explain(target, index, 1))
	}
	urgent := op == rma.Swap // a Set is usually a flag that somebody waits for
	err := v.context.engine.Apply(v.inWorld(target), v.offset(index), rma.Atomic{Op: op, Width: uint8(v.unit), Value: value}, urgent)
	return v.pe.failAt(call, target, err)
}

// Fetch reads an element of a target atomically.
func Fetch[T Real](a *Array[T], target, index int) (T, error) {
	old, err := a.fetch("Fetch", target, index, rma.Load, 0, 0)
	return rma.FromBits[T](old), err
}

// Set writes an element of a target atomically.
func Set[T Real](a *Array[T], target, index int, v T) error {
	return a.apply("Set", target, index, rma.Swap, rma.Bits(v))
}

// Swap is Set, and returns the old value.
func Swap[T Real](a *Array[T], target, index int, v T) (T, error) {
	old, err := a.fetch("Swap", target, index, rma.Swap, rma.Bits(v), 0)
	return rma.FromBits[T](old), err
}

// CompareSwap stores next in an element if it holds old, and returns what it held.
func CompareSwap[T Integer](a *Array[T], target, index int, old, next T) (T, error) {
	held, err := a.fetch("CompareSwap", target, index, rma.CompareSwap, uint64(next), uint64(old))
	return T(held), err
}

// Add adds v to an element of a target atomically. It wraps around.
func Add[T Integer](a *Array[T], target, index int, v T) error {
	return add(a, "Add", target, index, v)
}

// errFloat is for the floats of 16 bits, which Go's constraints take for integers.
var errFloat = fmt.Errorf("%w: the elements are floats; use integers, or a window's Accumulate", ErrArg)

func isFloat[T Integer]() bool {
	return unsafe.Sizeof(T(0)) == 2 && half.Is(half.KindOf(reflect.TypeFor[T]()))
}

func add[T Integer](a *Array[T], call string, target, index int, v T) error {
	if isFloat[T]() {
		return a.pe.failAt(call, target, errFloat)
	}
	return a.apply(call, target, index, rma.Add, uint64(v))
}

func fetchAdd[T Integer](a *Array[T], call string, target, index int, v T) (T, error) {
	if isFloat[T]() {
		return 0, a.pe.failAt(call, target, errFloat)
	}
	old, err := a.fetch(call, target, index, rma.Add, uint64(v), 0)
	return T(old), err
}

// FetchAdd is Add, and returns the old value.
func FetchAdd[T Integer](a *Array[T], target, index int, v T) (T, error) {
	return fetchAdd(a, "FetchAdd", target, index, v)
}

// Inc is Add of 1.
func Inc[T Integer](a *Array[T], target, index int) error {
	return add(a, "Inc", target, index, 1)
}

// FetchInc is Inc, and returns the old value.
func FetchInc[T Integer](a *Array[T], target, index int) (T, error) {
	return fetchAdd(a, "FetchInc", target, index, 1)
}

// And is Add with bitwise and.
func And[T Integer](a *Array[T], target, index int, v T) error {
	return a.apply("And", target, index, rma.And, uint64(v))
}

// FetchAnd is And, and returns the old value.
func FetchAnd[T Integer](a *Array[T], target, index int, v T) (T, error) {
	old, err := a.fetch("FetchAnd", target, index, rma.And, uint64(v), 0)
	return T(old), err
}

// Or is Add with bitwise or.
func Or[T Integer](a *Array[T], target, index int, v T) error {
	return a.apply("Or", target, index, rma.Or, uint64(v))
}

// FetchOr is Or, and returns the old value.
func FetchOr[T Integer](a *Array[T], target, index int, v T) (T, error) {
	old, err := a.fetch("FetchOr", target, index, rma.Or, uint64(v), 0)
	return T(old), err
}

// Xor is Add with bitwise exclusive or.
func Xor[T Integer](a *Array[T], target, index int, v T) error {
	return a.apply("Xor", target, index, rma.Xor, uint64(v))
}

// FetchXor is Xor, and returns the old value.
func FetchXor[T Integer](a *Array[T], target, index int, v T) (T, error) {
	old, err := a.fetch("FetchXor", target, index, rma.Xor, uint64(v), 0)
	return T(old), err
}
