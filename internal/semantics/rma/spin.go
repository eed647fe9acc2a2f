package rma

import "math/rand/v2"

// spinSample is how many operations there are, on average, to each one that YieldIfSpinning examines.
const spinSample = 256

// YieldIfSpinning follows a direct operation that a program may repeat until another
// rank acts. Such a loop never waits, so it would keep the CPU from that rank and from
// the network's reader. If two samples in a row name one place, it polls and yields.
// Sampling at random needs no counter for the goroutines of a context to share.
func (c *Context) YieldIfSpinning(target, offset int) {
	if rand.Uint32()%spinSample != 0 {
		return
	}
	if place := uint64(offset)<<16 ^ uint64(target); c.sampled.Swap(place) == place {
		c.endpoint.Poll()
	}
}
