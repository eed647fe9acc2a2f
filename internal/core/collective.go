package core

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/coll"
)

// Each collective has one function in the face that checks its arguments, and fills in
// a coll.Args and, if the call is Varying, coll.Parts. The methods here take those, and the error of the check if it failed.

// Run is a blocking collective.
func (c *Comm) Run(name string, a *coll.Args, parts *coll.Parts, err error) error {
	if err == nil {
		if c.watch != nil {
			err = c.watchedRun(name, a, parts)
		} else if err = c.coll.Run(c.cancel, a, parts); err == nil {
			return nil
		}
	}
	return c.Fail(name, collectiveError(err))
}

func (c *Comm) watchedRun(name string, a *coll.Args, parts *coll.Parts) error {
	op := c.collectiveOperation(name, a, parts)
	op.Blocking = true
	return c.watch.around(op, func() error { return c.coll.Run(c.cancel, a, parts) })
}

// Start is a non-blocking collective.
func (c *Comm) Start(name string, a *coll.Args, parts *coll.Parts, err error) *Request {
	k := Call{Name: name}
	if err != nil {
		return c.failedRequest(&k, Collective, err)
	}
	if c.watch == nil && a.Op.User == nil {
		call, err := c.coll.Prepare(a, parts)
		if err != nil {
			return c.failedRequest(&k, Collective, err)
		}
		return c.StartPrepared(name, call)
	}
	s := c.collectiveState(name, a)
	if c.watch != nil {
		defer s.observe(c.collectiveOperation(name, a, parts)).leave()
	}
	s.track(c.coll.Start(c.ctx, a, parts))
	return s.request()
}

// StartPrepared is Start for an unwatched call that has no operation of the user's.
func (c *Comm) StartPrepared(name string, call *coll.Async) (r *Request) {
	e, p := c.endpoint, &c.owner.requests
	e.Lock()
	s := p.recordLocked(e)
	pending, err := call.StartLocked(c.ctx, s.active)
	if !pending && err == nil {
		p.recycleLocked(s)
		r = p.handleLocked(sentResult)
	} else {
		if s.comm, s.name, s.mode = c, name, Collective; !pending {
			s.active.FinishLocked(err)
		}
		r = p.handleLocked(s) // a collective lets go of its buffers when it ends
	}
	e.Unlock()
	return r
}

func (c *Comm) collectiveState(name string, a *coll.Args) *requestState {
	return &requestState{comm: c, name: name, mode: Collective, offloaded: a.Op.User != nil}
}

func collectiveError(err error) error {
	if errors.Is(err, coll.ErrBusy) {
		return fmt.Errorf("%w: %w", ErrComm, err)
	}
	return err
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.Run("Barrier", &coll.Args{}, nil, c.Usable()) }
