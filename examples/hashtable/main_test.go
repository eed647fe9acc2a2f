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
		return count(pe, n)
	}
}

func TestHashTable(t *testing.T) {
	programs.OnEveryDevice(t, 3, with(100), "100 keys in 204 slots", "verified")
}

func TestMorePEsThanKeys(t *testing.T) { programs.OnEveryDevice(t, 4, with(1), "verified") }

func TestNoKeys(t *testing.T) { programs.Fails(t, with(0), "from 1 to") }
