package mpi

import "fmt"

// Native returns the native library's communicator for the ranks of c, in the
// same order, to pass to a C library such as PETSc or HDF5. The result is a
// Fortran handle, an integer in every MPI, which C converts with MPI_Comm_f2c,
// or under the standard ABI with MPI_Comm_fromint.
//
// The job must run on nativedev, with each rank of c in a process of its own.
// The first call on c is collective, and no context ends it. The communicator
// carries none of this package's messages, and returns its errors. It lasts
// until c is freed or the job ends; C must not free it.
//
// Under [MainMixed] the result is c itself, and the call is not collective.
func (c *Comm) Native() (handle int, err error) {
	if l := c.core().Library(); l != nil {
		return l.Handle(), nil
	}
	if err = c.core().Intra(); err == nil {
		cc := c.core().Coll()
		if handle, err = cc.Native(); err != nil && cc.Endpoint.Check(cc.Context) == nil {
			err = fmt.Errorf("%w: %w", ErrComm, err)
		}
	}
	return handle, c.fail("Native", err)
}
