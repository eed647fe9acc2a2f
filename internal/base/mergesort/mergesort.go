// Package mergesort is a stable sort with scratch memory. slices.SortStableFunc uses
// none, and so moves each element O(log² n) times.
package mergesort

import (
	"math/bits"
	"slices"
)

// insertionMax is the longest slice that is sorted by insertion.
const insertionMax = 8

// Sort sorts s, and keeps equal elements in order. scratch has at least len(s)/2 elements.
func Sort[T any](s, scratch []T, cmp func(a, b T) int) {
	descending := 1
	for descending < len(s) && cmp(s[descending], s[descending-1]) < 0 {
		descending++
	}
	if descending >= len(s) {
		slices.Reverse(s)
		return
	}
	sort(s, scratch, cmp)
}

func sort[T any](s, scratch []T, cmp func(a, b T) int) {
	if len(s) > insertionMax {
		mid := len(s) / 2
		sort(s[:mid], scratch, cmp)
		sort(s[mid:], scratch, cmp)
		merge(s, mid, scratch, cmp)
		return
	}
	for i := 1; i < len(s); i++ {
		next, j := s[i], i
		for ; j > 0 && cmp(next, s[j-1]) < 0; j-- {
			s[j] = s[j-1]
		}
		s[j] = next
	}
}

// Merge is Sort for an s that consists of sorted runs of the given lengths.
func Merge[T any](s []T, lengths []int, scratch []T, cmp func(a, b T) int) {
	if len(lengths) < 2 {
		return
	}
	left, right, mid := lengths[:len(lengths)/2], lengths[len(lengths)/2:], 0
	for _, n := range left {
		mid += n
	}
	Merge(s[:mid], left, scratch, cmp)
	Merge(s[mid:], right, scratch, cmp)
	merge(s, mid, scratch, cmp)
}

// merge merges s[:mid] and s[mid:]. It moves the shorter one to scratch, and fills s from that end.
func merge[T any](s []T, mid int, scratch []T, cmp func(a, b T) int) {
	if mid == 0 || mid == len(s) || cmp(s[mid], s[mid-1]) >= 0 {
		return
	}
	if mid <= len(s)-mid {
		left := scratch[:mid]
		copy(left, s)
		i, j := 0, mid
		for i < len(left) && j < len(s) {
			// A choice by index needs no branch, which random input would mispredict half the time.
			pair := [2]T{left[i], s[j]}
			fromRight := uint(cmp(pair[1], pair[0])) >> (bits.UintSize - 1)
			s[i+j-mid] = pair[fromRight]
			i, j = i+1-int(fromRight), j+int(fromRight)
		}
		copy(s[i+j-mid:], left[i:])
		return
	}
	right := scratch[:len(s)-mid]
	copy(right, s[mid:])
	i, j := mid, len(right)
	for i > 0 && j > 0 {
		pair := [2]T{right[j-1], s[i-1]}
		fromLeft := uint(cmp(pair[0], pair[1])) >> (bits.UintSize - 1)
		s[i+j-1] = pair[fromLeft]
		i, j = i-int(fromLeft), j-1+int(fromLeft)
	}
	copy(s, right[:j])
}
