package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(below int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return count(world, below) }
}

func TestCount(t *testing.T) {
	for _, np := range []int{1, 4} {
		programs.OnEveryDevice(t, np, with(100_000), "9592 primes below 100000: verified")
	}
}

func TestMoreWorkersThanTasks(t *testing.T) {
	programs.OnEveryDevice(t, 4, with(11), "4 primes below 11: verified")
	programs.OnEveryDevice(t, 2, with(0), "0 primes below 0: verified")
}

func TestBadLimit(t *testing.T) {
	programs.Fails(t, with(-1), "-below is -1")
	programs.Fails(t, with(maxBelow+1), "it must be from 0 to")
}
