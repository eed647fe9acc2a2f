package shmem

import (
	"cmp"
	"slices"
)

// minAlign keeps two arrays off one cache line.
const minAlign = 64

// A heap hands out offsets, first fit. Every PE makes the same calls on its own,
// and so gets the same offsets.
type heap struct {
	free []extent // in order, and none touches the next
}

type extent struct{ start, end int }

func newHeap(size int) heap {
	var h heap
	h.release(extent{0, size})
	return h
}

func roundUp(n, align int) int { return (n + align - 1) &^ (align - 1) }

// find returns where size bytes would go, without taking them.
func (h *heap) find(size, align int) (extent, bool) {
	if size == 0 {
		return extent{}, true
	}
	size = roundUp(size, minAlign)
	for _, f := range h.free {
		if start := roundUp(f.start, align); size <= f.end-start {
			return extent{start, start + size}, true
		}
	}
	return extent{}, false
}

// holding returns the index of the free extent that holds all of e, if one does.
func (h *heap) holding(e extent) (int, bool) {
	i, _ := slices.BinarySearchFunc(h.free, e.end, func(f extent, end int) int { return cmp.Compare(f.end, end) })
	return i, i < len(h.free) && h.free[i].start <= e.start
}

// take marks e, which is free, as used.
func (h *heap) take(e extent) {
	if e.start == e.end {
		return
	}
	i, _ := h.holding(e)
	rest := []extent{{h.free[i].start, e.start}, {e.end, h.free[i].end}}
	h.free = slices.Replace(h.free, i, i+1, slices.DeleteFunc(rest, func(f extent) bool { return f.start == f.end })...)
}

func (h *heap) release(e extent) {
	if e.start == e.end {
		return
	}
	i, _ := slices.BinarySearchFunc(h.free, e.start, func(f extent, start int) int { return cmp.Compare(f.end, start) })
	j := i
	for ; j < len(h.free) && h.free[j].start <= e.end; j++ {
		e = extent{min(e.start, h.free[j].start), max(e.end, h.free[j].end)}
	}
	h.free = slices.Replace(h.free, i, j, e)
}

// room returns the free bytes, and the most that lie together.
func (h *heap) room() (total, largest int) {
	for _, f := range h.free {
		total, largest = total+f.end-f.start, max(largest, f.end-f.start)
	}
	return total, largest
}
