package rma

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A region is the memory that one rank exposes, as one process sees it. Ranks that address
// it and the rank's server go through the same methods, and so are atomic with each other.
type region struct {
	memory  []byte
	control *control
	rank    int
	shared  bool // memory and control are in shared memory

	// The rest is used only in the rank's own process, where server is not nil.
	server       *server
	unit         int
	attachments  attachments
	unshared     control
	accumulating sync.Mutex // stands in for control.accumulating, unless that is shared
	locks        lockTable
	waiters      waiterList
}

// A control block is the words that go with a region, on cache lines of their own.
// In shared memory they may hold anything, and whoever set one may have died.
type control struct {
	_            [56]byte
	awaited      atomic.Uint64 // the wordBits of all that goroutines wait on (waiter.go)
	_            [120]byte
	lock         atomic.Uint64 // the lockWord of WindowLock
	_            [120]byte
	accumulating atomic.Uint64    // accumulateHeld while the accumulate lock is taken, and else 0
	operand      [maxElement]byte // for the holder of that lock: a kernel cannot be given memory on the stack
	_            [40]byte
}

func newRegion(rank int) *region {
	r := &region{rank: rank}
	r.control = &r.unshared
	return r
}

// at returns size bytes from an offset, and whether the region has them.
func (r *region) at(offset, size int) ([]byte, bool) {
	if offset >= 0 && size >= 0 && size <= len(r.memory)-offset {
		return r.memory[offset : offset+size], true
	}
	return r.attachments.at(offset, size)
}

// store copies src to dst and fences. It writes an aligned word in one store, so that a waiter never sees half of it.
func store(dst, src []byte) {
	if !storeWord(dst, src) {
		raw.Copy(dst, src)
		MemoryFence()
	}
}

func (r *region) checkAtomic(offset int, a Atomic) outcome {
	switch width := int(a.Width); {
	case a.Op >= atomicOps || width == 0 || width > 8 || width&(width-1) != 0 || offset&(width-1) != 0 || r.unit != 1:
		return malformed
	case offset < 0 || offset > len(r.memory)-width:
		return outOfRange
	}
	return served
}

// accumulateHeld is a value that damage is unlikely to leave behind.
const accumulateHeld = 0x6d706a2d68656c64

var errDamaged = errors.New("a lock in shared memory is damaged: look for a stray write by unsafe or C code")

// lockAccumulates takes the region's accumulate lock, under which each batch of an Update is applied.
func (w *Window) lockAccumulates(r *region) error {
	if !r.shared {
		r.accumulating.Lock()
	} else if !r.control.accumulating.CompareAndSwap(0, accumulateHeld) {
		return w.spinForLock(&r.control.accumulating)
	}
	return nil
}

func (r *region) unlockAccumulates() {
	if r.shared {
		r.control.accumulating.Store(0)
	} else {
		r.accumulating.Unlock()
	}
}

// spinForLock takes a lock that is held for microseconds, unless its holder has been
// descheduled or has died. It does not poll the device, whose reader may be the caller.
func (w *Window) spinForLock(lock *atomic.Uint64) error {
	const spins = 256
	process := w.endpoint.Process()
	for start := wait.Now(); ; {
		for range spins {
			if word := lock.Load(); word == 0 && lock.CompareAndSwap(0, accumulateHeld) {
				return nil
			} else if word != 0 && word != accumulateHeld {
				return errDamaged
			}
		}
		select {
		case <-process.Failed(): // Check may fail only once the device has let go of its locks
			return process.Err()
		default:
		}
		if err := w.Err(); err != nil {
			return err
		}
		if wait.Now()-start > wait.Patience {
			time.Sleep(wait.Patience / 10)
		} else {
			runtime.Gosched()
			wait.Yield()
		}
	}
}

// MemoryFence orders the caller's earlier loads and stores before its later ones.
// Go has no such call, but gives an atomic store and then a load that effect.
func MemoryFence() {
	var word atomic.Uint32
	word.Store(1)
	word.Load()
}
