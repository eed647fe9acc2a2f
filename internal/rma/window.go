// Package rma is the one-sided engine under package shmem and MPI's windows.
//
// Each rank exposes one region of memory. The ranks of its process work on it
// directly (region.go). The others send it messages (origin.go, message.go) over
// whatever device there is, which its endpoint hands to server.go as they arrive,
// whether or not the rank is in a call.
//
// Order: a message starts only once the one before it is wholly in the stream
// to their target, and the target acts on messages in stream order. So one
// origin's operations on one target happen in order, and any reply vouches for
// those before it. The exception is a large transfer that was started and not
// waited for: [Context.Fence] waits for those.
package rma

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors. Packages mpi and shmem describe them.
var (
	ErrRange = errors.New("index out of range")
	ErrFreed = errors.New("used after Free")
	ErrNoMem = errors.New("out of memory")
	ErrSync  = errors.New("wrong synchronization")
)

// A Window is one rank's access to the regions of a communicator's ranks.
// Targets are ranks of that communicator, and offsets are in bytes. Callers
// check both; a target in another process checks offsets again.
type Window struct {
	endpoint   *xdev.Endpoint
	context    uint64
	group      *topo.Group
	rank       int
	regions    []*region // by rank; nil for those of other processes
	own        *region
	remote     bool                        // some rank is in another process
	gatherings []atomic.Pointer[gathering] // by rank, made on first use
	replies    atomic.Int64
}

// neighbours is what the ranks of one process share.
type neighbours struct {
	regions []*region
	remote  bool
}

// Open exposes memory, whose elements have unit bytes, on c's last two contexts, which
// nothing else may use. Every rank of c calls it, and they synchronize before
// any uses the result.
func Open(c *coll.Comm, memory []byte, unit int) *Window {
	e := c.Endpoint
	near := xdev.Meet(e.Process(), xdev.Meeting{Context: c.Context + requestContext}, func() (*neighbours, int) {
		near, local := &neighbours{regions: make([]*region, c.Group.Size())}, 0
		for i := range near.regions {
			if e.Process().Endpoint(c.Group.Rank(i)) == nil {
				near.remote = true
			} else {
				near.regions[i] = new(region)
				local++
			}
		}
		return near, local
	})
	w := &Window{
		endpoint: e, context: c.Context, group: c.Group, rank: c.Rank,
		regions: near.regions, own: near.regions[c.Rank], remote: near.remote,
	}
	w.own.memory, w.own.unit, w.own.server = memory, unit, &server{Window: w}
	if w.remote {
		w.gatherings = make([]atomic.Pointer[gathering], len(w.regions))
		e.SetServer(w.context, w.own.server)
	}
	return w
}

// Preconnect reports whether the environment asks for [Context.Connect] at the start.
func Preconnect() (bool, error) {
	switch value := os.Getenv("MPJ_PRECONNECT"); value {
	case "", "0":
		return false, nil
	case "1":
		return true, nil
	default:
		return false, fmt.Errorf("MPJ_PRECONNECT is %q: give 1 to open all connections at the start, or 0", value)
	}
}

// Close ends the service, once all ranks have completed their operations and synchronized.
func (w *Window) Close() { w.endpoint.SetServer(w.context, nil) }

// Err returns why the window can no longer be used, or nil.
func (w *Window) Err() error { return w.endpoint.Check(w.context) }

// Direct returns a target's memory, and whether the target is in this process.
func (w *Window) Direct(target int) ([]byte, bool) {
	if r := w.regions[target]; r != nil {
		return r.memory, true
	}
	return nil, false
}

// Await returns once ready is true. It looks again whenever an operation writes the
// caller's region, after Wake, and some time after a plain store to size bytes from offset.
func (w *Window) Await(offset, size int, ready func() bool) error {
	if ready() {
		return nil
	}
	defer w.own.unwatch(w.own.watch(w.own.memory[offset : offset+size]))
	return w.await(&w.own.changed, ready)
}

// Wake has the caller's goroutines in Await look again.
func (w *Window) Wake() { w.own.changed.Notify() }

func (w *Window) await(s *xdev.Signal, ready func() bool) (err error) {
	w.endpoint.Await(s, w.remote, nil, func() bool {
		if ready() {
			return true
		}
		err = w.Err()
		return err != nil
	})
	return err
}

// Poll makes progress for a caller that tests in a loop.
func (w *Window) Poll() error {
	w.endpoint.Poll()
	return w.Err()
}

// Peek reads a word of the caller's own region atomically.
func (w *Window) Peek(offset, width int) uint64 {
	return w.own.atomic(offset, Atomic{Op: Load, Width: uint8(width)})
}
