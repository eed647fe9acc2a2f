//go:build cgo && openmpi

package libmpi

// Each library has a file of its own because the build cache tells packages
// apart by their files, and not by what they ask of pkg-config.

// #cgo pkg-config: ompi
import "C"

// settling is a pause before MPI_Finalize, which Open MPI does not need.
const settling = 0
