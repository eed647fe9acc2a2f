package rma

import "sync/atomic"

const pageLength = 32

// A sparse is an array with an entry for each rank, which takes memory only near the
// entries in use. It is safe for concurrent use if T is. The zero value is ready.
type sparse[T any] struct {
	head  [pageLength]T
	pages atomic.Pointer[[]atomic.Pointer[[pageLength]T]]
}

// find returns entry i, or nil in place of one that still has its zero value.
func (s *sparse[T]) find(i int) *T {
	if uint(i) < pageLength {
		return &s.head[i]
	}
	if pages := s.pages.Load(); pages != nil {
		if page := (*pages)[uint(i)/pageLength].Load(); page != nil {
			return &page[uint(i)%pageLength]
		}
	}
	return nil
}

// at returns entry i of size, which is the same in every call.
func (s *sparse[T]) at(i, size int) *T {
	if entry := s.find(i); entry != nil {
		return entry
	}
	if s.pages.Load() == nil {
		pages := make([]atomic.Pointer[[pageLength]T], (size+pageLength-1)/pageLength)
		s.pages.CompareAndSwap(nil, &pages)
	}
	(*s.pages.Load())[i/pageLength].CompareAndSwap(nil, new([pageLength]T))
	return s.find(i)
}
