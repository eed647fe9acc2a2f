//go:build cgo && mpich && !openmpi

package libmpi

// #cgo pkg-config: mpich
import "C"

import "time"

// settling is a pause before MPI_Finalize. There MPICH 4.0 on UCX waits for each peer
// to answer, and then answers no more. So a peer that answers while it is still in
// its last call, and asks only later, waits for ever.
const settling = 200 * time.Millisecond
