package core

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// A sparse exchange is Hoefler, Siebert and Lumsdaine's non-blocking consensus. A rank
// sends synchronously to its partners, and receives from anybody. Once its own sends have
// matched it starts a barrier, so when that ends, every message of every rank has matched.
// It costs a rank its partners and log p steps, and no table of the p ranks.

// Successive exchanges take this tag and the one below in turn, in the context of collectives.
// No rank can be two ahead of another, because of the barrier.
const tagSparse = -8

// sparseCalls counts a communicator's sparse exchanges.
type sparseCalls struct {
	busy  atomic.Bool // guards count
	count int
}

// A Sparse is one rank's side of a sparse exchange.
type Sparse struct {
	Type  datatype.Type
	Sends []coll.Block // each Peer is one that calls name, and none comes twice
	// Grow returns the memory for the next message, on any goroutine. Received follows, on the caller's.
	Grow     func(size int) []byte
	Received func(source int)
}

// AlltoallSparse is a blocking collective. It returns a cause.
func (c *Comm) AlltoallSparse(name string, s *Sparse) error {
	if err := c.UsableUnmixed(); err != nil {
		return err
	}
	if !c.observed {
		return c.exchangeSparse(s)
	}
	peers := make([]int, len(s.Sends))
	for i, b := range s.Sends {
		peers[i] = c.peerBase + b.Peer
	}
	blockArgs := &coll.BlockArgs{Sends: coll.Blocks{N: len(peers), List: s.Sends, Peers: peers}}
	return c.observeCollective(name, &coll.Args{Kind: coll.Exchange, Varying: true}, blockArgs, func() error { return c.exchangeSparse(s) })
}

func (c *Comm) exchangeSparse(s *Sparse) error {
	if c.sparse.busy.Swap(true) {
		return collectiveError(coll.ErrBusy)
	}
	defer c.sparse.busy.Store(false)
	c.sparse.count++
	x := sparseExchange{Sparse: s, comm: c, tag: tagSparse - c.sparse.count%2}
	sends := make([]*xdev.Request, len(s.Sends))
	for i := range sends {
		b := &s.Sends[i]
		sends[i] = p2p.Send(c.endpoint, c.jobRank(b.Peer), x.envelope(c.rank), &b.Buffer, p2p.Options{Sync: true, More: true})
	}
	x.post()
	for _, r := range sends {
		x.receiveUntil(r)
	}
	if x.err == nil {
		barrier, err := c.coll.Start(c.ctx, &coll.Args{}, nil)
		if x.fail(collectiveError(err)); barrier != nil {
			x.receiveUntil(barrier)
		}
	}
	// The last message has matched, but its bytes may still be on their way.
	if x.receive != nil {
		x.receive.Cancel()
		if err := x.receive.Wait(nil); !errors.Is(err, xdev.ErrCancelled) {
			x.collect()
		}
	}
	return x.err
}

// A sparseExchange is a Sparse in progress. Its first error revokes the communicator, which ends all its requests.
type sparseExchange struct {
	*Sparse
	comm    *Comm
	tag     int
	receive *xdev.Request // or nil, after an error
	err     error
}

func (x *sparseExchange) envelope(source int) xdev.Envelope {
	return xdev.Envelope{Context: x.comm.context + 1, Tag: x.tag, Type: x.Type, Source: int32(source)}
}

func (x *sparseExchange) fail(err error) {
	if err != nil && x.err == nil {
		x.err = err
		x.comm.coll.Revoke()
	}
}

func (x *sparseExchange) post() {
	x.receive = p2p.Fill(x.comm.endpoint.NewRequest(), AnySource, new(x.envelope(AnySource)), &xdev.Buffer{}, p2p.Options{})
	x.receive.Grow = x.Grow
	x.comm.endpoint.Recv(x.receive)
}

// collect takes the result of the receive, which is done.
func (x *sparseExchange) collect() {
	env, _ := x.receive.Received()
	switch err := x.receive.Err(); {
	case err == nil:
		x.Received(int(env.Source))
	case errors.Is(err, datatype.ErrType):
		x.fail(fmt.Errorf("%w: from rank %d: %w", xdev.ErrMismatch, env.Source, err))
	default:
		x.fail(err)
	}
	x.receive.Release()
	x.receive = nil
}

// receiveUntil takes in messages until r is done, and releases r.
func (x *sparseExchange) receiveUntil(r *xdev.Request) {
	for x.err == nil && !r.Done() {
		switch xdev.WaitAny([]*xdev.Request{x.receive, r}, x.comm.cancel) {
		case -1:
			x.fail(xdev.ErrRevoked)
		case 0:
			if x.collect(); x.err == nil {
				x.post()
			}
		}
	}
	r.Cancel() // unless it is done
	x.fail(r.Wait(nil))
	r.Release()
}
