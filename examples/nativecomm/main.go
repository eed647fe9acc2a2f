//go:build cgo && (openmpi || mpich || mpiabi)

// Nativecomm passes a communicator to C, as a program that calls PETSc or HDF5 does.
//
//	mpjrun -np 4 -dev nativedev ./examples/nativecomm
package main

/*
#include <mpi.h>

#ifdef MPI_ABI_VERSION
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

// This stands for a library's function, which takes an MPI_Comm.
static int sum_ranks(int handle, int *sum) {
	MPI_Comm comm = MPI_Comm_f2c(handle);
	int rank;
	MPI_Comm_rank(comm, &rank);
	return MPI_Allreduce(&rank, sum, 1, MPI_INT, MPI_SUM, comm);
}
*/
import "C"

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		handle, err := half.Native()
		if err != nil {
			return err
		}
		var sum C.int
		if code := C.sum_ranks(C.int(handle), &sum); code != C.MPI_SUCCESS {
			return fmt.Errorf("the C library failed with MPI error %d", code)
		}
		if want := half.Size() * (half.Size() - 1) / 2; int(sum) != want {
			return fmt.Errorf("the C library summed the ranks to %d, not %d", sum, want)
		}
		if half.Rank() == 0 {
			fmt.Fprintf(world.Stdout(), "half %d: C summed %d ranks to %d\n", world.Rank(), half.Size(), sum)
		}
		return half.Free()
	})
}
