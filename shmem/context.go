package shmem

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// A Context is a stream of operations that is ordered and completed apart from
// the others, so that goroutines need not wait for each other's. See [Array.On].
type Context struct {
	pe      *PE
	team    *Team
	engine  *rma.Context
	size    int
	members []int // as the team's
	freed   atomic.Bool
}

// NewContext returns a context whose targets are numbered as in t. It is not collective.
// A nil team gives a nil context, on which every operation fails.
func (t *Team) NewContext() *Context {
	if t == nil {
		return nil
	}
	pe := t.pe
	c := &Context{pe: pe, team: t, engine: pe.window.NewContext(), size: t.Size(), members: t.members}
	pe.mu.Lock()
	defer pe.mu.Unlock()
	if pe.contexts == nil || t.freed.Load() {
		c.freed.Store(true)
	} else {
		pe.contexts[c] = struct{}{}
	}
	return c
}

// Team returns the team that c was made from, or nil if c is nil.
func (c *Context) Team() *Team {
	if c == nil {
		return nil
	}
	return c.team
}

func (c *Context) usable() error {
	switch {
	case !c.freed.Load():
		return nil
	case c.pe.defaultContext.freed.Load():
		return errClosed
	}
	return errFreedContext
}

// Fence makes the puts and atomics issued so far reach each target before those
// issued later. It completes nothing.
func (c *Context) Fence() error {
	if c == nil {
		return noTeam("Fence")
	}
	err := c.usable()
	if err == nil {
		err = c.engine.Fence()
	}
	return c.pe.fail("Fence", err)
}

// Quiet completes all operations issued so far: their updates are visible at their
// targets, and the non-blocking ones are done with their buffers.
func (c *Context) Quiet() error {
	if c == nil {
		return noTeam("Quiet")
	}
	if !c.freed.Load() && c.engine.Idle() {
		return nil
	}
	return c.pe.fail("Quiet", c.quiet())
}

func (c *Context) quiet() error {
	if c.pe.observed {
		defer c.begin("Quiet", -1, 0, 0)()
	}
	if err := c.usable(); err != nil {
		return err
	}
	return c.engine.Flush(rma.Everyone)
}

// Free is Quiet, and ends the use of c.
func (c *Context) Free() error {
	if c == nil {
		return noTeam("Context.Free")
	}
	err := c.quiet()
	c.freed.Store(true)
	c.pe.mu.Lock()
	delete(c.pe.contexts, c)
	c.pe.mu.Unlock()
	return c.pe.fail("Context.Free", err)
}
