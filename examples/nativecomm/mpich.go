//go:build cgo && mpich && !openmpi

package main

// #cgo pkg-config: mpich
import "C"
