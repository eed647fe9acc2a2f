package raw

import "unsafe"

// Address returns where b starts. It is only for comparing, and only for memory
// that does not move meanwhile: on the heap or direct, as all is that reaches a device.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Meet reports whether a and b share a byte.
func Meet(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 && Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}
