// Package core is MPI without Go's types: communicators, transfers, requests and
// collectives on bytes. Packages mpi and shmem add the types. Tools observe it
// through one hook (observer.go).
//
// Methods that return an error name the rank and the call in it, unless they say that they return a
// cause: a bare error, which the caller passes to Fail.
package core

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// A Rank is what all the communicators of one rank share. The runtime gives it the exported fields.
type Rank struct {
	Endpoint       *xdev.Endpoint
	Host           string
	Stdout, Stderr io.Writer
	Logger         *slog.Logger // the job's, or nil for slog.Default
	Reproducible   bool
	// CopiesGifts has a buffer that is Given sent as a copy. It is set before the rank runs.
	CopiesGifts bool
	// Admission is the decision that has added the rank to a running job, or nil.
	Admission *recovery.Decision
	// LibraryWorld and LibrarySelf are set under mpi.MainMixed.
	LibraryWorld, LibrarySelf Library
	// Parent is the context that the job was run under.
	Parent context.Context
	// Abort ends the job and the calling goroutine.
	Abort func(code int)
	// Fail ends the job with a cause, and returns.
	Fail func(error)

	worldContext uint64
	spawner      *Comm
	requests     requests
	fatal        atomic.Pointer[func(error) error] // see RunFatally
	observers    []Observer
	observed     bool // one of them has an Enter
	buffered     bufferedSends
	doneWaiters  atomic.Int32 // goroutines that will close a Request's Done

	contextOnce sync.Once
	context     context.Context

	selfOnce sync.Once
	self     atomic.Pointer[Comm]
}

// Run runs the rank's body on the calling goroutine, and then what has to follow one that returned nil.
func (r *Rank) Run(body func(world *Comm) error) error {
	defer caller.Running(r, r.Endpoint.Process().Job())()
	if r.observed {
		defer caller.Enroll(r)()
	}
	world := r.newWorld()
	r.worldContext = world.context
	world.SetName("world")
	err := body(world)
	if self := r.self.Load(); self != nil && err == nil {
		err = self.Fail("deleting the attributes of Self", self.deleteAttributes())
	}
	for _, o := range r.observers {
		if err == nil && o.Returned != nil {
			err = o.Returned()
		}
	}
	return err
}

// Self returns the communicator that has only r.
func (r *Rank) Self() *Comm {
	r.selfOnce.Do(func() {
		self := r.join(coll.NewContext(r.Endpoint), func() *topo.Group { return topo.NewGroup([]int{r.Endpoint.Rank()}) }, 0)
		self.backedBy(r.LibrarySelf).SetName("self")
		r.self.Store(self)
	})
	return r.self.Load()
}

// join returns r's Comm for a communicator whose members have agreed on it. See coll.New for group.
func (r *Rank) join(context uint64, group func() *topo.Group, boundary int) *Comm {
	cc := coll.New(r.Endpoint, context, group, r.Reproducible)
	cc.Boundary = boundary
	return r.newComm(cc)
}
