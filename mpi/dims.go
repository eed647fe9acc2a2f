package mpi

import (
	"fmt"
	"math"
	"slices"

	"github.com/mpjgo/mpj/internal/base/caller"
)

// DimsCreate fills in the zeros of dims so that the grid holds exactly n ranks,
// and keeps the other entries. The new ones descend, and each is as small as
// those before it allow. n may be up to 2³¹-1.
func DimsCreate(n int, dims []int) error {
	if n < 1 || n > math.MaxInt32 {
		return caller.Return(fmt.Errorf("mpi: DimsCreate: %w: %d ranks", ErrArg, n))
	}
	rest, free := n, 0
	for _, d := range dims {
		if d == 0 {
			free++
		} else if d < 0 || rest%d != 0 {
			return errNoGrid(n, dims)
		} else {
			rest /= d
		}
	}
	factors, ok := factorize(rest, free, divisors(rest))
	if !ok {
		return errNoGrid(n, dims)
	}
	for i, d := range dims {
		if d == 0 && len(factors) > 0 {
			dims[i], factors = factors[0], factors[1:]
		} else if d == 0 {
			dims[i] = 1
		}
	}
	return nil
}

func errNoGrid(n int, dims []int) error {
	return caller.Return(fmt.Errorf("mpi: DimsCreate: %w: no grid of %d ranks has the dimensions %v; use 0 for those to be chosen", ErrArg, n, dims))
}

// divisors returns those of n above 1, ascending.
func divisors(n int) (found []int) {
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			found = append(found, d, n/d)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)[1:]
}

// factorize writes n as a descending product of at most k of the ascending candidates.
func factorize(n, k int, candidates []int) ([]int, bool) {
	if n == 1 || k == 0 {
		return nil, n == 1
	}
	for i, d := range candidates {
		if n%d != 0 || math.Pow(float64(d), float64(k)) < float64(n)-0.5 {
			continue
		}
		if rest, ok := factorize(n/d, k-1, candidates[:i+1]); ok {
			return append([]int{d}, rest...), true
		}
	}
	return nil, false
}
