package main

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

// The page's block.

func work(world *mpi.Comm) error {
	err := world.Barrier()
	if err == nil && rank != world.Rank() {
		err = fmt.Errorf("the variable says %d", rank)
	}
	return err
}
