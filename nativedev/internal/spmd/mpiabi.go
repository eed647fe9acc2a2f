//go:build cgo && mpiabi && !openmpi && !mpich

package spmd

// #cgo CPPFLAGS: -DMPI_ABI
// #cgo LDFLAGS: -lmpi_abi
import "C"
