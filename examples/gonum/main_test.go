package main

import (
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(rows, cols int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return run(world, rows, cols) }
}

func TestFit(t *testing.T) {
	programs.OnEveryDevice(t, 3, with(1000, 7), "fitted 7 coefficients to 1000 rows on 3 ranks: verified")
	programs.OnEveryDevice(t, 5, with(3, 2), "fitted 2 coefficients to 3 rows on 5 ranks: verified")
	programs.Fails(t, with(1, 2), "-rows is 1")
}

func TestVerifyFindsAWrongFit(t *testing.T) {
	if observe(50, 2).verify(mat.NewVecDense(2, []float64{1, 2})) == nil {
		t.Error("coefficients that ignore the noise are accepted")
	}
}
