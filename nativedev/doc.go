// Package nativedev is the device that runs on an MPI library, through cgo.
// It exists in programs built with the tag openmpi, mpich or mpiabi; see docs/nativedev.md.
//
// The library only carries the bytes of the wire protocol. Each batch is one
// MPI_BYTE message for its head and another for its body (send.go). The head
// lands in a receive that is already posted, and says where the body belongs
// (receive.go). A short blocking send or receive goes past the link's queue and
// the engine's, straight to the library: see TrySend and Take.
package nativedev
