//go:build !race

package raw

import "golang.org/x/sys/cpu"

// Go's copy takes longer to choose a way for a few lines than to copy them, and for many it is a string
// instruction, which is slow on lines that another core has. A loop in assembly cannot be preempted,
// so it stops at vectorsUpTo.
const vectorsFrom, vectorsUpTo = 64, 256 << 10

// CopyAcross is the built-in copy of all of src, where one side is in another core's cache. The two must not overlap.
func CopyAcross(dst, src []byte) {
	if n := len(src); n >= vectorsFrom && n <= vectorsUpTo && cpu.X86.HasAVX2 {
		copyAVX2(&dst[:n][0], &src[0], n)
	} else {
		copy(dst[:n], src)
	}
}

//go:noescape
func copyAVX2(dst, src *byte, n int)

// CanStream reports whether Stream differs from CopyAcross.
func CanStream() bool { return cpu.X86.HasAVX2 }

// Stream is CopyAcross, but writes past the caches.
func Stream(dst, src []byte) {
	n := len(src) &^ 63
	if n == 0 || n > vectorsUpTo || Address(dst)%64 != 0 || !CanStream() {
		CopyAcross(dst, src)
		return
	}
	copy(dst[n:len(src)], src[n:])
	streamAVX2(&dst[0], &src[0], n)
}

//go:noescape
func streamAVX2(dst, src *byte, n int)
