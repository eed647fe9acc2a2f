package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(intervals int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return integrate(world, intervals) }
}

func TestPi(t *testing.T) {
	programs.OnEveryDevice(t, 3, with(100_000), "pi is about 3.1415926535", "verified")
}

func TestMoreRanksThanIntervals(t *testing.T) {
	programs.OnEveryDevice(t, 4, with(1), "pi is about 3.2000", "verified")
}

func TestNoIntervals(t *testing.T) { programs.Fails(t, with(0), "at least 1") }
