package rma

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/xdev"
)

// maxPending is how many transfers a context keeps going at once. It bounds the
// memory of both sides, since a target holds at most one reply for each.
const maxPending = 1024

// Everyone is the target of a Flush that completes all operations.
const Everyone = -1

// A Context is a stream of operations that complete together. It is safe for
// concurrent use. Direct operations are complete when they return, and leave
// no trace here.
type Context struct {
	*Window
	dirty sparse[atomic.Bool] // by target: it is in unconfirmed
	open  atomic.Bool         // something is incomplete; written under mu

	sampled atomic.Uint64 // the place that YieldIfSpinning saw last

	// completing is held while operations are out of the lists and not yet
	// complete, so that nobody else takes empty lists for completion.
	completing sync.Mutex

	mu          sync.Mutex      // guards the lists
	unconfirmed []int           // targets that were sent requests without replies
	pending     []*xdev.Request // sends and replies that use the caller's buffers
}

// NewContext returns a context with nothing outstanding.
func (w *Window) NewContext() *Context { return &Context{Window: w} }

func (c *Context) isUnconfirmed(target int) bool {
	dirty := c.dirty.find(target)
	return dirty != nil && dirty.Load()
}

// markUnconfirmed notes, once it is sent, a request that has no reply. A Flush clears the flag before it
// asks, so it covers every request that found the flag set.
func (c *Context) markUnconfirmed(target int) {
	if c.isUnconfirmed(target) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if dirty := c.dirty.at(target, c.Size()); !dirty.Load() {
		c.unconfirmed = append(c.unconfirmed, target)
		c.open.Store(true)
		dirty.Store(true)
	}
}

// track leaves r for a later call to wait for.
func (c *Context) track(r *xdev.Request) error {
	c.mu.Lock()
	c.pending = append(c.pending, r)
	c.open.Store(true)
	full := len(c.pending) >= maxPending
	c.mu.Unlock()
	if full {
		return c.FlushLocal(Everyone)
	}
	return nil
}

// Idle reports that a Flush would have nothing to wait for, and no error to return.
// It is a Flush's memory fence too.
func (c *Context) Idle() bool {
	MemoryFence()
	return !c.open.Load() && c.endpoint.Check(c.context) == nil
}

// Pending reports whether an operation may still use the caller's buffers.
func (c *Context) Pending() bool {
	if !c.open.Load() {
		return false
	}
	if !c.completing.TryLock() {
		return true
	}
	defer c.completing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) > 0
}

// Fence makes earlier writes reach each target before later ones.
func (c *Context) Fence() error {
	return c.complete(false, Everyone, func(r *xdev.Request) bool { return r.Context == c.context+requestContext })
}

// FlushLocal returns once the operations on a target, or Everyone, no longer use the caller's buffers.
func (c *Context) FlushLocal(target int) error { return c.complete(false, target, nil) }

// Flush returns once the operations on a target, or Everyone, are complete there too.
func (c *Context) Flush(target int) error { return c.complete(true, target, nil) }

// Connect opens the connections to all processes, by a round trip with each.
func (c *Context) Connect() error {
	job, seen := c.endpoint.Process().Job(), make(map[int]bool)
	for target, r := range c.regions {
		if process := job.ProcessOf(c.group.Rank(target)); (r == nil || r.server == nil) && !seen[process] {
			seen[process] = true
			c.markUnconfirmed(target)
		}
	}
	return c.Flush(Everyone)
}

// complete waits for a target's pending transfers, or those of them that only
// selects. With confirm, it then has the target confirm what it was sent.
func (c *Context) complete(confirm bool, target int, only func(*xdev.Request) bool) error {
	MemoryFence()
	if !c.open.Load() {
		return c.Err()
	}
	c.completing.Lock()
	defer c.completing.Unlock()

	var room [8]*xdev.Request
	var few [8]int
	requests, targets := room[:0], few[:0]
	c.mu.Lock()
	c.pending = slices.DeleteFunc(c.pending, func(r *xdev.Request) bool {
		take := (target == Everyone || r.Peer == c.group.Rank(target)) && (only == nil || only(r))
		if take {
			requests = append(requests, r)
		}
		return take
	})
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(t int) bool {
		take := confirm && (target == Everyone || t == target)
		if take {
			c.dirty.find(t).Store(false)
			targets = append(targets, t)
		}
		return take
	})
	c.mu.Unlock()

	err := c.finishAll(requests)
	for len(targets) > 0 {
		n := min(len(targets), c.overlap)
		requests = requests[:0]
		for _, t := range targets[:n] {
			requests = append(requests, c.ask(t, header{verb: verbRecords}, nil, xdev.Buffer{}))
		}
		err, targets = cmp.Or(err, c.finishAll(requests)), targets[n:]
	}

	c.mu.Lock()
	c.open.Store(len(c.pending)+len(c.unconfirmed) > 0)
	c.mu.Unlock()
	return cmp.Or(err, c.Err())
}

func (c *Context) finishAll(requests []*xdev.Request) (first error) {
	for _, r := range requests {
		first = cmp.Or(first, c.finish(r))
	}
	return first
}
