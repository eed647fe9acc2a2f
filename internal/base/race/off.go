//go:build !race

package race

import (
	"sync"
	"sync/atomic"
)

// Enabled is true under the race detector.
const Enabled = false

// What all the ranks of a process share would order them in the detector's eyes,
// and hide the program's races. These two do not.
type (
	// A Counter is an atomic.Int64 that guards no memory.
	Counter = atomic.Int64
	// A Pool is a sync.Pool, whose New must be set.
	Pool = sync.Pool
)
