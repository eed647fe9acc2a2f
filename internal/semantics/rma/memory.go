package rma

import (
	"fmt"
	"math/bits"
	"os"
	"sync"
)

// An arena hands out direct memory. What comes back loses its pages but stays mapped,
// so that a stale slice cannot crash the program. Its addresses serve a later request
// of about the same size, so that a loop of windows does not run out of them.
type arena struct {
	overlaid bool // a file is mapped over the memory, so the system need not set any aside

	mu   sync.Mutex       // guards free
	free map[int][][]byte // by capacity, oldest first
}

var privateMemory, sharedMemory, controlMemory = arena{}, arena{overlaid: true}, arena{overlaid: true}

func wholePages(size int) int { return (size + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1) }

// sizeClass rounds up by at most a quarter, so that sizes which differ a little reuse each other's addresses.
func sizeClass(size int) int {
	step := 1 << max(0, bits.Len(uint(size))-3)
	return wholePages((size + step - 1) &^ (step - 1))
}

// take returns size zeroed bytes, on a page boundary. No page exists until
// it is touched, so each lies near the rank that touches it first.
func (a *arena) take(size int) (memory []byte, err error) {
	if size == 0 {
		return nil, nil
	}
	// The system may refuse the class, and still have room for the size.
	for _, capacity := range []int{sizeClass(size), wholePages(size)} {
		if memory = a.reuse(capacity); memory != nil {
			return memory[:size], nil
		}
		if memory, err = mapZeros(capacity, a.overlaid); err == nil {
			return memory[:size], nil
		}
	}
	return nil, fmt.Errorf("%w: the system refused %d bytes: %w", ErrNoMem, size, err)
}

func (a *arena) reuse(capacity int) []byte {
	a.mu.Lock()
	list := a.free[capacity]
	if len(list) == 0 {
		a.mu.Unlock()
		return nil
	}
	memory := list[0]
	a.free[capacity] = list[1:]
	a.mu.Unlock()
	if !replaceWithZeros(memory, a.overlaid) { // a stale slice may have written to it
		return nil
	}
	return memory
}

// dropPages frees the pages of what take returned, which may be nil, and reports whether it
// could. The addresses stay reserved.
func dropPages(memory []byte) bool {
	return cap(memory) > 0 && replaceWithZeros(memory[:cap(memory)], true)
}

// give takes back what take returned, which may be nil.
func (a *arena) give(memory []byte) {
	if !dropPages(memory) {
		return
	}
	memory = memory[:cap(memory)]
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.free == nil {
		a.free = make(map[int][][]byte)
	}
	a.free[len(memory)] = append(a.free[len(memory)], memory)
}
