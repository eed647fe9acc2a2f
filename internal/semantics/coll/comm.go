// Package coll runs collectives as schedules.
//
// An algorithm, one to a file, describes one rank's steps (schedule.go). The table
// in select.go chooses algorithms, and plan.go strings them together over the
// levels: heap, host and network. One runner (run.go) takes the steps of blocking,
// non-blocking and persistent calls alike. Ranks that share memory meet in a team
// (team.go) or, across processes, in cells (cells.go).
//
// In the costs that head each file, p is the number of ranks and n the bytes.
package coll

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// ErrBusy is the error of a collective that starts while a blocking one runs.
var ErrBusy = errors.New("another goroutine is in a blocking collective on this communicator; give each goroutine its own with Dup")

// TagCheck is a tag, in the context of collectives, that no collective uses. With it, -check compares a call before it begins.
const TagCheck = -2

// A Comm is one rank's part in a communicator's collectives.
type Comm struct {
	Endpoint *xdev.Endpoint
	// Context is the first of the communicator's contexts, which is for
	// point-to-point. Collectives use the next.
	Context uint64
	Rank    int
	*Placement
	// Boundary, if not 0, makes this an intercommunicator between the ranks
	// below it and the rest.
	Boundary int
	// Reproducible makes the rounding of a reduction depend on the size alone.
	Reproducible bool

	team      *team
	member    int // index in the team
	force     forced
	announcer *atomic.Int64 // see shared

	busy        atomic.Uint32 // set under the Endpoint's lock; guards the fields from here to blocking
	phase       uint64        // meetings of the team so far
	sequence    int           // collectives so far: each one's tag
	history     uint16        // see signature
	cells       *cells        // the host's, once they are mapped
	mayMapCells bool          // the placement allows cells, and mapping them has not been tried
	schedules   cache
	sightings   sightings
	blocking    call

	counters atomic.Int32 // see Count
	begun    atomic.Int64 // a copy of sequence, while there are counters

	// The Endpoint's lock guards these: non-blocking calls that are over, linked by next.
	spare  *Async
	spares int

	_      cpu.CacheLinePad // the next object may be another rank's Comm
	native nativeComms
}

// Run does a collective. blockArgs is nil unless the call is Varying. If it fails once
// under way, or cancel is closed before it is done, the communicator is revoked, so
// that no other rank waits for ever.
func (c *Comm) Run(cancel <-chan struct{}, args *Args, blockArgs *BlockArgs) error {
	if !c.occupy() {
		return ErrBusy
	}
	var err error
	if c.mapsCellsFor(args.Kind) {
		err = c.mapCells(cancel)
	}
	if err == nil {
		err = c.run(cancel, args, blockArgs)
	}
	c.vacate()
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*opPanic](err); ok && p.call == &c.blocking {
		panic(p)
	}
	return err
}

func (c *Comm) mapsCellsFor(kind Kind) bool {
	return c.mayMapCells && c.Boundary == 0 && c.sequence >= cellsAfter && usesCells(kind)
}

// occupy sets busy, and reports false if it was set.
func (c *Comm) occupy() bool {
	c.Endpoint.Lock()
	free := c.occupyLocked()
	c.Endpoint.Unlock()
	return free
}

func (c *Comm) occupyLocked() bool {
	if c.busy.Load() != 0 {
		return false
	}
	spin.Release32(&c.busy, 1)
	return true
}

func (c *Comm) vacate() { spin.Release32(&c.busy, 0) }

// run is Run for a caller that holds busy.
func (c *Comm) run(cancel <-chan struct{}, args *Args, blockArgs *BlockArgs) error {
	k := &c.blocking
	k.prepare(args, blockArgs)
	k.toFirstStep()
	k.complete(cancel)
	k.forget()
	return k.err
}

// complete takes all the steps of a blocking call.
func (k *call) complete(cancel <-chan struct{}) {
	if k.cancel, k.err = cancel, k.endpoint.Check(k.comm.Context); cancel != nil {
		select {
		case <-cancel:
			k.fail(xdev.ErrRevoked)
		default:
		}
	}
	if k.err == nil {
		k.advance()
		k.unlock()
	}
	k.freeScratch()
}

// Count makes Begun valid until stop is called. No collective may run on c during this call.
func (c *Comm) Count() (stop func()) {
	c.begun.Store(int64(c.sequence))
	c.counters.Add(1)
	return func() { c.counters.Add(-1) }
}

// Begun returns how many collectives this rank has begun on c. Any goroutine may call it.
func (c *Comm) Begun() int64 { return c.begun.Load() }

// Revoke breaks the communicator at every rank.
func (c *Comm) Revoke() {
	if c.Endpoint.Check(c.Context) != nil {
		return
	}
	// Thousands of ranks may give up at once, and one of each process is enough to tell the rest.
	// Each of that rank's goroutines passes the list, since only the first to get to the endpoint counts.
	if c.announcer.CompareAndSwap(0, int64(c.Rank+1)); c.announcer.Load() == int64(c.Rank+1) {
		c.Endpoint.Revoke(c.Context, c.Group.Ranks())
	} else {
		c.Endpoint.Revoke(c.Context, nil)
	}
}
