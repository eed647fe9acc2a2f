//go:build cgo && mpiabi && !openmpi && !mpich

package libmpi

// The standard names the library. MPICH's mpi.h is the standard's only if MPI_ABI is defined.

/*
#cgo CPPFLAGS: -DMPI_ABI
#cgo LDFLAGS: -lmpi_abi
#include <mpi.h>
#ifndef MPI_ABI_VERSION
#error "this mpi.h lacks MPI 5's standard ABI: name a library that has it in CGO_CPPFLAGS and CGO_LDFLAGS, or build with -tags openmpi or mpich"
#endif
*/
import "C"

// NeedsBarrier says that the processes must meet before [World.Stop], since the library may be MPICH. See mpich.go.
const NeedsBarrier = true
