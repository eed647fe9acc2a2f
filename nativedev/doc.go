// Package nativedev is the device that runs on Open MPI or MPICH, through cgo.
// It exists in programs built with the tag openmpi or mpich; see docs/nativedev.md.
//
// The library only carries the bytes of the wire protocol. Each batch is one
// MPI_BYTE message for its head and another for its body (send.go). The head
// lands in a receive that is already posted, and says where the body belongs
// (receive.go).
package nativedev
