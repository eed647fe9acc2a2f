package mpi

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// These lie far below -1, so that rank-1 at an edge is an error and not a wildcard.
const (
	// AnySource receives from any rank.
	AnySource = xdev.AnySource
	// AnyTag receives any tag.
	AnyTag = xdev.AnyTag
	// ProcNull is a rank that takes and gives nothing, at once.
	ProcNull = -1<<30 - 3
	// Undefined is the color of a rank that joins nothing, and the answer when there is none.
	Undefined = -1<<30 - 4
	// Root is what the root of a collective on an intercommunicator passes as the root.
	// The rest of its group pass ProcNull.
	Root = -1<<30 - 5
)

// A Comm is a communicator: a group of ranks, and a space for their messages
// that no other communicator shares.
//
// A rank that a constructor leaves out gets nil. A call on nil is [ErrComm] if it
// can return an error; Rank and Size panic.
type Comm struct {
	*comm
	ctx    context.Context // nil without WithContext
	cancel <-chan struct{} // its Done
}

// A comm is the part of a Comm that WithContext does not copy.
type comm struct {
	endpoint *xdev.Endpoint
	watch    *watch // the rank's
	context  uint64
	rank     int
	group    *topo.Group // the ranks that this one is among
	peers    *topo.Group // the ranks that it names: group, or an intercommunicator's other
	peerBase int         // where peers begin in coll, which has both groups
	freed    atomic.Bool
	coll     *coll.Comm
	owner    *rank
	topology *topology // or nil
	labels   labels
}

func (r *rank) newComm(cc *coll.Comm) *Comm {
	c := &comm{endpoint: cc.Endpoint, watch: r.watch, context: cc.Context, rank: cc.Rank, group: cc.Group, peers: cc.Group, coll: cc, owner: r}
	if cc.Boundary != 0 {
		low, high := cc.Group.Slice(0, cc.Boundary), cc.Group.Slice(cc.Boundary, cc.Group.Size())
		if c.rank < cc.Boundary {
			c.group, c.peers, c.peerBase = low, high, cc.Boundary
		} else {
			c.group, c.peers, c.rank = high, low, c.rank-cc.Boundary
		}
	}
	return &Comm{comm: c}
}

// Rank returns the caller's rank in c, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in c, or in the caller's group of an intercommunicator.
func (c *Comm) Size() int { return c.group.Size() }

// WithContext returns c with its calls and requests bound to ctx. One that ctx
// ends returns an error that matches ctx's.
//
// A receive that ends that way consumes nothing, and a transfer that has matched
// completes. A collective that ends that way revokes the communicator: every
// rank gets [ErrRevoked]. Communicators made from the result are not bound.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if c == nil {
		return nil
	}
	if c.comm != nil {
		c.owner.Monitor.Expect(ctx)
	}
	return &Comm{c.comm, ctx, ctx.Done()}
}

var (
	errNilComm   = fmt.Errorf("%w: it is nil, as it is for a rank left out of a Split or Create", ErrComm)
	errFreedComm = fmt.Errorf("%w: it was freed", ErrComm)
	errInterComm = fmt.Errorf("%w: this call is not defined on an intercommunicator; Merge it first", ErrComm)
)

func (c *Comm) usable() error {
	if c == nil || c.comm == nil {
		return errNilComm
	}
	if c.freed.Load() {
		return errFreedComm
	}
	return nil
}

func (c *Comm) inter() bool { return c.coll.Boundary != 0 }

// Dup returns a communicator with the same ranks and topology, the attributes
// that their keys copy, and a space of its own. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	dup, err := c.split(0, 0)
	if err == nil {
		dup.topology = c.topology
		err = c.copyAttributes(dup)
	}
	if err != nil {
		return nil, c.fail("Dup", err)
	}
	return dup, nil
}

// Split returns a communicator of the ranks that gave the same color, ordered by
// key and then by rank, or nil for the color Undefined. It is collective. On an
// intercommunicator, a color that only one group gave also yields nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 && color != Undefined {
		return nil, c.fail("Split", fmt.Errorf("%w: color %d; use 0 or more, or Undefined", ErrArg, color))
	}
	part, err := c.split(color, key)
	return part, c.fail("Split", err)
}

func (c *Comm) split(color, key int) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	var next *coll.Comm
	var err error
	split := func() error {
		next, err = c.coll.Split(c.cancel, color, key)
		return err
	}
	if c.watch != nil {
		err = c.watch.collective(c, "Split", &coll.Args{}, split)
	} else {
		err = split()
	}
	if next == nil || c.inter() && (next.Boundary == 0 || next.Boundary == next.Group.Size()) {
		return nil, collectiveError(err)
	}
	return c.owner.newComm(next), nil
}

// Self returns the communicator that has only the caller.
func (c *Comm) Self() *Comm {
	r := c.owner
	r.selfOnce.Do(func() {
		alone := topo.NewGroup([]int{r.Endpoint.Rank()})
		self := r.found(coll.NewContext(r.Endpoint), alone, 0)
		self.SetName("self")
		r.self.Store(self)
	})
	return r.self.Load()
}

// Free deletes c's attributes and ends its use: later calls fail, while pending
// requests go on. It waits for no other rank. A communicator that is never freed
// is collected like any value.
func (c *Comm) Free() error {
	err := c.usable()
	switch {
	case err != nil:
	case c.context == coll.WorldContext || c.comm == c.Self().comm:
		err = fmt.Errorf("%w: the world and Self cannot be freed", ErrComm)
	default:
		if err = c.deleteAttributes(); c.freed.Swap(true) {
			err = errFreedComm
		} else if freeErr := c.coll.FreeNative(); err == nil {
			err = freeErr
		}
	}
	return c.fail("Free", err)
}
