package datatype

// This file moves small blocks without a bounds check or a call for each. That
// is sound because copyBlocks first checks, without overflow, that the first and
// the last block lie inside the slice, and all the others lie between them. The
// blocks are byte arrays, so they hold no pointers and need no alignment.

import (
	"math/bits"
	"unsafe"
)

// copyBlocks copies count > 0 blocks of size > 0 bytes.
func copyBlocks(dst []byte, to, dstride int, src []byte, from, sstride, size, count int) {
	if !inside(len(dst), to, dstride, size, count) || !inside(len(src), from, sstride, size, count) {
		panic("datatype: layout reaches outside its slice")
	}
	d, s := unsafe.Pointer(&dst[to]), unsafe.Pointer(&src[from])
	switch size {
	case 1:
		moveBlocks[[1]byte](d, dstride, s, sstride, count)
	case 2:
		moveBlocks[[2]byte](d, dstride, s, sstride, count)
	case 4:
		moveBlocks[[4]byte](d, dstride, s, sstride, count)
	case 8:
		moveBlocks[[8]byte](d, dstride, s, sstride, count)
	case 12:
		moveBlocks[[12]byte](d, dstride, s, sstride, count)
	case 16:
		moveBlocks[[16]byte](d, dstride, s, sstride, count)
	case 24:
		moveBlocks[[24]byte](d, dstride, s, sstride, count)
	case 32:
		moveBlocks[[32]byte](d, dstride, s, sstride, count)
	default:
		for range count {
			copy(dst[to:to+size], src[from:from+size])
			to, from = to+dstride, from+sstride
		}
	}
}

// inside reports whether count blocks, the first at offset at, lie in length bytes.
func inside(length, at, stride, size, count int) bool {
	if at < 0 || at > length-size {
		return false
	}
	room := length - size - at
	if stride < 0 {
		room, stride = at, -stride
	}
	hi, reach := bits.Mul(uint(stride), uint(count-1))
	return hi == 0 && reach <= uint(room)
}

// moveBlocks keeps offsets, not pointers, since a pointer must not step past the last block.
func moveBlocks[B any](dst unsafe.Pointer, dstride int, src unsafe.Pointer, sstride, count int) {
	to, from := 0, 0
	for ; count >= 2; count -= 2 {
		a, b := *(*B)(unsafe.Add(src, from)), *(*B)(unsafe.Add(src, from+sstride))
		*(*B)(unsafe.Add(dst, to)) = a
		*(*B)(unsafe.Add(dst, to+dstride)) = b
		to, from = to+2*dstride, from+2*sstride
	}
	if count == 1 {
		*(*B)(unsafe.Add(dst, to)) = *(*B)(unsafe.Add(src, from))
	}
}
