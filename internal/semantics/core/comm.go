package core

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"weak"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Package mpi describes these.
const (
	AnySource = xdev.AnySource
	AnyTag    = xdev.AnyTag
	ProcNull  = -1<<30 - 3
	Undefined = -1<<30 - 4
	Root      = -1<<30 - 5
)

// A Comm is a communicator at one rank. mpi.Comm has the same fields, so a pointer
// converts either way, and so none of them may be exported.
type Comm struct {
	*comm
	ctx    context.Context                  // nil without WithContext
	cancel <-chan struct{}                  // its Done
	merged *atomic.Pointer[context.Context] // with ctx: what Context returns, once it has
}

// A comm is the part of a Comm that WithContext does not copy.
type comm struct {
	endpoint *xdev.Endpoint
	observed bool // the rank's observers see its calls
	context  uint64
	rank     int
	group    *topo.Group // the ranks that this one is among
	peers    *topo.Group // the ranks that calls address: group, or an intercommunicator's remote group
	peerBase int         // where peers begin in coll, which has both groups
	freed    atomic.Bool
	// usualPeers is the number of peers, or 0 if calls have to be checked further: c is observed, freed, or backed by a Library.
	usualPeers atomic.Uint64
	coll       *coll.Comm
	owner      *Rank
	topology   *Topology // or nil
	library    Library   // or nil
	labels     labels
	sparse     sparseCalls

	needs      *topo.Group   // set by NeedAll
	agreements atomic.Uint64 // calls of Agree and Shrink so far
	growths    atomic.Uint64 // and of Grow and Spawn
}

func (r *Rank) newComm(cc *coll.Comm) *Comm {
	c := &comm{endpoint: cc.Endpoint, observed: r.observed, context: cc.Context, rank: cc.Rank, group: cc.Group, peers: cc.Group, coll: cc, owner: r}
	if cc.Boundary != 0 {
		low, high := cc.Group.Cut(cc.Boundary)
		if c.rank < cc.Boundary {
			c.group, c.peers, c.peerBase = low, high, cc.Boundary
		} else {
			c.group, c.peers, c.rank = high, low, c.rank-cc.Boundary
		}
	}
	if !c.observed {
		c.usualPeers.Store(uint64(c.peers.Size()))
	}
	c.register()
	c.discardWhenCollected()
	return &Comm{comm: c}
}

// discardWhenCollected drops the unreceived messages of a communicator that the program lets go without Free.
func (c *comm) discardWhenCollected() {
	if c.context != coll.WorldContext {
		whenCollected(c, c.endpoint, (*xdev.Endpoint).Discard)
	}
}

// whenCollected calls forget with c's context once c is garbage, unless holder is too.
// holder may lead to c, so a strong pointer to it would keep both from the collector.
func whenCollected[T any](c *comm, holder *T, forget func(*T, uint64)) {
	context := c.context
	runtime.AddCleanup(c.coll, func(w weak.Pointer[T]) {
		if holder := w.Value(); holder != nil {
			forget(holder, context)
		}
	}, weak.Make(holder))
}

// Rank returns the caller's rank in its group.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in that group.
func (c *Comm) Size() int { return c.group.Size() }

// Group returns the ranks that the caller is among.
func (c *Comm) Group() *topo.Group { return c.group }

// Peers returns the ranks that calls name: Group, or the other group of an intercommunicator.
func (c *Comm) Peers() *topo.Group { return c.peers }

// FirstPeer returns the rank that peer 0 has in Coll.
func (c *Comm) FirstPeer() int { return c.peerBase }

// Coll returns the communicator's collectives. It has both groups of an intercommunicator.
func (c *Comm) Coll() *coll.Comm { return c.coll }

// Owner returns the rank that c belongs to.
func (c *Comm) Owner() *Rank { return c.owner }

// ID returns the first of the communicator's contexts, which names it in the whole job.
func (c *Comm) ID() uint64 { return c.context }

// IsInter reports whether c has two groups.
func (c *Comm) IsInter() bool { return c.coll.Boundary != 0 }

// Cancel returns the channel that is closed when c's context ends, or nil.
func (c *Comm) Cancel() <-chan struct{} { return c.cancel }

// WithContext returns c with its calls and requests bound to ctx.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if c == nil {
		return nil
	}
	if c.comm != nil {
		for _, o := range c.owner.observers {
			if o.Bound != nil {
				o.Bound(ctx)
			}
		}
	}
	return &Comm{c.comm, ctx, ctx.Done(), new(atomic.Pointer[context.Context])}
}

var (
	errNilComm   = fmt.Errorf("%w: it is nil, as it is for a rank left out of a Split or Create", ErrComm)
	errEarlyComm = fmt.Errorf("%w: it has not been made; if it came from Idup, first wait for the request to succeed", ErrComm)
	errFreedComm = fmt.Errorf("%w: it was freed", ErrComm)
	// ErrInterComm is the cause for a call that needs a single group.
	ErrInterComm = fmt.Errorf("%w: this call is not defined on an intercommunicator; Merge it first", ErrComm)
)

// exists reports whether c is neither nil nor an Idup's that has yet to be made.
func (c *Comm) exists() bool { return c != nil && c.comm != nil }

// cancelled reports whether c's context has ended.
func (c *Comm) cancelled() bool { return c.ctx != nil && c.ctx.Err() != nil }

// Usable returns the cause if c is nil, not yet made, or freed.
func (c *Comm) Usable() error {
	switch {
	case c == nil:
		return errNilComm
	case c.comm == nil:
		return errEarlyComm
	case c.freed.Load():
		return errFreedComm
	}
	return nil
}

// Intra returns the cause unless c is usable and has one group.
func (c *Comm) Intra() error {
	if err := c.Usable(); err != nil || !c.IsInter() {
		return err
	}
	return ErrInterComm
}

// Free deletes c's attributes, drops its unreceived messages, and ends its use. Those
// of collectives stay: one that is pending may not have posted all its receives yet.
// A newcomer's world can be freed, since the older ranks can free it.
func (c *Comm) Free() error {
	err := c.Usable()
	switch {
	case err != nil:
	case c.context == c.owner.worldContext && !c.owner.IsNewcomer() || c.comm == c.owner.Self().comm:
		err = fmt.Errorf("%w: the world and Self cannot be freed", ErrComm)
	default:
		if err = c.deleteAttributes(); c.freed.Swap(true) {
			err = errFreedComm
		} else {
			c.usualPeers.Store(0)
			c.endpoint.Discard(c.context)
			if err = cmp.Or(err, c.coll.FreeNative()); c.library != nil {
				err = cmp.Or(err, c.library.Free())
			}
		}
	}
	return c.Fail("Free", err)
}

// A Topology is one rank's view of an arrangement of ranks. It never changes.
type Topology struct {
	Kind int // an mpi.Topology
	// The neighbours, in the order of the blocks of a neighbourhood collective.
	Sources, Dests []int

	Dims    []int // of a grid
	Periods []bool

	Index, Edges []int // of a graph
	Asymmetric   error // why it has no neighbourhood collectives

	SourceWeights, DestWeights []int // of a distributed graph
}

// Topology returns c's arrangement, or nil.
func (c *Comm) Topology() *Topology { return c.topology }

// SetTopology arranges a communicator that the program does not have yet.
func (c *Comm) SetTopology(t *Topology) { c.topology = t }
