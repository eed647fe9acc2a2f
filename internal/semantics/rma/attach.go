package rma

import (
	"errors"
	"fmt"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// maxDynamic bounds the offsets of a Dynamic window, so that they fit a record (bundle.go).
const maxDynamic = min(1<<47, MaxSize)

// ErrAttach is the cause when memory cannot be attached or detached.
var ErrAttach = errors.New("cannot change the window's memory")

var errNotDynamic = fmt.Errorf("%w: only one from WinCreateDynamic allows that", ErrAttach)

// attachments are the memory of a Dynamic window's region.
type attachments struct {
	mu                  sync.RWMutex // guards the rest
	byOffset, byAddress *treap
	next                int // where the search for free offsets starts, so that a stale one fails for as long as possible
}

func endAddress(memory []byte) uint64 { return uint64(raw.Address(memory)) + uint64(len(memory)) }

// overlapping returns an attachment that shares a byte with memory, or nil.
func (a *attachments) overlapping(memory []byte) *attachment {
	if p := a.byAddress.after(uint64(raw.Address(memory))); p != nil && raw.Meet(p.memory, memory) {
		return p
	}
	return nil
}

func (a *attachments) at(offset, size int) ([]byte, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if p := a.byOffset.after(uint64(offset)); p != nil && offset >= p.offset && size >= 0 && size <= p.end()-offset {
		return p.memory[offset-p.offset:][:size], true
	}
	return nil, false
}

// Attach adds memory to the caller's region, and returns its offset. An unused
// element lies between any two attachments, so no access runs from one into the next.
func (w *Window) Attach(memory []byte) (offset int, err error) {
	a, gap := &w.own.attachments, w.own.unit
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !w.dynamic:
		return 0, errNotDynamic
	case len(memory) == 0:
		return 0, fmt.Errorf("%w: the slice is empty", ErrAttach)
	case a.overlapping(memory) != nil:
		return 0, fmt.Errorf("%w: the slice overlaps one that is attached; Detach that first", ErrAttach)
	}
	for _, end := range []int{a.next, 0} {
		for p := a.byOffset.after(uint64(end)); p != nil && p.offset-end < len(memory)+2*gap; p = a.byOffset.after(uint64(end)) {
			end = p.end()
		}
		if offset = end + gap; len(memory) <= maxDynamic-offset {
			p := &attachment{offset, memory}
			a.byOffset, a.byAddress, a.next = a.byOffset.with(p, uint64(p.end())), a.byAddress.with(p, endAddress(memory)), p.end()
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
	p := a.overlapping(memory)
	if p == nil || len(p.memory) != len(memory) || &p.memory[0] != &memory[0] {
		return fmt.Errorf("%w: the slice is not one that was given to Attach", ErrAttach)
	}
	a.byOffset, a.byAddress = a.byOffset.without(uint64(p.end())), a.byAddress.without(endAddress(memory))
	return nil
}
