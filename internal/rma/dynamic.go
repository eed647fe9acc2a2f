package rma

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// maxDynamic bounds the offsets of a Dynamic window, so that they fit a record (gather.go).
const maxDynamic = min(1<<47, MaxSize)

// ErrAttach is the cause when memory cannot be attached or detached.
var ErrAttach = errors.New("cannot change the window's memory")

var errNotDynamic = fmt.Errorf("%w: only one from WinCreateDynamic allows that", ErrAttach)

// attachments are the pieces of memory of a Dynamic window's region.
type attachments struct {
	mu        sync.RWMutex // guards the rest
	pieces    []piece      // by offset
	byAddress []piece
	next      int // where the search for free offsets starts, so that a stale one fails for as long as possible
}

type piece struct {
	offset int
	memory []byte
}

// after returns the index of the first piece that ends after an offset.
func (a *attachments) after(offset int) int {
	return sort.Search(len(a.pieces), func(i int) bool { return a.pieces[i].offset+len(a.pieces[i].memory) > offset })
}

// overlapping returns the index in byAddress of a piece that shares a byte with memory or, if none does, where memory belongs.
func (a *attachments) overlapping(memory []byte) (int, bool) {
	i := sort.Search(len(a.byAddress), func(i int) bool {
		p := a.byAddress[i].memory
		return raw.Address(p)+uintptr(len(p)) > raw.Address(memory)
	})
	return i, i < len(a.byAddress) && raw.Meet(a.byAddress[i].memory, memory)
}

func (a *attachments) at(offset, size int) ([]byte, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if i := a.after(offset); i < len(a.pieces) {
		if p := a.pieces[i]; offset >= p.offset && size >= 0 && size <= len(p.memory)-(offset-p.offset) {
			return p.memory[offset-p.offset:][:size], true
		}
	}
	return nil, false
}

// Attach adds memory to the caller's region, and returns its offset. An unused
// element lies between any two pieces, so no access runs from one into the next.
func (w *Window) Attach(memory []byte) (offset int, err error) {
	a, gap := &w.own.attachments, w.own.unit
	a.mu.Lock()
	defer a.mu.Unlock()
	place, overlaps := a.overlapping(memory)
	switch {
	case !w.dynamic:
		return 0, errNotDynamic
	case len(memory) == 0:
		return 0, fmt.Errorf("%w: the slice is empty", ErrAttach)
	case overlaps:
		return 0, fmt.Errorf("%w: the slice overlaps one that is attached; Detach that first", ErrAttach)
	}
	for _, end := range []int{a.next, 0} {
		i := a.after(end)
		for ; i < len(a.pieces) && a.pieces[i].offset-end < len(memory)+2*gap; i++ {
			end = a.pieces[i].offset + len(a.pieces[i].memory)
		}
		if offset = end + gap; len(memory) <= maxDynamic-offset {
			a.pieces, a.next = slices.Insert(a.pieces, i, piece{offset, memory}), offset+len(memory)
			a.byAddress = slices.Insert(a.byAddress, place, piece{offset, memory})
			return offset, nil
		}
	}
	return 0, fmt.Errorf("%w: the window has no room for %d more bytes", ErrNoMem, len(memory))
}

// Detach undoes the Attach of the same slice.
func (w *Window) Detach(memory []byte) error {
	if !w.dynamic {
		return errNotDynamic
	}
	a := &w.own.attachments
	a.mu.Lock()
	defer a.mu.Unlock()
	place, found := a.overlapping(memory)
	if !found || len(a.byAddress[place].memory) != len(memory) || &a.byAddress[place].memory[0] != &memory[0] {
		return fmt.Errorf("%w: the slice is not one that was given to Attach", ErrAttach)
	}
	i := a.after(a.byAddress[place].offset)
	a.pieces, a.byAddress = slices.Delete(a.pieces, i, i+1), slices.Delete(a.byAddress, place, place+1)
	return nil
}
