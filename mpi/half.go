package mpi

import "github.com/mpjgo/mpj/internal/base/half"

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
