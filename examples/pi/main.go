// Pi integrates 4/(1+x²) from 0 to 1 by the midpoint rule. The ranks share out
// the intervals, and one reduction adds up their parts.
//
//	mpjrun -np 4 ./examples/pi -intervals 100000000
package main

import (
	"flag"
	"fmt"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	intervals := flag.Int("intervals", 10_000_000, "how many intervals to add up")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return integrate(world, *intervals) })
}

func integrate(world *mpi.Comm, n int) error {
	if n < 1 {
		return fmt.Errorf("-intervals is %d; it must be at least 1", n)
	}
	h := 1 / float64(n)
	part := 0.0
	for i, stride := world.Rank(), world.Size(); i < n; i += stride {
		x := (float64(i) + 0.5) * h
		part += 4 / (1 + x*x)
	}
	pi, err := mpi.AllreduceOne(world, part*h, mpi.Sum)
	if err != nil || world.Rank() != 0 {
		return err
	}

	// The rule is off by about h²/12, and each addition by a rounding at most.
	off, limit := math.Abs(pi-math.Pi), h*h/10+float64(n)*4e-16
	if !(off <= limit) {
		return fmt.Errorf("got %.15f, which is off by more than %.1e", pi, limit)
	}
	_, err = fmt.Fprintf(world.Stdout(), "pi is about %.15f, off by %.1e: verified\n", pi, off)
	return err
}
