package rma

// This file views bytes as words, for sync/atomic. Each view is of pointer-free
// memory, and aligned: storeWord tests that, and the callers of Atomic.apply
// promise it. An integer of 1 or 2 bytes is reached through the 4-byte word around
// it, which exists because regions that take Atomics are whole pages.

import (
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// An AtomicOp is what an Atomic does.
type AtomicOp uint8

// The atomic operations. Each yields the old value. Programs spin on the first three.
const (
	Load AtomicOp = iota
	Swap
	CompareSwap
	Add
	And
	Or
	Xor
	atomicOps
)

// An Atomic is a CPU atomic on an aligned word of 1, 2, 4 or 8 bytes. Bits of
// Value and Compare above that width are ignored.
type Atomic struct {
	Op             AtomicOp
	Width          uint8
	Value, Compare uint64
}

func (a Atomic) next(old, mask uint64) uint64 {
	switch a.Op {
	case Swap:
		return a.Value
	case CompareSwap:
		if old == a.Compare&mask {
			return a.Value
		}
	case Add:
		return old + a.Value
	case And:
		return old & a.Value
	case Or:
		return old | a.Value
	case Xor:
		return old ^ a.Value
	}
	return old
}

func (a Atomic) apply(word []byte) uint64 {
	p := unsafe.Pointer(unsafe.SliceData(word))
	if a.Width != 8 {
		return a.applyNarrow(p)
	}
	w := (*uint64)(p)
	switch a.Op {
	case Add:
		return atomic.AddUint64(w, a.Value) - a.Value
	case Swap:
		return atomic.SwapUint64(w, a.Value)
	}
	for {
		old := atomic.LoadUint64(w)
		if next := a.next(old, ^uint64(0)); next == old || atomic.CompareAndSwapUint64(w, old, next) {
			return old
		}
	}
}

func (a Atomic) applyNarrow(p unsafe.Pointer) uint64 {
	if a.Width == 4 && a.Op == Add {
		return uint64(atomic.AddUint32((*uint32)(p), uint32(a.Value)) - uint32(a.Value))
	}
	within := int(uintptr(p) % 4)
	w := (*uint32)(unsafe.Add(p, -within))
	if cpu.IsBigEndian {
		within = 4 - int(a.Width) - within
	}
	shift, mask := 8*within, uint64(1)<<(8*a.Width)-1
	for {
		whole := atomic.LoadUint32(w)
		old := uint64(whole) >> shift & mask
		next := a.next(old, mask) & mask
		if next == old || atomic.CompareAndSwapUint32(w, whole, whole^uint32((old^next)<<shift)) {
			return old
		}
	}
}

// storeWord copies src to dst atomically if dst is an aligned word, and reports whether it was.
func storeWord(dst, src []byte) bool {
	switch p := unsafe.Pointer(unsafe.SliceData(dst)); {
	case len(dst) == 8 && uintptr(p)%8 == 0:
		atomic.StoreUint64((*uint64)(p), binary.NativeEndian.Uint64(src))
	case len(dst) == 4 && uintptr(p)%4 == 0:
		atomic.StoreUint32((*uint32)(p), binary.NativeEndian.Uint32(src))
	default:
		return false
	}
	return true
}

// storeInOrder is storeWord of 8 bytes without a fence, where the CPU keeps plain stores whole and in order.
func storeInOrder(dst, src []byte) bool {
	p := unsafe.Pointer(unsafe.SliceData(dst))
	if runtime.GOARCH != "amd64" || len(dst) != 8 || uintptr(p)%8 != 0 {
		return false
	}
	*(*uint64)(p) = binary.NativeEndian.Uint64(src)
	return true
}

// Bits returns the memory of v, which has 1, 2, 4 or 8 bytes and no pointers, as an Atomic's operand.
func Bits[T any](v T) uint64 {
	switch p := unsafe.Pointer(&v); unsafe.Sizeof(v) {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}

// FromBits undoes Bits.
func FromBits[T any](bits uint64) (v T) {
	switch p := unsafe.Pointer(&v); unsafe.Sizeof(v) {
	case 1:
		*(*uint8)(p) = uint8(bits)
	case 2:
		*(*uint16)(p) = uint16(bits)
	case 4:
		*(*uint32)(p) = uint32(bits)
	default:
		*(*uint64)(p) = bits
	}
	return v
}
