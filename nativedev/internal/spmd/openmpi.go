//go:build cgo && openmpi

package spmd

// #cgo pkg-config: ompi
import "C"
