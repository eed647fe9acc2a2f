//go:build cgo && mpich && !openmpi

package libmpi

// #cgo pkg-config: mpich
import "C"
