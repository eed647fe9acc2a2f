package mpi

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/coll"
)

// Each collective has one method that checks its arguments and fills in a
// coll.Args. The blocking form gives that to run, and the non-blocking to start.

func (c *Comm) run(name string, a *coll.Args, err error) error {
	if err == nil {
		if c.watch != nil {
			err = c.watch.collective(c, name, a, func() error { return c.coll.Run(c.cancel, a) })
		} else if err = c.coll.Run(c.cancel, a); err == nil {
			return nil
		}
	}
	return c.fail(name, collectiveError(err))
}

func (c *Comm) start(name string, a *coll.Args, err error) *Request {
	req := new(Request).init(c, &call{name: name}, collective)
	switch {
	case err != nil:
		req.track(nil, err)
	case c.watch != nil:
		c.watch.initiateCollective(req, a)
	default:
		req.track(c.coll.Start(c.cancel, a))
	}
	return req
}

func collectiveError(err error) error {
	if errors.Is(err, coll.ErrBusy) {
		return fmt.Errorf("%w: %w", ErrComm, err)
	}
	return err
}

// check begins the checks of a collective that has these operands and options.
func (c *Comm) check(send, recv *operand, opts []Option, allowed optionKind) error {
	if err := c.usable(); err != nil {
		return err
	}
	if send.err != nil || len(opts) == 0 {
		return send.err
	}
	return apply(opts, allowed, send, recv)
}

// A role is what a rank does in a collective that has a root.
type role struct {
	root bool // it is the root
	leaf bool // it has a block to give to the root or get from it
}

// rooted sets a.Root, and returns the caller's role.
func (c *Comm) rooted(a *coll.Args, root int) (role, error) {
	switch {
	case uint(root) < uint(c.peers.Size()):
		a.Root = c.peerBase + root
		return role{root: a.Root == c.coll.Rank, leaf: true}, nil
	case c.inter() && root == Root:
		a.Root = c.coll.Rank
		return role{root: true}, nil
	case c.inter() && root == ProcNull:
		a.Root = -1
		return role{}, nil
	}
	return role{}, fmt.Errorf("root: %w", c.badRank(root))
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.run("Barrier", &coll.Args{}, c.usable()) }

// Ibarrier starts a Barrier. Like every non-blocking collective, it goes on while
// the rank computes, and all ranks must start theirs in the same order.
func (c *Comm) Ibarrier() *Request { return c.start("Ibarrier", &coll.Args{}, c.usable()) }

// Bcast copies the root's buf to every rank's. All must be as long.
func Bcast[T any](c *Comm, buf []T, root int, opts ...Option) error {
	var a coll.Args
	return c.run("Bcast", &a, c.bcast(&a, operandOf(&operand{}, buf), root, opts))
}

// Ibcast starts a Bcast.
func Ibcast[T any](c *Comm, buf []T, root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Ibcast", &a, c.bcast(&a, operandOf(&operand{}, buf), root, opts))
}

func (c *Comm) bcast(a *coll.Args, o *operand, root int, opts []Option) error {
	asRoot := *o
	if err := c.check(&asRoot, o, opts, layouts); err != nil {
		return err
	}
	role, err := c.rooted(a, root)
	if role.root {
		o = &asRoot
	}
	if role.root || role.leaf {
		a.Recv, err = o.buffer(1, use(!role.root))
	}
	a.Kind, a.Type, a.Size = coll.Bcast, o.wireType(), a.Recv.Len
	return err
}
