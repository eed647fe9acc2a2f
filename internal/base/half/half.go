// Package half has the two floating-point types of 16 bits. Package mpi exports them.
package half

import (
	"math"
	"reflect"
)

// A Float16 holds the bits of an IEEE 754 binary16: 5 of exponent and 10 of fraction.
type Float16 uint16

// A BFloat16 holds the upper half of a float32: 8 bits of exponent and 7 of fraction.
type BFloat16 uint16

// The kinds of the two types, which follow those of package reflect.
const (
	KindFloat16 = reflect.UnsafePointer + 1 + iota
	KindBFloat16
)

// KindOf is t.Kind, but tells the two types from uint16.
func KindOf(t reflect.Type) reflect.Kind {
	switch t {
	case reflect.TypeFor[Float16]():
		return KindFloat16
	case reflect.TypeFor[BFloat16]():
		return KindBFloat16
	}
	return t.Kind()
}

// Is reports whether a kind is one of the two.
func Is(kind reflect.Kind) bool { return kind == KindFloat16 || kind == KindBFloat16 }

// KindName is kind.String, for these kinds too.
func KindName(kind reflect.Kind) string {
	if Is(kind) {
		return [...]string{"Float16", "BFloat16"}[kind-KindFloat16]
	}
	return kind.String()
}

// Bits of a float32.
const (
	signBit  = 1 << 31
	infinity = 0xFF << 23
	rebias   = (127 - 15) << 23 // what its exponent has more than a Float16's
)

// shiftRounding returns bits >> n, rounded to nearest even.
func shiftRounding(bits uint32, n uint) uint32 { return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n }

// NewFloat16 rounds f to nearest even. From 65,520 on, the result is infinite.
func NewFloat16(f float32) Float16 {
	bits := math.Float32bits(f)
	sign, size := bits&signBit>>16, bits&^signBit
	switch {
	case size > infinity:
		return Float16(sign | 0x7E00)
	case size > rebias+1<<23:
		return Float16(sign | min(shiftRounding(size-rebias, 13), 0x7C00))
	}
	// From 0.5 to 1, float32s are as far apart as subnormal Float16s, so the addition rounds.
	return Float16(sign | (math.Float32bits(math.Float32frombits(size)+0.5) - math.Float32bits(0.5)))
}

// Float32 returns the same number.
func (h Float16) Float32() float32 {
	sign, size := uint32(h)>>15<<31, uint32(h)&0x7FFF
	switch {
	case size >= 0x7C00:
		return math.Float32frombits(sign | infinity | size<<13)
	case size >= 1<<10:
		return math.Float32frombits(sign | (size<<13 + rebias))
	}
	return math.Float32frombits(sign | math.Float32bits(float32(size)*0x1p-24))
}

// NewBFloat16 rounds f to nearest even.
func NewBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if bits&^signBit > infinity {
		return BFloat16(bits&signBit>>16 | 0x7FC0)
	}
	return BFloat16(shiftRounding(bits, 16))
}

// Float32 returns the same number.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }
