package main

/*
#cgo pkg-config: mpich
#include <mpi.h>

int size;

static void solve(MPI_Fint handle) { MPI_Comm_size(MPI_Comm_f2c(handle), &size); }
*/
import "C"

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		// The page's block.
		if world.Rank() == 0 {
			fmt.Println("C sees", C.size, "ranks")
		}
		return nil
	})
}
