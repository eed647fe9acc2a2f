//go:build cgo && mpiabi && !openmpi && !mpich

package main

// #cgo CPPFLAGS: -DMPI_ABI
// #cgo LDFLAGS: -lmpi_abi
import "C"
