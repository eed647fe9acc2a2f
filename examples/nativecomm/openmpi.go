//go:build cgo && openmpi

package main

// #cgo pkg-config: ompi
import "C"
