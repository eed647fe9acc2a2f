//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "bridge.h"
import "C"

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/mpjgo/mpj/mpjbuf"
)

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

// A Mode says what a transfer does.
type Mode int

// The modes, which are MPI_Isend, MPI_Issend and MPI_Irecv of MPI_BYTE.
const (
	Send  Mode = C.MPJ_SEND
	Ssend Mode = C.MPJ_SSEND
	Recv  Mode = C.MPJ_RECV
)

var modeNames = [...]string{Send: "MPI_Isend", Ssend: "MPI_Issend", Recv: "MPI_Irecv"}

// A Set holds transfers in flight, each with a note of the caller's, and keeps
// their memory pinned. One goroutine at a time may use it.
type Set[Note any] struct {
	set      C.mpj_handle
	slots    []slot[Note] // up to the last that was used since the set was empty
	free     []int        // among those
	finished []C.int
	count    *C.int
}

type slot[Note any] struct {
	note Note
	pin  runtime.Pinner
}

// NewSet returns a set with room for n transfers on c.
func NewSet[Note any](c Comm, n int) (*Set[Note], error) {
	set := C.mpj_set_open(C.mpj_handle(c), C.int(n))
	if set == 0 {
		return nil, errors.New("out of memory")
	}
	return &Set[Note]{set: set, slots: make([]slot[Note], 0, n), finished: make([]C.int, n), count: new(C.int)}, nil
}

// Len returns the number of transfers in flight.
func (s *Set[Note]) Len() int { return len(s.slots) - len(s.free) }

// Start begins a transfer, for which there must be room. Unless it is done at
// once, or fails, Test will return its note. Direct memory needs no pinning.
func (s *Set[Note]) Start(mode Mode, data []byte, direct bool, peer, tag int, note Note) (done bool, err error) {
	i := len(s.slots)
	if len(s.free) > 0 {
		i = s.free[len(s.free)-1]
	}
	slot := &s.slots[:i+1][i]
	if !direct {
		slot.pin.Pin(unsafe.SliceData(data))
	}
	code := C.mpj_set_start(s.set, C.int(i), C.int(mode), address(data), C.int(len(data)), C.int(peer), C.int(tag))
	if code != inProgress {
		if !direct {
			slot.pin.Unpin()
		}
		return true, check(modeNames[mode], code)
	}
	if slot.note = note; i == len(s.slots) {
		s.slots = s.slots[:i+1]
	} else {
		s.free = s.free[:len(s.free)-1]
	}
	return false, nil
}

// Test appends the notes of the transfers that have ended, well or not.
func (s *Set[Note]) Test(notes []Note) ([]Note, error) {
	if len(s.slots) == 0 {
		return notes, nil
	}
	code := C.mpj_set_test(s.set, C.int(len(s.slots)), &s.finished[0], s.count)
	for _, i := range s.finished[:*s.count] {
		slot := &s.slots[i]
		slot.pin.Unpin()
		notes, s.free = append(notes, slot.note), append(s.free, int(i))
		slot.note = *new(Note)
	}
	if s.Len() == 0 {
		s.slots, s.free = s.slots[:0], s.free[:0]
	}
	return notes, check("MPI_Testsome", code)
}

// Close frees a set that is empty.
func (s *Set[Note]) Close() { C.mpj_set_close(s.set) }
