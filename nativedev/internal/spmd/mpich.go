//go:build cgo && mpich && !openmpi

package spmd

// #cgo pkg-config: mpich
import "C"
