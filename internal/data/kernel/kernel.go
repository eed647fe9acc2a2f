// Package kernel combines two vectors element by element: the arithmetic of
// MPI's twelve reduction operations, and of the mean.
//
// A result's bits depend on the operands alone, not on their order, their
// alignment or the CPU. To that end:
//   - every NaN in a result is the positive quiet NaN with no payload, since
//     CPUs disagree on which NaN an operation yields;
//   - Min and Max propagate NaN and take -0 to be below +0, as Go's min and max do;
//   - no multiplication is fused with an addition;
//   - integers wrap around, and logical operations yield 0 or 1.
package kernel

import (
	"reflect"
	"strconv"

	"github.com/mpjgo/mpj/internal/base/half"
)

// Op is a built-in reduction operation. The zero Op is none.
type Op uint8

// The operations. L stands for logical and B for bitwise.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	LAnd
	LOr
	LXor
	BAnd
	BOr
	BXor
	MinLoc
	MaxLoc
	// Avg has no Func. See Mean.
	Avg

	// These serve a Mean. The last two convert a into dst, between a float of 16 bits and float32.
	divide
	midpoint
	widen
	narrow
)

var opNames = [...]string{
	Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max",
	LAnd: "LAnd", LOr: "LOr", LXor: "LXor",
	BAnd: "BAnd", BOr: "BOr", BXor: "BXor",
	MinLoc: "MinLoc", MaxLoc: "MaxLoc", Avg: "Avg",
}

// String returns the name of the operation's constant.
func (op Op) String() string {
	if op < Sum || op > Avg {
		return "Op(" + strconv.Itoa(int(op)) + ")"
	}
	return opNames[op]
}

// Func computes dst[i] = a[i] op b[i] on byte views of three vectors, at any
// alignment. dst may be exactly a or b, but may not overlap them otherwise.
// A Func panics if the lengths differ.
type Func func(dst, a, b []byte)

// Loc is an element of MinLoc and MaxLoc: a value and where it was found.
// Of equal values the one with the lower index wins. A NaN wins against any number.
type Loc[T any] struct {
	Value T
	Index int
}

// table holds a Func for each operation and kind of element that go together.
type table [narrow + 1][half.KindBFloat16 + 1]Func

var best, plain = fastest(), portable()

// Lookup returns the fastest Func that this CPU has for op on elements of the
// given kind, or nil if op does not apply to it. For MinLoc and MaxLoc, kind is
// that of the Loc's Value.
func Lookup(op Op, kind reflect.Kind) Func {
	if op > MaxLoc || kind > half.KindBFloat16 {
		return nil
	}
	return best[op][kind]
}

// Short returns a Func that has less to set up than Lookup's, if there is one for vectors of whole elements, at least one, and of up to size bytes.
func Short(op Op, kind reflect.Kind, size int) Func {
	switch {
	case op >= MinLoc || kind > half.KindBFloat16 || size >= block:
		return nil
	case size == 8 && scalars[op][kind] != nil && (kind != reflect.Int || strconv.IntSize == 64):
		return scalars[op][kind]
	}
	return plain[op][kind]
}
