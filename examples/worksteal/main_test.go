package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

func with(n int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error {
		pe, err := shmem.New(world)
		if err != nil {
			return err
		}
		return solve(pe, n)
	}
}

func TestQueens(t *testing.T) { programs.OnEveryDevice(t, 3, with(8), "have 92 solutions", "verified") }

func TestAlone(t *testing.T) {
	programs.OnEveryDevice(t, 1, with(2), "have 0 solutions, with 0 tasks stolen")
}

func TestNoBoard(t *testing.T) { programs.Fails(t, with(0), "from 1 to 16") }
