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
// concurrent use. Operations on ranks of this process are complete when they
// return, and leave no trace here.
type Context struct {
	*Window
	dirty []atomic.Bool // by target: it is in unconfirmed
	open  atomic.Bool   // something is incomplete; written under mu

	sampled atomic.Uint64 // the place that relent saw last

	// completing is held while operations are out of the lists and not yet
	// complete, so that nobody else takes empty lists for completion.
	completing sync.Mutex

	mu          sync.Mutex      // guards the lists
	unconfirmed []int           // targets that were sent requests without replies
	pending     []*xdev.Request // sends and replies that use the caller's buffers
}

// NewContext returns a context with nothing outstanding.
func (w *Window) NewContext() *Context {
	c := &Context{Window: w}
	if w.remote {
		c.dirty = make([]atomic.Bool, len(w.regions))
	}
	return c
}

// mark follows a request that has no reply. A Flush clears the flag before it
// asks, so it covers every request that found the flag set.
func (c *Context) mark(target int) {
	if c.dirty[target].Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dirty[target].Load() {
		c.unconfirmed = append(c.unconfirmed, target)
		c.open.Store(true)
		c.dirty[target].Store(true)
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
		if process := job.ProcessOf(c.group.Rank(target)); r == nil && !seen[process] {
			seen[process] = true
			c.mark(target)
		}
	}
	return c.Flush(Everyone)
}

// complete waits for a target's pending transfers, or those of them that only
// selects. With confirm, it then has the target vouch for what it was sent.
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
			c.dirty[t].Store(false)
			targets = append(targets, t)
		}
		return take
	})
	c.mu.Unlock()

	err := c.finishAll(requests)
	requests = requests[:0]
	for _, t := range targets {
		requests = append(requests, c.ask(t, header{verb: verbRecords}, nil, xdev.Buffer{}))
	}
	err = cmp.Or(err, c.finishAll(requests))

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
