package mpi

import (
	"context"

	"github.com/mpjgo/mpj/runtime/boot"
)

// MainMixed is [Main] for a job whose other ranks may be C, Fortran or Python programs. world is the
// MPI library's MPI_COMM_WORLD, and each call is that library's call of the same name. A call that
// plain MPI cannot carry, such as [SendValue], fails with errors.ErrUnsupported.
//
// Build the program for a library, and start it with that library's launcher:
//
//	go build -tags openmpi -o go-part .
//	mpirun -n 2 ./go-part : -n 2 python3 part.py
//
// The process has one rank. If body fails, the job ends by MPI_Abort. docs/mixed.md lists the checks that are lost.
func MainMixed(body func(world *Comm) error) { boot.MainMixed(asRank(context.Background(), body)) }
