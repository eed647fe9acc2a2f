package mpi

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/coll"
)

// SplitShared returns the communicator of the ranks that share the caller's heap,
// ordered by key and then by rank. It is collective.
func (c *Comm) SplitShared(key int) (*Comm, error) {
	if err := c.intra(); err != nil {
		return nil, c.fail("SplitShared", err)
	}
	part, err := c.split(c.endpoint.Process().Job().Process, key)
	return part, c.fail("SplitShared", err)
}

// Create returns the communicator of g, which is part of c's group, or nil for a
// rank that g lacks. It is collective over c. Ranks may pass different groups, if
// those do not overlap. On an intercommunicator, each side passes one group of its
// own ranks, and all get nil if either is empty.
func (c *Comm) Create(g Group) (*Comm, error) {
	made, err := c.create(g)
	return made, c.fail("Create", err)
}

func (c *Comm) create(g Group) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if err := c.contains(g); err != nil {
		return nil, err
	}
	color, key := Undefined, g.index(c.endpoint.Rank())
	if key != Undefined && c.IsInter() {
		color = 0
	} else if key != Undefined {
		color = g.table.Rank(0)
	}
	made, err := c.split(color, key)
	if err != nil {
		return nil, err
	}
	// A rank whose group came out as it asked cannot tell that another's did not.
	var wrong int64
	if made != nil && made.Group().Compare(g) != Ident {
		wrong = 1
	}
	if err = c.everywhere([]int64{wrong}, func(most []int64) bool { return most[0] == 0 }, "groups"); err != nil {
		return nil, err
	}
	return made, nil
}

func (c *Comm) contains(g Group) error {
	if outside := g.filter(c.Group().lacks); outside != nil {
		return fmt.Errorf("%w: the group has the world's rank %d, and the communicator does not", ErrRank, outside[0])
	}
	return nil
}

// CreateGroup is Create, but only the members of g need call it; any other gets
// nil at once. Calls that a rank's goroutines make at the same time need different
// tags, which have nothing to do with those of messages.
func (c *Comm) CreateGroup(g Group, tag int) (*Comm, error) {
	made, err := c.createGroup(g, tag)
	return made, c.fail("CreateGroup", err)
}

func (c *Comm) createGroup(g Group, tag int) (*Comm, error) {
	if err := c.intra(); err != nil {
		return nil, err
	}
	if err := errors.Join(c.checkPeer(ProcNull, tag, false), c.contains(g)); err != nil {
		return nil, err
	}
	me := g.index(c.endpoint.Rank())
	if me == Undefined {
		return nil, nil
	}
	// The first member's context goes down a binomial tree.
	aside, ours := c.aside(groupContext), digest(g.table.Ranks()...)
	peer := func(member int) int { return c.Group().index(g.table.Rank(member)) }
	offer, span := []int64{int64(coll.NewContext(c.endpoint)), ours}, 1<<bits.Len(uint(g.Size()-1))
	var err error
	if me != 0 {
		span = me & -me
		if _, err = Recv(aside, offer, peer(me-span), tag); err == nil && offer[1] != ours {
			err = errDiffer("groups")
		}
	}
	for child := span / 2; child > 0 && err == nil; child /= 2 {
		if me+child < g.Size() {
			err = Send(aside, offer, peer(me+child), tag)
		}
	}
	if err != nil {
		c.coll.Revoke()
		return nil, causeOf(err)
	}
	return c.owner.found(uint64(offer[0]), g.table, 0), nil
}

// A communicator's contexts after those for messages and for collectives.
const (
	groupContext  = 2 // for CreateGroup
	bridgeContext = 3 // for the leaders in IntercommCreate
)

// aside returns c with its messages in another of its contexts.
func (c *Comm) aside(offset uint64) *Comm {
	return &Comm{&comm{
		endpoint: c.endpoint, context: c.context + offset, rank: c.rank,
		group: c.group, peers: c.peers, peerBase: c.peerBase, coll: c.coll, owner: c.owner,
	}, c.ctx, c.cancel}
}

// found returns r's part in a communicator whose members have agreed on it.
func (r *rank) found(context uint64, g *topo.Group, boundary int) *Comm {
	cc := coll.New(r.Endpoint, context, g, r.Reproducible)
	cc.Boundary = boundary
	return r.newComm(cc)
}

// causeOf strips the rank and the call from the error of a step inside another call.
func causeOf(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}

func errDiffer(what string) error {
	return fmt.Errorf("%w: the ranks gave %s that do not agree", ErrMismatch, what)
}

// everywhere takes the greatest of each value over all ranks, of both groups if
// there are two, and fails unless good accepts them.
func (c *Comm) everywhere(values []int64, good func(most []int64) bool, what string) error {
	for range 1 + min(1, c.coll.Boundary) {
		most := make([]int64, len(values))
		if err := Allreduce(c, values, most, Max); err != nil {
			return causeOf(err)
		}
		for i := range values {
			values[i] = max(values[i], most[i])
		}
	}
	if !good(values) {
		return errDiffer(what)
	}
	return nil
}

// digest condenses numbers, so that ranks can compare long lists cheaply.
func digest(numbers ...int) int64 {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio
	h := uint64(len(numbers))
	for _, n := range numbers {
		h = (h + uint64(n) + 1) * odd
		h = (h ^ h>>32) * odd
		h ^= h >> 29
	}
	return int64(h)
}
