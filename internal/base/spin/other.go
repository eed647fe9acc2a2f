//go:build !amd64 || race

package spin

import (
	"sync"
	"sync/atomic"
)

// A Mutex is a lock for short sections that seldom meet.
type Mutex = sync.Mutex

// Release stores v after the caller's earlier loads and stores. Unlike an atomic store, a later load may pass it.
func Release(word *atomic.Uint64, v uint64) { word.Store(v) }

// Release32 is Release for 32 bits.
func Release32(word *atomic.Uint32, v uint32) { word.Store(v) }

// Publish is Release for a pointer.
func Publish[T any](p *atomic.Pointer[T], v *T) { p.Store(v) }
