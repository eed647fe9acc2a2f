//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "bridge.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"time"
)

// A Comm is a native communicator that returns its errors.
type Comm uintptr

// Subset returns a communicator of the given ranks of c, in that order. Just
// those ranks call it. A process must not run two on one communicator at once.
func (c Comm) Subset(ranks []int) (Comm, error) { return c.Create(ranks, 0) }

// Free is MPI_Comm_free. These libraries wait for no other process in it, but
// it runs the callbacks of a C library's attributes, which may.
func (c Comm) Free() error { return check("MPI_Comm_free", C.mpj_free(C.mpj_handle(c))) }

// Fortran returns the integer that MPI_Comm_f2c turns back into c.
func (c Comm) Fortran() int { return int(C.mpj_fortran(C.mpj_handle(c))) }

// Barrier waits for all of c's processes, and calls meanwhile between polls.
func (c Comm) Barrier(meanwhile func()) error {
	var request C.mpj_handle
	return await("MPI_Ibarrier", C.mpj_ibarrier(C.mpj_handle(c), &request), &request, meanwhile)
}

// Allgather returns what each process of the world passes. Unlike the library's blocking calls, it waits without spinning.
func (w *World) Allgather(mine []byte) ([][]byte, error) {
	lengths, err := w.allgatherEqual(binary.BigEndian.AppendUint32(nil, uint32(len(mine))))
	if err != nil {
		return nil, err
	}
	padded := make([]byte, binary.BigEndian.Uint32(slices.MaxFunc(lengths, bytes.Compare))+1) // never empty
	copy(padded, mine)
	all, err := w.allgatherEqual(padded)
	for i := range all {
		all[i] = all[i][:binary.BigEndian.Uint32(lengths[i])]
	}
	return all, err
}

func (w *World) allgatherEqual(mine []byte) ([][]byte, error) {
	n := len(mine)
	memory := append(make([]byte, w.Size*n, (w.Size+1)*n), mine...)
	var pin runtime.Pinner
	pin.Pin(&memory[0])
	defer pin.Unpin()
	var request C.mpj_handle
	code := C.mpj_iallgather(C.mpj_handle(w.Comm), address(memory[w.Size*n:]), address(memory), C.int(n), &request)
	all := make([][]byte, w.Size)
	for i := range all {
		all[i] = memory[i*n:][:n:n]
	}
	return all, await("MPI_Iallgather", code, &request, func() {})
}

func await(call string, code C.int, request *C.mpj_handle, meanwhile func()) error {
	var done C.int
	for began := time.Now(); code == 0; Backoff(time.Since(began)) {
		if code = C.mpj_test(request, &done); done != 0 {
			break
		}
		meanwhile()
	}
	return check(call, code)
}

// Kinds of a Call, and the names that NamedType takes, as in MPI.
const (
	Bcast         = C.MPJ_BCAST
	Reduce        = C.MPJ_REDUCE
	Allreduce     = C.MPJ_ALLREDUCE
	Scan          = C.MPJ_SCAN
	Exscan        = C.MPJ_EXSCAN
	ReduceScatter = C.MPJ_REDUCE_SCATTER
	Allgather     = C.MPJ_ALLGATHER
	Alltoall      = C.MPJ_ALLTOALL

	Byte       = C.MPJ_BYTE
	Int8       = C.MPJ_INT8
	Int16      = C.MPJ_INT16
	Int32      = C.MPJ_INT32
	Int64      = C.MPJ_INT64
	Uint8      = C.MPJ_UINT8
	Uint16     = C.MPJ_UINT16
	Uint32     = C.MPJ_UINT32
	Uint64     = C.MPJ_UINT64
	Float32    = C.MPJ_FLOAT32
	Float64    = C.MPJ_FLOAT64
	Complex64  = C.MPJ_COMPLEX64
	Complex128 = C.MPJ_COMPLEX128
)
