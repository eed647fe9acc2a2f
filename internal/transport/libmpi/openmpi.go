//go:build cgo && openmpi

package libmpi

// Each library has a file of its own because the build cache tells packages
// apart by their files, and not by what they ask of pkg-config.

// #cgo pkg-config: ompi
import "C"

// NeedsBarrier says that the processes must meet before [World.Stop]. Open MPI has them meet itself.
const NeedsBarrier = false
