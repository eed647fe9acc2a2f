package kernel

import "unsafe"

// views reinterprets three byte slices as vectors of T. It is kept small enough
// to be inlined.
//
// This is sound because every T here is free of pointers and accepts any bit
// pattern, and no view reaches past its bytes. The views may be misaligned,
// which amd64 and arm64 allow.
func views[T any](dst, a, b []byte) (d, x, y []T) {
	checkLengths(dst, a, b)
	n := uintptr(len(dst)) / unsafe.Sizeof(d[0])
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

func checkLengths(dst, a, b []byte) {
	if len(a) != len(dst) || len(b) != len(dst) {
		panic("kernel: the operands differ in length")
	}
}
