//go:build !purego

package crc

import (
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

// Package cpu reports VPCLMULQDQ only beside AVX-512, which many processors that have it lack.
const vpclmulqdq = 1 << 10

var canFold = cpu.X86.HasAVX2 && cpu.X86.HasSSE42 && extendedFeatures()&vpclmulqdq != 0

// extendedFeatures returns ECX of CPUID's leaf 7.
func extendedFeatures() uint32

// factors move the two halves of a 128-bit lane 512 bits along the message.
var factors = [2]uint64{power(512 + 31), power(512 - 33)}

// power returns x^n modulo the polynomial, with its bits reversed as the CRC's are.
func power(n int) uint64 {
	r := uint64(1) << 31
	for range n {
		r = r>>1 ^ r&1*crc32.Castagnoli
	}
	return r
}

func fold(b []byte) uint32 { return foldBy(&factors, b) }

// foldBy reduces b, by carry-less multiplication, to a few bytes that have
// the same CRC, and gives those to the processor's CRC32 instruction.
//
//go:noescape
func foldBy(factors *[2]uint64, b []byte) uint32
