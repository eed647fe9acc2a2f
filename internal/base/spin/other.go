//go:build !amd64 || race

package spin

import (
	"sync"
	"sync/atomic"
)

// A Mutex is a lock for short sections that seldom meet.
type Mutex struct {
	sync.Mutex
	waiters atomic.Int32
}

// Lock is as in sync.Mutex.
func (m *Mutex) Lock() {
	if !m.TryLock() {
		m.waiters.Add(1)
		m.Mutex.Lock()
		m.waiters.Add(-1)
	}
}

// Wanted tells the holder whether another goroutine waits for m.
func (m *Mutex) Wanted() bool { return m.waiters.Load() != 0 }

// Release stores v after the caller's earlier loads and stores. Unlike an atomic store, a later load may pass it.
func Release(word *atomic.Uint64, v uint64) { word.Store(v) }

// Release32 is Release for 32 bits.
func Release32(word *atomic.Uint32, v uint32) { word.Store(v) }

// Publish is Release for a pointer.
func Publish[T any](p *atomic.Pointer[T], v *T) { p.Store(v) }
