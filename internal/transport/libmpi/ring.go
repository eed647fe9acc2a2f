//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "bridge.h"
import "C"

import "github.com/mpjgo/mpj/mpjbuf"

// inProgress is what C returns in place of an error code for a transfer that has not ended.
const inProgress = -1

// A Ring keeps receives posted, in direct memory, for the messages of one tag
// from any source. One goroutine at a time may use it.
type Ring struct {
	ring        C.mpj_handle
	block       mpjbuf.Block
	memory      []byte
	size, index int
}

// NewRing posts slots receives of size bytes.
func (c Comm) NewRing(tag, slots, size int) (*Ring, error) {
	block, err := mpjbuf.Alloc(slots * size)
	if err != nil {
		return nil, err
	}
	var ring C.mpj_handle
	// After an error the block is not freed, since the library may still have it.
	err = check("MPI_Recv_init", C.mpj_ring_open(C.mpj_handle(c), C.int(tag), address(block.Bytes()), C.int(slots), C.int(size), &ring))
	return &Ring{ring: ring, block: block, memory: block.Bytes(), size: size}, err
}

// Next looks up to tries times for a message, which is valid until the next
// call. The source is negative if there is none.
func (r *Ring) Next(tries int) (source int, message []byte, err error) {
	a := C.mpj_ring_next(r.ring, C.int(tries))
	if a.source < 0 || a.code != 0 {
		return -1, nil, check("MPI_Test", a.code)
	}
	message = r.memory[r.index:][:a.size]
	if r.index += r.size; r.index == len(r.memory) {
		r.index = 0
	}
	return int(a.source), message, nil
}

// Close withdraws the receives and drops their messages. It must be called
// again for as long as it reports false.
func (r *Ring) Close() (closed bool, err error) {
	code := C.mpj_ring_close(r.ring)
	if code == inProgress {
		return false, nil
	}
	if code == 0 {
		r.block.Free()
	}
	return true, check("MPI_Cancel", code)
}

// Probe describes a message that no receive has matched. The source is negative if there is none.
func (c Comm) Probe() (source, tag, size int, err error) {
	a := C.mpj_probe(C.mpj_handle(c))
	return int(a.source), int(a.tag), int(a.size), check("MPI_Iprobe", a.code)
}
