//go:build !unix

package rma

import "fmt"

// DefaultHeap is the size of a symmetric heap. It is small, since the system commits all of it.
const DefaultHeap = 256 << 20

// Map falls back on the Go heap, where objects of 64 KiB or more start on a page boundary.
func Map(size int) ([]byte, error) {
	const most = 1 << 36 // make cannot report a failure
	if int64(size) > most {
		return nil, fmt.Errorf("%w: %d bytes, where the most is 64 GiB", ErrNoMem, size)
	}
	return make([]byte, max(size, 64<<10))[:size], nil
}

// Discard leaves the memory to the collector.
func Discard([]byte) {}
