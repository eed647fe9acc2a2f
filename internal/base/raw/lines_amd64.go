//go:build !race

package raw

import (
	"math"

	"golang.org/x/sys/cpu"
)

// Go's copy takes longer to choose a way for a few lines than to copy them, and for many it is a string
// instruction, which on most processors is slow on lines that another core has. A loop in assembly
// cannot be preempted, so it stops at vectorsUpTo.
const vectorsFrom, vectorsUpTo = 64, 256 << 10

// stringsFrom is the size from which both copies use the string instruction all the same. From Zen 5 on,
// that takes whole lines from another core without fetching them, and beats the vectors and a trip through memory.
var stringsFrom = func() int {
	const zen5 = 0x1a // Intel has no family this high
	if family() >= zen5 {
		return 6 << 10
	}
	return math.MaxInt
}()

func family() int {
	id := int(signature())
	return id>>8&0xf + id>>20&0xff
}

// signature returns CPUID's family, model and stepping.
func signature() uint32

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

// Stream is CopyAcross, but does not fetch what it overwrites: it writes past the caches, or see stringsFrom.
func Stream(dst, src []byte) {
	n := len(src) &^ 63
	if n == 0 || n > vectorsUpTo || n >= stringsFrom || Address(dst)%64 != 0 || !CanStream() {
		CopyAcross(dst, src)
		return
	}
	copy(dst[n:len(src)], src[n:])
	streamAVX2(&dst[0], &src[0], n)
}

//go:noescape
func streamAVX2(dst, src *byte, n int)
