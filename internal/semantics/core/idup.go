package core

import (
	"errors"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Idup is a non-blocking Dup. The ranks agree on a context in a non-blocking collective,
// and each fills in its duplicate when it finds the request done. Until then, that is unusable.
func (c *Comm) Idup() (*Comm, *Request) {
	const name = "Idup"
	if err := c.Usable(); err != nil {
		return nil, c.Start(name, nil, nil, err)
	}
	// A rank whose callback fails still takes part, as in Dup.
	holder := c.inContext(0)
	copyErr := c.copyAttributes(holder)

	dup, context := new(Comm), []int64{int64(coll.NewContext(c.endpoint))}
	args, blockArgs := c.contextAgreement(context)
	req := c.collectiveState(name)
	var library func() Library
	var op *Operation
	if c.observed {
		op = c.collectiveOperation(name, args, blockArgs)
		defer c.enter(op.Call, op)()
	}
	req.extras().onEnd = func(status Status, err error) {
		if op.end(status, err); err != nil {
			req.extra.err = errors.Join(err, holder.deleteAttributes())
			return
		}
		next := c.owner.join(uint64(context[0]), func() *topo.Group { return c.coll.Group }, c.coll.Boundary)
		if library != nil {
			next.backedBy(library())
		}
		if c.needs != nil {
			next.NeedAll(c)
		}
		if copyErr != nil {
			req.extra.err = c.explain(name, copyErr)
			return
		}
		next.topology, next.labels.attributes = c.topology, holder.labels.attributes
		dup.comm = next.comm
	}
	if c.library != nil {
		var started *xdev.Request
		started, library = c.library.Idup()
		req.track(started, nil)
	} else {
		req.track(c.coll.Start(c.ctx, args, blockArgs))
	}
	return dup, req.request()
}

// contextAgreement returns a collective that leaves one rank's context at all ranks, of both groups if there are two.
func (c *Comm) contextAgreement(context []int64) (*coll.Args, *coll.BlockArgs) {
	b := wordBuffer(context)
	if !c.IsInter() {
		return &coll.Args{Kind: coll.Allreduce, Type: wordType, Size: b.Len, Send: b, Recv: b, InPlace: true, Op: greatestOp()}, nil
	}
	// A reduction between two groups would give each only the other's.
	blockArgs := new(coll.BlockArgs)
	if c.coll.Rank == 0 {
		blockArgs.Sends = repeatedWords(b, 1, c.coll.Group.Size()-1)
	} else {
		blockArgs.Recvs = repeatedWords(b, 0, 1)
	}
	return &coll.Args{Kind: coll.Exchange, Varying: true}, blockArgs
}

func repeatedWords(b xdev.Buffer, firstPeer, peers int) coll.Blocks {
	return coll.Blocks{N: peers, Span: b, Repeated: true, Type: wordType, FirstPeer: firstPeer}
}
