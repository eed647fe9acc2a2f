package main

import (
	"errors"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

// ep, "embarrassingly parallel", turns uniform pairs into Gaussian ones by the
// polar method, and tallies them in square rings. The ranks meet only to add up.
type ep struct {
	pairs      int
	sumX, sumY float64
	accepted   int
}

func (p ep) run(c *mpi.Comm) (float64, error) {
	sums, rings := make([]float64, 2), make([]int, 10)
	seconds, err := timed(c, func() error {
		lo, hi := share(p.pairs, c.Size(), c.Rank())
		sums[0], sums[1] = gaussians(epSeed.skip(2*lo), hi-lo, rings)
		if err := mpi.Allreduce(c, sums, sums, mpi.Sum); err != nil {
			return err
		}
		return mpi.Allreduce(c, rings, rings, mpi.Sum)
	})
	if err != nil {
		return 0, err
	}
	accepted := 0
	for _, n := range rings {
		accepted += n
	}
	return seconds, errors.Join(
		verify("the sum of x", sums[0], p.sumX, 1e-8),
		verify("the sum of y", sums[1], p.sumY, 1e-8),
		verify("the number of pairs accepted", float64(accepted), float64(p.accepted), 0),
	)
}

func gaussians(rng random, pairs int, rings []int) (sumX, sumY float64) {
	for range pairs {
		x, y := 2*rng.next()-1, 2*rng.next()-1
		if t := x*x + y*y; t <= 1 {
			scale := math.Sqrt(-2 * math.Log(t) / t)
			x, y = x*scale, y*scale
			rings[int(max(math.Abs(x), math.Abs(y)))]++
			sumX += x
			sumY += y
		}
	}
	return sumX, sumY
}
