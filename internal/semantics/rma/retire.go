package rma

import (
	"sync"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// retired holds the addresses that are never used again, as ranges that do not touch.
var retired = struct {
	sync.Mutex
	byStart, byEnd map[uintptr][]byte
}{byStart: map[uintptr][]byte{}, byEnd: map[uintptr][]byte{}}

// retire frees the pages of what an arena gave, which may be nil, and keeps its addresses reserved for ever.
// It maps the retired neighbours anew with it, since the system frees only the page tables that lie within one call's range.
func retire(memory []byte) {
	if !dropPages(memory) {
		return
	}
	memory = memory[:cap(memory)]
	start, end := bounds(memory)
	retired.Lock()
	defer retired.Unlock()
	below, above := retired.byEnd[start], retired.byStart[end]
	if size := uint64(len(below)) + uint64(len(memory)) + uint64(len(above)); size <= MaxSize {
		delete(retired.byEnd, start)
		delete(retired.byStart, end)
		if below != nil {
			memory = below
		}
		memory = unsafe.Slice(&memory[0], size)
		dropPages(memory)
	}
	start, end = bounds(memory)
	retired.byStart[start], retired.byEnd[end] = memory, memory
}

func bounds(memory []byte) (start, end uintptr) {
	start = raw.Address(memory)
	return start, start + uintptr(len(memory))
}
