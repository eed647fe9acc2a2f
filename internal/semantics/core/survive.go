package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// The calls of recovery go to the job's authority, and use none of the communicator's
// contexts. So they work on one that is revoked or has dead members. They return causes.

func (c *comm) view() *recovery.View { return c.endpoint.Process().View() }

// register has deaths affect c for as long as anything can use it, which may be after Free.
func (c *comm) register() {
	if view := c.view(); view.Survives() {
		view.Register(c.context, c.coll.Group)
		whenCollected(c, view, (*recovery.View).Unregister)
	}
}

// NeedAll makes the death of any rank of whole fail every call on c, and on what is
// split from c, even between survivors. whole is c, or what c was split from. It is for a
// communicator that the program does not have, and so could not revoke. c may be nil.
func (c *Comm) NeedAll(whole *Comm) {
	if c != nil && c.view().Survives() {
		c.needs = cmp.Or(whole.needs, whole.coll.Group)
		c.view().NeedAll(c.context, c.needs)
	}
}

// Revoke revokes c at every member.
func (c *Comm) Revoke() error {
	if err := c.UsableUnmixed(); err != nil {
		return err
	}
	view := c.view()
	if !view.Survives() {
		c.coll.Revoke()
		return c.endpoint.Process().Err()
	}
	view.Revoke(c.context, c.coll.Group)
	return c.awaitAuthority("Revoke", nil, func() bool { return view.Revoked(c.context) })
}

// awaitAuthority parks at once, since polling a device cannot bring the answer.
func (c *Comm) awaitAuthority(call string, cancel <-chan struct{}, answered func() bool) (err error) {
	defer c.enter(Call{Name: call})()
	view := c.view()
	ready := func() bool {
		err = view.Err(c.endpoint.Rank(), xdev.ErrProcFailed)
		return err != nil || answered()
	}
	for !c.endpoint.Waiter().Sleep(topo.Network, cancel, ready, view.Changed()) {
		select {
		case <-cancel:
			return xdev.ErrCancelled
		default:
		}
	}
	return err
}

func (c *Comm) vote(call string, v recovery.Vote) (*recovery.Decision, error) {
	v.Round, v.Rank = recovery.Round{Context: c.context, Number: c.agreements.Add(1)}, c.endpoint.Rank()
	decision := c.view().Vote(v, c.coll.Group)
	if err := c.awaitAuthority(call, c.cancel, func() bool { return decision() != nil }); err != nil {
		return nil, err
	}
	if decision().Mismatch {
		return nil, fmt.Errorf("%w: some called Agree, and others Shrink", xdev.ErrMismatch)
	}
	return decision(), nil
}

// Agree returns the AND of the peers that took part.
func (c *Comm) Agree(ok bool) (bool, error) {
	if err := c.UsableUnmixed(); err != nil {
		return false, err
	}
	// The second group of an intercommunicator votes in No[1], and each reads the other's.
	own, peers := 0, 0
	if c.peerBase > 0 {
		peers = 1
	} else if c.IsInter() {
		own = 1
	}
	var v recovery.Vote
	v.No[own] = !ok
	d, err := c.vote("Agree", v)
	if err != nil {
		return false, err
	}
	if d.Unacked {
		err = xdev.ErrProcFailed
	}
	return !d.No[peers], err
}

// Shrink returns the communicator of c's survivors.
func (c *Comm) Shrink() (*Comm, error) {
	if err := c.UsableUnmixed(); err != nil {
		return nil, err
	}
	d, err := c.vote("Shrink", recovery.Vote{NewContext: coll.NewContext(c.endpoint)})
	if err != nil {
		return nil, err
	}
	all, boundary := c.coll.Group, c.coll.Boundary
	for _, rank := range d.Gone {
		if rank == c.endpoint.Rank() { // a goroutine that outlived its rank's body
			return nil, xdev.ErrProcFailed
		}
		if IndexIn(all, rank) < c.coll.Boundary {
			boundary--
		}
	}
	if c.IsInter() && (boundary == 0 || boundary == all.Size()-len(d.Gone)) {
		return nil, fmt.Errorf("%w: no rank of the other group is left", xdev.ErrProcFailed)
	}
	c.view().Shrunk(c.endpoint.Rank(), d.Gone)
	return c.owner.join(d.NewContext, func() *topo.Group {
		gone := topo.NewGroup(d.Gone)
		return topo.NewGroup(slices.DeleteFunc(slices.Clone(all.Ranks()), func(rank int) bool { return IndexIn(gone, rank) != Undefined }))
	}, boundary), nil
}

// Failed returns the members that are known to be dead, in the order of their deaths.
func (c *Comm) Failed() *topo.Group { return topo.NewGroup(c.view().Failed(c.coll.Group)) }

// AckFailed is Failed, and acknowledges those deaths.
func (c *Comm) AckFailed() *topo.Group {
	return topo.NewGroup(c.view().Ack(c.endpoint.Rank(), c.context, c.coll.Group))
}

// nameDead adds c's dead members to an error that a death caused.
func (c *Comm) nameDead(err error) error {
	if !errors.Is(err, xdev.ErrProcFailed) || err.Error() != xdev.ErrProcFailed.Error() {
		return err
	}
	switch dead := c.view().Failed(cmp.Or(c.needs, c.coll.Group)); len(dead) {
	case 0:
		return err
	case 1:
		return fmt.Errorf("%w: the world's rank %d is dead", err, dead[0])
	default:
		return fmt.Errorf("%w: the world's rank %d is dead, and %d more", err, dead[0], len(dead)-1)
	}
}
