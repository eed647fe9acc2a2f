package main

import (
	"errors"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		part := []float64{1, 2, 3}
		// The page's block.
		return err
	})
}
