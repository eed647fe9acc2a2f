package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func TestRuns(t *testing.T) {
	programs.OnEveryDevice(t, 2, func(world *mpi.Comm) error { return run(world, 100, 2) }, "rate ", "efficiency ", "journal ")
}
