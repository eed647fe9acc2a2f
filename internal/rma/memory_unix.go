//go:build unix

package rma

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// DefaultHeap is the size of a symmetric heap. It costs only addresses until it is used.
const DefaultHeap = 1 << 30

// Map returns size bytes of zeroed direct memory, on a page boundary. No page
// exists until it is touched, so each lies near the rank that touches it first.
func Map(size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("%w: the system refused %d bytes: %w", ErrNoMem, size, err)
	}
	return memory, nil
}

// Discard gives the pages of what Map returned back to the system. The addresses
// stay mapped and are never used again, so a stale slice does no harm.
func Discard(memory []byte) {
	if len(memory) > 0 {
		_ = unix.Madvise(memory, unix.MADV_DONTNEED) // if it fails, the pages merely stay
	}
}
