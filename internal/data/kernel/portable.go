package kernel

import (
	"math"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/half"
)

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
}

type float interface{ float32 | float64 }

type ordered interface{ integer | float }

// portable returns the kernels written in Go. They define the results that
// the vector kernels must match.
func portable() *table {
	t := new(table)
	addInteger[int](t)
	addInteger[int8](t)
	addInteger[int16](t)
	addInteger[int32](t)
	addInteger[int64](t)
	addInteger[uint](t)
	addInteger[uint8](t)
	addInteger[uint16](t)
	addInteger[uint32](t)
	addInteger[uint64](t)
	addInteger[uintptr](t)
	addOrdered[float32](t)
	addOrdered[float64](t)
	t[divide][reflect.Float32], t[divide][reflect.Float64] = quotient[float32], quotient[float64]
	addNarrowFloat(t, half.KindFloat16, half.NewFloat16)
	addNarrowFloat(t, half.KindBFloat16, half.NewBFloat16)
	t[Sum][reflect.Complex64] = sum[float32]
	t[Sum][reflect.Complex128] = sum[float64]
	t[Prod][reflect.Complex64] = complexProd[float32]
	t[Prod][reflect.Complex128] = complexProd[float64]
	for _, op := range []Op{LAnd, LOr, LXor} {
		t[op][reflect.Bool] = t[op][reflect.Uint8]
	}
	return t
}

func addOrdered[T ordered](t *table) {
	k := reflect.TypeFor[T]().Kind()
	t[Sum][k], t[Prod][k] = sum[T], prod[T]
	t[Min][k], t[Max][k] = minimum[T], maximum[T]
	t[MinLoc][k], t[MaxLoc][k] = minLoc[T], maxLoc[T]
}

func addInteger[T integer](t *table) {
	addOrdered[T](t)
	k := reflect.TypeFor[T]().Kind()
	t[LAnd][k], t[LOr][k], t[LXor][k] = logicalAnd[T], logicalOr[T], logicalXor[T]
	t[BAnd][k], t[BOr][k], t[BXor][k] = bitAnd[T], bitOr[T], bitXor[T]
}

// quietNaN is the only NaN that a kernel writes. As a float32 it is 0x7FC00000.
const quietNaN = 0x7FF8 << 48

func isNaN[T ordered](v T) bool { return v != v }

// canonical replaces any NaN by quietNaN. It costs integers nothing.
func canonical[T ordered](v T) T {
	if v != v {
		return T(math.Float64frombits(quietNaN))
	}
	return v
}

func sum[T ordered](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(x[i] + y[i])
	}
}

func prod[T ordered](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(x[i] * y[i])
	}
}

func quotient[T float](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(x[i] / y[i])
	}
}

func minimum[T ordered](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(min(x[i], y[i]))
	}
}

func maximum[T ordered](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(max(x[i], y[i]))
	}
}

// complexProd works in float64, as Go's own complex product does. The
// conversion around each product forbids the compiler to fuse it.
func complexProd[T float](dst, a, b []byte) {
	d, x, y := views[[2]T](dst, a, b)
	for i := range d {
		xr, xi, yr, yi := float64(x[i][0]), float64(x[i][1]), float64(y[i][0]), float64(y[i][1])
		d[i][0] = canonical(T(float64(xr*yr) - float64(xi*yi)))
		d[i][1] = canonical(T(float64(xr*yi) + float64(xi*yr)))
	}
}

func truth[T integer](b bool) T {
	if b {
		return 1
	}
	return 0
}

func logicalAnd[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth[T](x[i] != 0) & truth[T](y[i] != 0)
	}
}

func logicalOr[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth[T](x[i]|y[i] != 0)
	}
}

func logicalXor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth[T]((x[i] != 0) != (y[i] != 0))
	}
}

func bitAnd[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

func bitOr[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

func bitXor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}

func minLoc[T ordered](dst, a, b []byte) {
	d, x, y := views[Loc[T]](dst, a, b)
	for i := range d {
		d[i] = locate(min(x[i].Value, y[i].Value), x[i], y[i])
	}
}

func maxLoc[T ordered](dst, a, b []byte) {
	d, x, y := views[Loc[T]](dst, a, b)
	for i := range d {
		d[i] = locate(max(x[i].Value, y[i].Value), x[i], y[i])
	}
}

// locate pairs the winning value v with the lowest index at which it was found.
func locate[T ordered](v T, x, y Loc[T]) Loc[T] {
	index := math.MaxInt
	if x.Value == v || isNaN(x.Value) {
		index = x.Index
	}
	if y.Value == v || isNaN(y.Value) {
		index = min(index, y.Index)
	}
	return Loc[T]{canonical(v), index}
}
