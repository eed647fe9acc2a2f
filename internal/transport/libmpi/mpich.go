//go:build cgo && mpich && !openmpi

package libmpi

// #cgo pkg-config: mpich
import "C"

// NeedsBarrier says that no process may call [World.Stop] while another is still
// in its last call. In MPI_Finalize, MPICH 4.0 on UCX waits for each peer to
// acknowledge a flush, and then acknowledges no more. A peer that acknowledged from
// inside its last call asks too late, and waits for ever. MPI_Barrier would be
// such a call, so the barrier must not use the library.
const NeedsBarrier = true
