package kernel

import (
	"reflect"
	"unsafe"
)

// scalars has the kernels for one element of 8 bytes, which most short reductions are.
var scalars = table{
	Sum: {reflect.Float64: sumOne[float64], reflect.Int64: sumOne[int64], reflect.Int: sumOne[int]},
	Min: {reflect.Float64: minOne[float64], reflect.Int64: minOne[int64], reflect.Int: minOne[int]},
	Max: {reflect.Float64: maxOne[float64], reflect.Int64: maxOne[int64], reflect.Int: maxOne[int]},
}

func sumOne[T ordered](dst, a, b []byte) { *only[T](dst) = canonical(*only[T](a) + *only[T](b)) }
func minOne[T ordered](dst, a, b []byte) { *only[T](dst) = canonical(min(*only[T](a), *only[T](b))) }
func maxOne[T ordered](dst, a, b []byte) { *only[T](dst) = canonical(max(*only[T](a), *only[T](b))) }

// only returns the one element in b. The cast is sound for the same reasons as in views.
func only[T ordered](b []byte) *T { return (*T)(unsafe.Pointer(unsafe.SliceData(b))) }
