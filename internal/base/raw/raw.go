// Package raw views slices of pointer-free elements as bytes, and back.
//
// The views are sound only when the element type holds no pointers, so that no
// write through them can forge one. Callers establish that with datatype.TypeOf.
package raw

import "unsafe"

// Bytes returns the memory of s.
func Bytes[T any](s []T) []byte {
	var elem T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(elem)))
}

// Slice returns the whole elements that fit in b, which must be aligned for T.
func Slice[T any](b []byte) []T {
	var elem T
	size := int(unsafe.Sizeof(elem))
	if size == 0 || len(b) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/size)
}
