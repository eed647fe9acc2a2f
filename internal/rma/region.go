package rma

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/xdev"
)

// A region is the memory that one rank exposes. Local ranks and the rank's server
// go through the same methods, which is what makes them atomic with each other.
type region struct {
	memory  []byte
	unit    int
	server  *server
	changed xdev.Signal // memory was written
	_       cpu.CacheLinePad

	updating sync.Mutex // makes each part of an Update atomic
	_        cpu.CacheLinePad
	locks    lockTable
	_        cpu.CacheLinePad
	lookout  lookout
	_        cpu.CacheLinePad
}

func (r *region) holds(offset, size int) bool {
	return offset >= 0 && size >= 0 && size <= len(r.memory)-offset
}

// put writes an aligned word in one store, so that a waiter never sees half of it.
func (r *region) put(offset int, src []byte) {
	dst := r.memory[offset : offset+len(src)]
	if !storeWord(dst, src) {
		copy(dst, src)
		MemoryFence()
	}
	r.changed.Notify()
}

// touch follows plain writes. Without the fence a waiter could park, having
// missed them, just after Notify has found nobody parked.
func (r *region) touch() {
	MemoryFence()
	r.changed.Notify()
}

func (r *region) checkAtomic(offset int, a Atomic) outcome {
	switch width := int(a.Width); {
	case a.Op >= atomicOps || width == 0 || width > 8 || width&(width-1) != 0 || offset&(width-1) != 0 || r.unit != 1:
		return malformed
	case !r.holds(offset, width):
		return outOfRange
	}
	return served
}

func (r *region) atomic(offset int, a Atomic) uint64 {
	old := a.apply(r.memory[offset : offset+int(a.Width)])
	if a.Op != Load {
		r.changed.Notify()
	}
	return old
}

// MemoryFence orders the caller's earlier loads and stores before its later ones.
// Go has no such call, but gives an atomic store and then a load that effect.
func MemoryFence() {
	var word atomic.Uint32
	word.Store(1)
	word.Load()
}
