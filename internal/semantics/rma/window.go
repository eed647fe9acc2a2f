// Package rma is the one-sided engine under package shmem and MPI's windows.
//
// Each rank exposes one region of memory (region.go). The ranks of its process work
// on it directly. So do those of its host, if the window allocated the memory (open.go,
// share.go). The others send it messages (origin.go, message.go) over whatever device
// there is, which its endpoint hands to server.go as they arrive, whether or not the
// rank is in a call. MPI's epochs are built on that (epoch.go, passive.go).
//
// Order: a message starts only once the one before it is wholly in the stream
// to their target, and the target acts on messages in stream order. So one
// origin's operations on one target happen in order, and a reply confirms all
// those before it. The exception is a large transfer that was started and not
// waited for: [Context.Fence] waits for those.
//
// Every wait ends with an error once the endpoint's Check fails.
package rma

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors. Packages mpi and shmem describe them.
var (
	ErrRange = errors.New("index out of range")
	ErrFreed = errors.New("used after Free")
	ErrNoMem = errors.New("out of memory")
	ErrSync  = errors.New("wrong synchronization")
)

var errClosed = fmt.Errorf("the memory was %w or Close", ErrFreed)

// A Comm is what a window needs of its communicator, which nothing else may use meanwhile.
type Comm interface {
	Barrier() error
	// Greatest sets each value to its greatest over all ranks.
	Greatest(values []int64) error
	// AllOrNone is a Barrier that fails at every rank if any has an error, or if their parts differ in Kind or Type.
	AllOrNone(part Part, own error) error
	// Among runs work on a communicator of the ranks that give one. All ranks call it,
	// and no work starts before they have.
	Among(work func(Comm) error) error
	// Signal sends a rank an empty message, and does not wait for it to be received.
	Signal(rank, tag int)
	// AwaitSignal receives such a message, and Signalled reports whether one is there.
	AwaitSignal(rank, tag int) error
	Signalled(rank, tag int) (bool, error)
}

// A Member is one rank's place in a window's communicator.
type Member struct {
	Comm     Comm
	Endpoint *xdev.Endpoint
	Context  uint64 // the communicator's first; the window uses its last two
	Group    *topo.Group
	Rank     int
}

// A Window is one rank's access to the regions of a communicator's ranks.
// Targets are ranks of that communicator, and offsets are in bytes. Callers
// check both; a target that gets a message checks offsets again.
type Window struct {
	*perProcess
	regions  []*region // perProcess.byRank, without the indirection
	unit     int       // bytes in an element
	comm     Comm
	endpoint *xdev.Endpoint
	context  uint64
	group    *topo.Group
	rank     int
	own      *region
	private  []byte // what this rank alone has allocated

	bundles     sparse[atomic.Pointer[bundle]] // by target
	wakeUps     *Context                       // sends the messages that wake waiters in other processes
	replies     atomic.Int64                   // the last tag given to one
	closed      chan struct{}
	stopCleanup func() bool // keeps the job's end from freeing the memory; nil if the window has allocated none
}

// Close ends the window, once all ranks have completed their operations and
// synchronized. It ends the waits of the rank's other goroutines, and gives back
// the memory that the window allocated. It must be called only once.
func (w *Window) Close() {
	close(w.closed)
	w.endpoint.SetServer(w.context, nil)
	if w.stopCleanup == nil || w.stopCleanup() {
		w.freeMemory()
	}
}

// freeMemory gives back the rank's own memory and, if it is the last rank of its process, the process's memory.
func (w *Window) freeMemory() {
	w.own.waiters.close()
	w.giveBack(&privateMemory, w.private)
	if w.users.Add(-1) == 0 {
		w.freeAllocation()
	}
}

// giveBack frees memory. The addresses of an abandoned window never serve another: a goroutine
// that outlives the job may still write through a slice of them, which the collector cannot see.
func (s *perProcess) giveBack(a *arena, memory []byte) {
	if s.abandoned.Load() {
		retire(memory)
	} else {
		a.give(memory)
	}
}

// Err returns why the window can no longer be used, or nil.
func (w *Window) Err() error { return w.endpoint.Check(w.context) }

// Size returns the number of ranks.
func (w *Window) Size() int { return len(w.regions) }

// Lengths returns the number of elements at each rank, in a slice that must not be changed.
func (w *Window) Lengths() []int { return w.lengths }

// Direct returns a target's memory, and whether this process can address it.
func (w *Window) Direct(target int) ([]byte, bool) {
	if r := w.regions[target]; r != nil {
		return r.memory, true
	}
	return nil, false
}

// FirstDirect returns the lowest target that Direct works for. Ranks that reach each other that way get the same.
func (w *Window) FirstDirect() int { return w.firstDirect }

// Whole returns all the regions of a Contiguous window as one slice, and else nil.
func (w *Window) Whole() []byte { return w.whole }

func (w *Window) await(s *wait.Signal, ready func() bool) (err error) {
	ended := w.endpoint.Await(s, w.remote, w.closed, func() bool {
		if ready() {
			return true
		}
		err = w.Err()
		return err != nil
	})
	if !ended {
		return errClosed
	}
	return err
}

// Poll makes progress for a caller that tests in a loop.
func (w *Window) Poll() error {
	w.endpoint.Poll()
	return w.Err()
}

// Peek reads a word of the caller's own region atomically.
func (w *Window) Peek(offset, width int) uint64 {
	return Atomic{Op: Load, Width: uint8(width)}.apply(w.own.memory[offset : offset+width])
}
