//go:build amd64 && !race

package spin

// unsafe is sound here because an atomic.Uint64 or atomic.Pointer is one word, amd64 makes an aligned
// store of it visible whole and after earlier ones, and Go's compiler keeps stores in order.

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"
)

// A Mutex is a lock for short sections that seldom meet.
type Mutex struct{ held uint32 }

const wanted = 2 // held, and another goroutine waits

// Wanted tells the holder whether another goroutine waits for m.
func (m *Mutex) Wanted() bool { return atomic.LoadUint32(&m.held) == wanted }

// TryLock is as in sync.Mutex.
func (m *Mutex) TryLock() bool { return atomic.CompareAndSwapUint32(&m.held, 0, 1) }

// Lock is as in sync.Mutex.
func (m *Mutex) Lock() {
	if !atomic.CompareAndSwapUint32(&m.held, 0, 1) {
		m.wait()
	}
}

// Unlock is as in sync.Mutex.
func (m *Mutex) Unlock() { m.held = 0 }

// wait spins, and then gives way: first to goroutines, and then to a holder whose thread has no CPU.
func (m *Mutex) wait() {
	const spins, yields = 1000, 20
	const grace = 32 // most holders leave by themselves, and asking takes the lock's line from them
	for turn := 0; ; turn++ {
		switch held := atomic.LoadUint32(&m.held); {
		case held == 0 && m.TryLock():
			return
		case held == 1 && turn >= grace && atomic.CompareAndSwapUint32(&m.held, 1, wanted):
		case turn >= spins+yields:
			time.Sleep(20 * time.Microsecond)
		case turn >= spins:
			runtime.Gosched()
		}
	}
}

// Release stores v after the caller's earlier loads and stores. Unlike an atomic store, a later load may pass it.
func Release(word *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(word)) = v }

// Release32 is Release for 32 bits.
func Release32(word *atomic.Uint32, v uint32) { *(*uint32)(unsafe.Pointer(word)) = v }

// Publish is Release for a pointer.
func Publish[T any](p *atomic.Pointer[T], v *T) { *(**T)(unsafe.Pointer(p)) = v }
