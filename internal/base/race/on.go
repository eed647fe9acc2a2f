//go:build race

package race

import (
	"runtime"
	"sync/atomic"
)

// Enabled is true under the race detector.
const Enabled = true

// A Counter is an atomic.Int64 that the detector does not take for synchronization.
type Counter struct{ n atomic.Int64 }

// Load is as in sync/atomic.
func (c *Counter) Load() int64 {
	runtime.RaceDisable()
	defer runtime.RaceEnable()
	return c.n.Load()
}

// Store is as in sync/atomic.
func (c *Counter) Store(n int64) {
	runtime.RaceDisable()
	defer runtime.RaceEnable()
	c.n.Store(n)
}

// Add is as in sync/atomic.
func (c *Counter) Add(n int64) int64 {
	runtime.RaceDisable()
	defer runtime.RaceEnable()
	return c.n.Add(n)
}

// CompareAndSwap is as in sync/atomic.
func (c *Counter) CompareAndSwap(old, n int64) bool {
	runtime.RaceDisable()
	defer runtime.RaceEnable()
	return c.n.CompareAndSwap(old, n)
}

// A Pool is a sync.Pool that reuses nothing, and so orders nobody.
type Pool struct{ New func() any }

// Get returns a new value.
func (p *Pool) Get() any { return p.New() }

// Put drops its argument.
func (*Pool) Put(any) {}
