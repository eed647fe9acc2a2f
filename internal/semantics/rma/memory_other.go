//go:build !unix

package rma

import "errors"

// DefaultHeap is the size of a symmetric heap. It is small, since the system commits all of it.
const DefaultHeap = 256 << 20

// mapZeros falls back on the Go heap, where objects of 64 KiB or more start on a page boundary.
func mapZeros(size int, _ bool) ([]byte, error) {
	if int64(size) > 1<<36 { // make cannot report a failure
		return nil, errors.New("the most is 64 GiB")
	}
	return make([]byte, max(size, 64<<10)), nil
}

// replaceWithZeros leaves the memory to the collector.
func replaceWithZeros([]byte, bool) bool { return false }
