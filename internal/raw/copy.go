package raw

import "unsafe"

const (
	// From streamsFrom bytes on, Go's copy on amd64 writes past the caches, and whoever
	// reads the result has to fetch it from memory. That pays only if it would not fit them.
	streamsFrom, cachedUpTo = 1 << 20, 2 << 20
	cachedPiece             = 256 << 10
)

// Copy is the built-in copy of all of src, for a result that is about to be read.
func Copy(dst, src []byte) {
	dst = dst[:len(src)]
	if len(src) >= streamsFrom && len(src) <= cachedUpTo && !startsInside(dst, src) {
		for ; len(src) > cachedPiece; dst, src = dst[cachedPiece:], src[cachedPiece:] {
			copy(dst, src[:cachedPiece])
		}
	}
	copy(dst, src)
}

// startsInside only compares addresses, of memory too large for a stack, which alone could move.
func startsInside(a, b []byte) bool {
	return uintptr(unsafe.Pointer(&a[0]))-uintptr(unsafe.Pointer(&b[0])) < uintptr(len(b))
}
