package mpi

import (
	"math"
	"sync"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// ProcessorName returns the name of the caller's machine, as the list of hosts has it if there is one.
func (c *Comm) ProcessorName() string { return c.core().Owner().Host }

// Wtime returns the seconds since some moment in the past, which differs between
// processes. Setting the system's clock does not affect it.
func Wtime() float64 { return wait.Now().Seconds() }

// Wtick returns the smallest step that Wtime was seen to take, in seconds.
func Wtick() float64 { return tick() }

var tick = sync.OnceValue(func() float64 {
	least := math.Inf(1)
	for range 8 {
		from, to := wait.Now(), wait.Now()
		for to == from {
			to = wait.Now()
		}
		least = min(least, (to - from).Seconds())
	}
	return least
})
