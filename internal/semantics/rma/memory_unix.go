//go:build unix

package rma

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// DefaultHeap is the size of a symmetric heap. It costs only addresses until it is used.
const DefaultHeap = 1 << 30

const readWrite = unix.PROT_READ | unix.PROT_WRITE

func mapFlags(addressesOnly bool) int {
	if addressesOnly {
		return unix.MAP_PRIVATE | unix.MAP_ANON | mapNoReserve
	}
	return unix.MAP_PRIVATE | unix.MAP_ANON
}

// mapZeros returns new memory. With addressesOnly, the system does not ask whether it could back all of it.
func mapZeros(size int, addressesOnly bool) ([]byte, error) {
	// Unlike Mmap, this keeps no record of each mapping.
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(size), readWrite, mapFlags(addressesOnly))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// replaceWithZeros is mapZeros in the place of memory, and reports whether it worked.
func replaceWithZeros(memory []byte, addressesOnly bool) bool {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&memory[0]), uintptr(len(memory)), readWrite, mapFlags(addressesOnly)|unix.MAP_FIXED)
	return err == nil
}
