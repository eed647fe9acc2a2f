package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(n int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return multiply(world, n) }
}

func TestMultiply(t *testing.T) { programs.OnEveryDevice(t, 3, with(100), "100×100", "verified") }

func TestMoreRanksThanRows(t *testing.T) { programs.OnEveryDevice(t, 4, with(2), "verified") }

func TestNoRows(t *testing.T) { programs.Fails(t, with(0), "from 1 to") }
