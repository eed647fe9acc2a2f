package mpi

import (
	"reflect"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/kernel"
)

// A Float16 is an IEEE 754 binary16, and its method Float32 gives the number. Reductions compute with it in
// float32, and round to nearest even after each operation. Go's own operators see only its bits, a
// uint16, and so does this package in a type that is defined from it.
type Float16 = half.Float16

// A BFloat16 is like a [Float16], but has the range of a float32, and 8 bits of precision in place of 11.
type BFloat16 = half.BFloat16

// NewFloat16 rounds f to nearest even. From 65,520 on, the result is infinite.
func NewFloat16(f float32) Float16 { return half.NewFloat16(f) }

// NewBFloat16 rounds f to nearest even.
func NewBFloat16(f float32) BFloat16 { return half.NewBFloat16(f) }

// Narrow rounds float32s into dst. Like copy, it returns how many: the length of the shorter slice.
func Narrow[H Float16 | BFloat16](dst []H, src []float32) int {
	n := min(len(dst), len(src))
	kernel.Narrow(half.KindOf(reflect.TypeFor[H]()), raw.Bytes(dst[:n]), raw.Bytes(src[:n]))
	return n
}

// Widen is [Narrow] in the other direction, in which no number changes.
func Widen[H Float16 | BFloat16](dst []float32, src []H) int {
	n := min(len(dst), len(src))
	kernel.Widen(half.KindOf(reflect.TypeFor[H]()), raw.Bytes(dst[:n]), raw.Bytes(src[:n]))
	return n
}
