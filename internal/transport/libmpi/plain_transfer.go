//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "plain.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// Any stands for MPI_ANY_SOURCE and MPI_ANY_TAG. The others are named as in MPI.
const (
	Any       = C.MPJ_ANY
	Root      = C.MPJ_ROOT
	ProcNull  = C.MPJ_PROC_NULL
	Undefined = C.MPJ_UNDEFINED
)

// A Class is what an error of the library's is about.
type Class int

// The classes, named as in MPI. Any other is zero.
const (
	ErrTruncate Class = C.MPJ_ERR_TRUNCATE
	ErrType     Class = C.MPJ_ERR_TYPE
	ErrTag      Class = C.MPJ_ERR_TAG
	ErrRank     Class = C.MPJ_ERR_RANK
	ErrCount    Class = C.MPJ_ERR_COUNT
	ErrArg      Class = C.MPJ_ERR_ARG
)

// An Error is what a plain call fails with.
type Error struct {
	error
	Class Class
}

func classify(call string, code C.int) error {
	if code == 0 {
		return nil
	}
	return &Error{describe(call, code), Class(C.mpj_error_class(code))}
}

// A Status describes a message. Count is in elements, and negative if the message is no whole number of them.
type Status struct {
	Source, Tag, Count int
	Cancelled          bool
}

func statusOf(s *C.mpj_status) Status {
	return Status{int(s.source), int(s.tag), int(s.count), s.cancelled != 0}
}

// Elements are what a transfer sends, or has room for. Count fits 31 bits.
type Elements struct {
	Data  []byte
	Count int
	Type  Datatype
}

// Send is MPI_Send. It holds a thread until it returns, and so does Recv.
func (c Comm) Send(e Elements, dest, tag int) error {
	return classify("MPI_Send", C.mpj_plain_send(C.mpj_handle(c), address(e.Data), C.int(e.Count), C.mpj_handle(e.Type), C.int(dest), C.int(tag)))
}

// Recv is MPI_Irecv and its wait.
func (c Comm) Recv(e Elements, source, tag int) (Status, error) {
	s := C.mpj_plain_recv(C.mpj_handle(c), address(e.Data), C.int(e.Count), C.mpj_handle(e.Type), C.int(source), C.int(tag))
	return statusOf(&s), classify("MPI_Recv", s.code)
}

// WithdrawRecv has every Recv, now and later, end as Cancelled unless it has matched.
func WithdrawRecv() { C.mpj_plain_withdraw() }

// A Message is an MPI_Message.
type Message uintptr

// Iprobe is MPI_Iprobe or, with take, MPI_Improbe. It counts elements of t.
func (c Comm) Iprobe(source, tag int, t Datatype, take bool) (found bool, _ Message, _ Status, _ error) {
	m := C.mpj_plain_probe(C.mpj_handle(c), C.int(source), C.int(tag), C.mpj_handle(t), flag(take))
	return m.found != 0, Message(m.message), statusOf(&m.status), classify("MPI_Iprobe", m.status.code)
}

// A Mode says what a transfer does.
type Mode int

// The modes, which are MPI_Isend, MPI_Issend and MPI_Irecv.
const (
	Send  Mode = C.MPJ_SEND
	Ssend Mode = C.MPJ_SSEND
	Recv  Mode = C.MPJ_RECV
)

var modeNames = [...]string{Send: "MPI_Isend", Ssend: "MPI_Issend", Recv: "MPI_Irecv"}

// A Request is an MPI_Request, and keeps the memory that it uses pinned. Unless it is Done after one of
// its Start methods, it has to be added to a [Table]. It may be started again once it is done.
type Request struct {
	state C.mpj_pending
	call  string
	pin   runtime.Pinner
	index int // in its Table
}

func (r *Request) pinned(data []byte) *C.char {
	if len(data) == 0 {
		return nil
	}
	r.pin.Pin(&data[0])
	return address(data)
}

func (r *Request) started(call string, state C.mpj_pending) {
	if r.call, r.state = call, state; r.Done() {
		r.pin.Unpin()
	}
}

// StartTransfer is MPI_Isend, MPI_Issend or MPI_Irecv.
func (r *Request) StartTransfer(c Comm, mode Mode, e Elements, peer, tag int) {
	r.started(modeNames[mode], C.mpj_plain_start(C.mpj_handle(c), C.int(mode), r.pinned(e.Data), C.int(e.Count), C.mpj_handle(e.Type), C.int(peer), C.int(tag)))
}

// StartBytes is StartTransfer of MPI_BYTE.
func (r *Request) StartBytes(c Comm, mode Mode, data []byte, peer, tag int) {
	r.StartTransfer(c, mode, Elements{data, len(data), namedTypes[Byte]}, peer, tag)
}

// StartDirect is StartBytes for a send from direct memory, which needs no pinning.
func (r *Request) StartDirect(c Comm, data []byte, peer, tag int) {
	r.call = modeNames[Send]
	r.state = C.mpj_plain_start(C.mpj_handle(c), C.MPJ_SEND, address(data), C.int(len(data)), C.mpj_handle(namedTypes[Byte]), C.int(peer), C.int(tag))
}

// Err returns the error of a request that is done.
func (r *Request) Err() error { return classify(r.call, r.state.status.code) }

// StartMessage is MPI_Imrecv.
func (r *Request) StartMessage(m Message, e Elements) {
	r.started("MPI_Imrecv", C.mpj_plain_take(C.mpj_handle(m), r.pinned(e.Data), C.int(e.Count), C.mpj_handle(e.Type)))
}

// Done reports whether r has ended, or has failed to start.
func (r *Request) Done() bool { return r.state.done != 0 || r.state.status.code != 0 }

// Result returns how r has ended.
func (r *Request) Result() (Status, error) {
	return statusOf(&r.state.status), r.Err()
}

// A Table holds requests that are under way, each with a note of the caller's. One goroutine at a time may use it.
type Table[Note any] struct {
	states   []C.mpj_pending
	requests []*Request
	notes    []Note
}

// Len returns the number of requests.
func (t *Table[Note]) Len() int { return len(t.states) }

// Add enters a request that is not done.
func (t *Table[Note]) Add(r *Request, note Note) {
	r.index = len(t.states)
	t.states, t.requests, t.notes = append(t.states, r.state), append(t.requests, r), append(t.notes, note)
}

// Cancel is MPI_Cancel, for a receive that is in t. It may be called once.
func (t *Table[Note]) Cancel(r *Request) { C.mpj_plain_cancel(t.states[r.index].request) }

// Test looks up to tries times for requests that have ended, removes them, and appends their notes.
func (t *Table[Note]) Test(notes []Note, tries int) []Note {
	if len(t.states) == 0 {
		return notes
	}
	left := C.mpj_plain_test(unsafe.SliceData(t.states), C.int(len(t.states)), C.int(tries))
	for i := len(t.states) - 1; left > 0; i-- {
		if t.states[i].done == 0 {
			continue
		}
		r, last := t.requests[i], len(t.states)-1
		r.state, notes, left = t.states[i], append(notes, t.notes[i]), left-1
		r.pin.Unpin()
		t.states[i], t.requests[i], t.notes[i] = t.states[last], t.requests[last], t.notes[last]
		t.requests[i].index = i
		clear(t.requests[last:])
		clear(t.notes[last:])
		t.states, t.requests, t.notes = t.states[:last], t.requests[:last], t.notes[:last]
	}
	return notes
}
