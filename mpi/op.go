package mpi

import (
	"fmt"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// Integer is the integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the types that have an order.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is the types that can be added and multiplied.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Logical is the types that have a truth value. An integer is true unless it is 0.
type Logical interface{ Integer | ~bool }

// An Op is a reduction operation on elements of type T. Pass a built-in one by
// its name, as in mpi.Sum, or make one with [NewOp].
type Op[T any] func() Reducer[T]

// A Reducer is what an Op yields. Programs need not call an Op themselves.
type Reducer[T any] struct{ reducer }

type reducer struct {
	builtin kernel.Op
	value   reflect.Kind // of a Loc's Value
	user    *coll.UserOp
}

// Sum adds. Integers wrap around.
func Sum[T Number]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.Sum}} }

// Avg takes the mean, in the forms of Reduce, Allreduce and ReduceScatter. That of integers is exact, and then
// truncated toward zero. They, and more than two Float16s, are summed in a wider type, so as not to overflow, and take longer.
func Avg[T Number]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.Avg}} }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.Prod}} }

// Min takes the least. As with Go's min, any NaN makes the result NaN.
func Min[T Real]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.Min}} }

// Max takes the greatest. As with Go's max, any NaN makes the result NaN.
func Max[T Real]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.Max}} }

// LAnd is logical and.
func LAnd[T Logical]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.LAnd}} }

// LOr is logical or.
func LOr[T Logical]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.LOr}} }

// LXor is logical exclusive or.
func LXor[T Logical]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.LXor}} }

// BAnd is bitwise and.
func BAnd[T Integer]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.BAnd}} }

// BOr is bitwise or.
func BOr[T Integer]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.BOr}} }

// BXor is bitwise exclusive or.
func BXor[T Integer]() Reducer[T] { return Reducer[T]{reducer{builtin: kernel.BXor}} }

// A Loc is a value and where it was found: an element for MinLoc and MaxLoc.
type Loc[T Real] struct {
	Value T
	Index int
}

// MinLoc takes the least Value and, among equal ones, the least Index.
func MinLoc[T Real]() Reducer[Loc[T]] { return locate[T](kernel.MinLoc) }

// MaxLoc takes the greatest Value and, among equal ones, the least Index.
func MaxLoc[T Real]() Reducer[Loc[T]] { return locate[T](kernel.MaxLoc) }

func locate[T Real](op kernel.Op) Reducer[Loc[T]] {
	return Reducer[Loc[T]]{reducer{builtin: op, value: half.KindOf(reflect.TypeFor[T]())}}
}

// NewOp returns the user's own operation, which must be associative. combine sets
// acc[i] = acc[i] ∘ next[i], where acc is from lower ranks, and leaves next alone.
// It may run on any segment that is whole instances of the call's datatype, on any
// goroutine, and concurrently. If the operation is commutative, ranks may be combined out of order. The only call of
// this package that it may make is [Comm.Abort].
func NewOp[T any](combine func(acc, next []T), commutative bool) Op[T] {
	if combine == nil {
		return nil
	}
	user := &coll.UserOp{
		Combine:     func(acc, next []byte) { combine(raw.Slice[T](acc), raw.Slice[T](next)) },
		Commutative: commutative,
		Code:        reflect.ValueOf(combine).Pointer(),
	}
	return func() Reducer[T] { return Reducer[T]{reducer{user: user}} }
}

// Commutative reports whether op may combine ranks out of order, as every built-in one may.
func (op Op[T]) Commutative() bool {
	user := reducerOf(op).user
	return user == nil || user.Commutative
}

func reducerOf[T any](op Op[T]) reducer {
	if op == nil {
		return reducer{}
	}
	return op().reducer
}

// resolve sets op to the operation on elements of type t.
func (r reducer) resolve(op *coll.Op, t datatype.Type) error {
	if op.User = r.user; r.user != nil {
		return nil
	}
	kind := r.value
	if kind == reflect.Invalid {
		kind = t.Kind()
	}
	if r.builtin != 0 {
		op.Builtin, op.Kernel = r.builtin, kernel.Lookup(r.builtin, kind)
	}
	switch {
	case op.Kernel != nil:
	case r.builtin == kernel.Avg:
		return fmt.Errorf("%w: Avg is for Reduce, Allreduce and ReduceScatter; use Sum, and divide", ErrArg)
	case r.builtin != 0 && r.builtin < kernel.Avg:
		return fmt.Errorf("%w: %v does not apply to %v; use an integer type", ErrArg, r.builtin, t)
	default:
		return fmt.Errorf("%w: the operation is nil, or only for windows; pass one such as mpi.Sum", ErrArg)
	}
	op.Exact = kind < reflect.Float32 || r.builtin != kernel.Sum && r.builtin != kernel.Prod
	return nil
}
