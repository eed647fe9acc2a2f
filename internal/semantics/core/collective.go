package core

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// Package mpi checks a collective's arguments, and fills in a coll.Args and, if the call is
// Varying, a coll.BlockArgs. The methods here take those, and the error of the check if it failed.

// Run is a blocking collective.
func (c *Comm) Run(name string, a *coll.Args, blockArgs *coll.BlockArgs, err error) error {
	if err == nil {
		if c.observed {
			err = c.observeCollective(name, a, blockArgs, func() error { return c.coll.Run(c.cancel, a, blockArgs) })
		} else if c.library != nil {
			err = c.runInLibrary(name, a, blockArgs)
		} else if err = c.coll.Run(c.cancel, a, blockArgs); err == nil {
			return nil
		}
	}
	return c.Fail(name, collectiveError(err))
}

// Repeat is Run for a call on plain slices that is like a recent one. It returns a cause, or does nothing and reports false.
func (c *Comm) Repeat(form coll.Form, typ datatype.Type, send, recv raw.Span) (bool, error) {
	if !c.exists() || c.usualPeers.Load() == 0 {
		return false, nil
	}
	return c.coll.Repeat(form, typ, send, recv, nil, c.cancel)
}

// RepeatKey is Repeat for a call that is Varying.
func (c *Comm) RepeatKey(k *coll.Key) (bool, error) {
	if !c.exists() || c.usualPeers.Load() == 0 || k.Form == coll.NoForm {
		return false, nil
	}
	return c.coll.Repeat(k.Form, k.Type, k.Send, k.Recv, &k.Lists, c.cancel)
}

// StartRepeat is Repeat for a non-blocking call. It returns nil for false.
func (c *Comm) StartRepeat(form coll.Form, typ datatype.Type, send, recv raw.Span, lists *coll.Lists, name string) (r *Request) {
	if c == nil || c.isUnusual(0) || !c.endpoint.TryLock() {
		return nil
	}
	known, rest := c.coll.RepeatLocked(form, typ, send, recv, lists)
	switch p := &c.owner.requests; {
	case rest != nil:
		s := p.recordLocked(c.endpoint)
		s.comm, s.name, s.mode = c, name, Collective
		rest.Continue(s.active)
		r = p.handleLocked(s)
	case known:
		r = p.handleLocked(sentResult)
	}
	c.endpoint.Unlock()
	return r
}

// Start is a non-blocking collective.
func (c *Comm) Start(name string, a *coll.Args, blockArgs *coll.BlockArgs, err error) *Request {
	k := Call{Name: name}
	if err != nil {
		return c.failedRequest(&k, Collective, err)
	}
	if !c.observed && a.Op.User == nil && c.library == nil {
		call, err := c.coll.Prepare(a, blockArgs)
		if err != nil {
			return c.failedRequest(&k, Collective, err)
		}
		return c.startPrepared(name, call)
	}
	s := c.collectiveState(name)
	if c.observed {
		defer s.observe(c.collectiveOperation(name, a, blockArgs))()
	}
	if c.library != nil {
		s.track(c.startInLibrary(name, a, blockArgs))
	} else {
		s.track(c.coll.Start(c.ctx, a, blockArgs))
	}
	return s.request()
}

// startPrepared is Start for an unobserved call that has no operation of the user's.
func (c *Comm) startPrepared(name string, call *coll.Async) *Request {
	e, p := c.endpoint, &c.owner.requests
	e.Lock()
	defer e.Unlock()
	s := p.recordLocked(e)
	s.comm, s.name, s.mode = c, name, Collective
	if pending, err := call.StartLocked(c.ctx, s.active); !pending {
		s.active.FinishLocked(err)
	}
	return p.handleLocked(s) // a collective lets go of its buffers when it ends
}

func (c *Comm) collectiveState(name string) *requestState {
	return &requestState{comm: c, name: name, mode: Collective}
}

func collectiveError(err error) error {
	if errors.Is(err, coll.ErrBusy) {
		return fmt.Errorf("%w: %w", ErrComm, err)
	}
	return err
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error {
	if done, cause := c.Repeat(coll.FormOf(coll.Barrier, 0, 0), 0, raw.Span{}, raw.Span{}); done {
		return c.Fail("Barrier", cause)
	}
	return c.Run("Barrier", &coll.Args{}, nil, c.Usable())
}
