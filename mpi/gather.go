package mpi

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Gather puts every rank's send into the root's recv, in rank order. recv has
// Size times the length of send.
func Gather[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	var a coll.Args
	return c.run("Gather", &a, c.gather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, root, opts))
}

// Igather starts a Gather.
func Igather[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Igather", &a, c.gather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, root, opts))
}

// Gatherv is Gather with recvCounts[i] elements from rank i. Only the root uses the counts.
func Gatherv[T any](c *Comm, send, recv []T, recvCounts []int, root int, opts ...Option) error {
	var a coll.Args
	return c.run("Gatherv", &a, c.gather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), root, opts))
}

// Igatherv starts a Gatherv.
func Igatherv[T any](c *Comm, send, recv []T, recvCounts []int, root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Igatherv", &a, c.gather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), root, opts))
}

// Scatter gives each rank its block of the root's send, which has Size times the length of recv.
func Scatter[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	var a coll.Args
	return c.run("Scatter", &a, c.scatter(&a, operandOf(&operand{}, send), equal, operandOf(&operand{}, recv), root, opts))
}

// Iscatter starts a Scatter.
func Iscatter[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Iscatter", &a, c.scatter(&a, operandOf(&operand{}, send), equal, operandOf(&operand{}, recv), root, opts))
}

// Scatterv is Scatter with sendCounts[i] elements for rank i. Only the root uses the counts.
func Scatterv[T any](c *Comm, send []T, sendCounts []int, recv []T, root int, opts ...Option) error {
	var a coll.Args
	return c.run("Scatterv", &a, c.scatter(&a, operandOf(&operand{}, send), varying(sendCounts), operandOf(&operand{}, recv), root, opts))
}

// Iscatterv starts a Scatterv.
func Iscatterv[T any](c *Comm, send []T, sendCounts []int, recv []T, root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Iscatterv", &a, c.scatter(&a, operandOf(&operand{}, send), varying(sendCounts), operandOf(&operand{}, recv), root, opts))
}

// Allgather is Gather into every rank's recv.
func Allgather[T any](c *Comm, send, recv []T, opts ...Option) error {
	var a coll.Args
	return c.run("Allgather", &a, c.allgather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, opts))
}

// Iallgather starts an Allgather.
func Iallgather[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a coll.Args
	return c.start("Iallgather", &a, c.allgather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, opts))
}

// Allgatherv is Gatherv into every rank's recv.
func Allgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) error {
	var a coll.Args
	return c.run("Allgatherv", &a, c.allgather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), opts))
}

// Iallgatherv starts an Allgatherv.
func Iallgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Iallgatherv", &a, c.allgather(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), opts))
}

func (c *Comm) gather(a *coll.Args, send, recv *operand, d division, root int, opts []Option) (err error) {
	if err := c.check(send, recv, opts, d.options(recvDispls)); err != nil {
		return err
	}
	a.Kind = coll.Gather
	a.Sends, a.Recvs, err = c.fan(a, send, recv, d, root, writing)
	return err
}

func (c *Comm) scatter(a *coll.Args, send *operand, d division, recv *operand, root int, opts []Option) (err error) {
	if err := c.check(send, recv, opts, d.options(sendDispls)); err != nil {
		return err
	}
	a.Kind = coll.Scatter
	a.Recvs, a.Sends, err = c.fan(a, recv, send, d, root, reading)
	return err
}

// fan returns the blocks of a gather or scatter: the one that each leaf has, and
// those of the root's large buffer, which the call puts to the given use.
func (c *Comm) fan(a *coll.Args, small, large *operand, d division, root int, u use) (leaf, all []coll.Block, err error) {
	role, err := c.rooted(a, root)
	if err != nil {
		return nil, nil, err
	}
	var mine, span xdev.Buffer
	if role.root {
		if span, all, err = large.divide(d, c.peers.Size(), c.peerBase, u); err != nil || !role.leaf {
			return nil, all, err
		}
		var inPlace bool
		if mine, inPlace, err = c.ownBlock(small, large, span, all[c.rank].Buffer, all, u); inPlace {
			return nil, slices.Delete(all, c.rank, c.rank+1), nil
		}
	} else if role.leaf {
		mine, err = small.buffer(1, !u)
	} else {
		return nil, nil, nil
	}
	return []coll.Block{{Buffer: mine, Type: small.wireType(), Peer: a.Root}}, all, err
}

// ownBlock checks small against the caller's block of large. span covers all of
// large's blocks, which may be nil if they leave no gaps.
func (c *Comm) ownBlock(small, large *operand, span, block xdev.Buffer, blocks []coll.Block, u use) (mine xdev.Buffer, inPlace bool, err error) {
	if sameSlice(small, large) {
		return block, true, nil
	}
	if mine, err = small.own(c.rank, block, large.wireType(), !u); err != nil || !raw.Meet(mine.Data, span.Data) {
		return mine, false, err
	}
	if same(mine, block) {
		return block, true, nil
	}
	if blocks == nil {
		blocks = []coll.Block{{Buffer: span}}
	}
	if u == writing {
		return mine, false, c.apart([]coll.Block{{Buffer: mine}}, blocks)
	}
	return mine, false, c.apart(blocks, []coll.Block{{Buffer: mine}})
}

func (c *Comm) allgather(a *coll.Args, send, recv *operand, d division, opts []Option) (err error) {
	if err := c.check(send, recv, opts, d.options(recvDispls)); err != nil {
		return err
	}
	n := c.peers.Size()
	if c.inter() {
		return c.spread(a, send, recv, d, n, n, c.peerBase)
	}
	var block xdev.Buffer
	if d.varying {
		if a.Recv, a.Recvs, err = recv.divide(d, n, 0, writing); err != nil {
			return err
		}
		a.Kind, block = coll.Allgatherv, a.Recvs[c.rank].Buffer
	} else {
		if a.Recv, a.Size, err = recv.whole(n, writing); err != nil {
			return err
		}
		a.Kind, block = coll.Allgather, a.Recv.Slice(c.rank*a.Size, a.Size)
	}
	a.Type = recv.wireType()
	a.Send, a.InPlace, err = c.ownBlock(send, recv, a.Recv, block, a.Recvs, writing)
	return err
}

// spread makes an Exchange in which each of out peers gets all of send, and each
// of in peers gives a block of recv. They are numbered from firstPeer.
func (c *Comm) spread(a *coll.Args, send, recv *operand, d division, out, in, firstPeer int) error {
	mine, err := send.buffer(1, reading)
	if err != nil {
		return err
	}
	a.Kind, a.Sends = coll.Exchange, make([]coll.Block, out)
	for i := range a.Sends {
		a.Sends[i] = coll.Block{Buffer: mine, Type: send.wireType(), Peer: firstPeer + i}
	}
	if _, a.Recvs, err = recv.divide(d, in, firstPeer, writing); err != nil || !raw.Meet(send.data, recv.data) {
		return err
	}
	return c.apart(a.Sends[:min(out, 1)], a.Recvs)
}
