package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(n, steps int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return simulate(world, n, steps) }
}

func TestMigration(t *testing.T) {
	programs.OnEveryDevice(t, 6, with(500, 10), "500 particles took 10 steps on 3 x 2 tiles: verified")
	programs.OnEveryDevice(t, 3, with(1, 2), "1 particles took 2 steps on 3 x 1 tiles: verified")
	programs.Fails(t, with(-1, 0), "-n is -1")
}

func TestVerifyFindsFaults(t *testing.T) {
	p, dims := newParticle(0), []int{2, 1}
	tiles := func(owner int, particles ...particle) [][]particle {
		all := make([][]particle, 2)
		all[owner] = particles
		return all
	}
	if err := verify(tiles(p.owner(dims), p), dims, 1, 0); err != nil {
		t.Fatal(err)
	}
	for fault, err := range map[string]error{
		"lost":      verify(tiles(0), dims, 1, 0),
		"doubled":   verify(tiles(p.owner(dims), p, p), dims, 1, 0),
		"misplaced": verify(tiles(1-p.owner(dims), p), dims, 1, 0),
		"unmoved":   verify(tiles(p.owner(dims), p), dims, 1, 1),
	} {
		if err == nil {
			t.Errorf("a %s particle is accepted", fault)
		}
	}
}
