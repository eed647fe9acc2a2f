package core

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/coll"
)

// Each collective has one function in the face that checks its arguments, and fills in
// a coll.Args and, if the call is Varying, coll.Parts. These take them, with the cause if that failed.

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
	req := c.newCollectiveRequest(name, a)
	if c.watch != nil {
		defer req.observe(c.collectiveOperation(name, a, parts)).leave()
	}
	req.track(c.coll.Start(c.ctx, a, parts))
	return req
}

func (c *Comm) newCollectiveRequest(name string, a *coll.Args) *Request {
	both := new(struct { // one allocation
		Request
		requestExtra
	})
	both.name, both.offloaded = name, a.Op.User != nil
	both.comm, both.mode, both.extra = c, Collective, &both.requestExtra
	return &both.Request
}

func collectiveError(err error) error {
	if errors.Is(err, coll.ErrBusy) {
		return fmt.Errorf("%w: %w", ErrComm, err)
	}
	return err
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.Run("Barrier", &coll.Args{}, nil, c.Usable()) }
