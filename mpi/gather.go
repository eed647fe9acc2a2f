package mpi

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Gather puts every rank's send into the root's recv, in rank order. recv has
// Size times the length of send.
func Gather[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	if done, cause := c.core().Repeat(formOf(coll.Gather, 0, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Gather", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.run(c, "Gather", c.gather(&a, s, r, equal, root, opts))
}

// Igather starts a Gather.
func Igather[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	if req := c.startRepeat("Igather", formOf(coll.Gather, 0, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.start(c, "Igather", c.gather(&a, s, r, equal, root, opts))
}

// GatherInit returns a persistent Gather. See [Comm.BarrierInit].
func GatherInit[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "GatherInit", c.gather(&a, s, r, equal, root, opts))
}

// Gatherv is Gather with recvCounts[i] elements from rank i. Only the root uses the counts.
func Gatherv[T any](c *Comm, send, recv []T, recvCounts []int, root int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Gather, 0, root, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("Gatherv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "Gatherv", &a, c.gather(&a, s, r, varying(recvCounts), root, opts))
}

// Igatherv starts a Gatherv.
func Igatherv[T any](c *Comm, send, recv []T, recvCounts []int, root int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Gather, 0, root, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "Igatherv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "Igatherv", &a, c.gather(&a, s, r, varying(recvCounts), root, opts))
}

// GathervInit returns a persistent Gatherv. See [Comm.BarrierInit].
func GathervInit[T any](c *Comm, send, recv []T, recvCounts []int, root int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "GathervInit", c.gather(&a, s, r, varying(recvCounts), root, opts))
}

// Scatter gives each rank its block of the root's send, which has Size times the length of recv.
func Scatter[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	if done, cause := c.core().Repeat(formOf(coll.Scatter, 0, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Scatter", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.run(c, "Scatter", c.scatter(&a, s, equal, r, root, opts))
}

// Iscatter starts a Scatter.
func Iscatter[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	if req := c.startRepeat("Iscatter", formOf(coll.Scatter, 0, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.start(c, "Iscatter", c.scatter(&a, s, equal, r, root, opts))
}

// ScatterInit returns a persistent Scatter. See [Comm.BarrierInit].
func ScatterInit[T any](c *Comm, send, recv []T, root int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "ScatterInit", c.scatter(&a, s, equal, r, root, opts))
}

// Scatterv is Scatter with sendCounts[i] elements for rank i. Only the root uses the counts.
func Scatterv[T any](c *Comm, send []T, sendCounts []int, recv []T, root int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Scatter, 0, root, nil), vForm, send, varying(sendCounts), recv, equal, opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("Scatterv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "Scatterv", &a, c.scatter(&a, s, varying(sendCounts), r, root, opts))
}

// Iscatterv starts a Scatterv.
func Iscatterv[T any](c *Comm, send []T, sendCounts []int, recv []T, root int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Scatter, 0, root, nil), vForm, send, varying(sendCounts), recv, equal, opts)
	if req := k.startRepeat(c, "Iscatterv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "Iscatterv", &a, c.scatter(&a, s, varying(sendCounts), r, root, opts))
}

// ScattervInit returns a persistent Scatterv. See [Comm.BarrierInit].
func ScattervInit[T any](c *Comm, send []T, sendCounts []int, recv []T, root int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "ScattervInit", c.scatter(&a, s, varying(sendCounts), r, root, opts))
}

// Allgather is Gather into every rank's recv.
func Allgather[T any](c *Comm, send, recv []T, opts ...Option) error {
	if done, cause := c.core().Repeat(formOf(coll.Allgather, 0, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return adviseAllgatherSlices(c.core().Fail("Allgather", cause))
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return adviseAllgatherSlices(a.run(c, "Allgather", c.allgather(&a, s, r, equal, opts)))
}

// Iallgather starts an Allgather.
func Iallgather[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	if req := c.startRepeat("Iallgather", formOf(coll.Allgather, 0, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.start(c, "Iallgather", c.allgather(&a, s, r, equal, opts))
}

// AllgatherInit returns a persistent Allgather. See [Comm.BarrierInit].
func AllgatherInit[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "AllgatherInit", c.allgather(&a, s, r, equal, opts))
}

// Allgatherv is Gatherv into every rank's recv.
func Allgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Allgatherv, 0, 0, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("Allgatherv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "Allgatherv", &a, c.allgather(&a, s, r, varying(recvCounts), opts))
}

// Iallgatherv starts an Allgatherv.
func Iallgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Allgatherv, 0, 0, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "Iallgatherv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "Iallgatherv", &a, c.allgather(&a, s, r, varying(recvCounts), opts))
}

// AllgathervInit returns a persistent Allgatherv. See [Comm.BarrierInit].
func AllgathervInit[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "AllgathervInit", c.allgather(&a, s, r, varying(recvCounts), opts))
}

func (c *Comm) gather(a *blockArgs, send, recv *operand, d division, root int, opts []Option) error {
	if err := c.check(send, recv, opts, d.options(recvDispls)); err != nil {
		return err
	}
	a.Kind = coll.Gather
	return c.rootedBlocks(a, side{send, &a.Send, &a.Sends}, side{recv, &a.Recv, &a.Recvs}, d, root, writing)
}

func (c *Comm) scatter(a *blockArgs, send *operand, d division, recv *operand, root int, opts []Option) error {
	if err := c.check(send, recv, opts, d.options(sendDispls)); err != nil {
		return err
	}
	a.Kind = coll.Scatter
	return c.rootedBlocks(a, side{recv, &a.Recv, &a.Recvs}, side{send, &a.Send, &a.Sends}, d, root, reading)
}

// A side is an operand, and the two places in a blockArgs where it may go.
type side struct {
	*operand
	whole  *xdev.Buffer
	blocks *coll.Blocks
}

// rootedBlocks fills in a gather or scatter. small is the block that each rank has, and
// large the root's buffer of them all, which the call puts to the given use.
func (c *Comm) rootedBlocks(a *blockArgs, small, large side, d division, root int, u use) error {
	role, err := c.rooted(&a.Args, root)
	a.Varying = d.varying || c.IsInter()
	switch {
	case role.root:
		if err = large.divide(large.blocks, d, c.peers(), c.core().FirstPeer(), u); err == nil && role.leaf {
			err = c.ownBlock(a, small, large, u)
		}
	case role.leaf && c.IsInter():
		small.blocks.N, small.blocks.Repeated, small.blocks.Type, small.blocks.FirstPeer = 1, true, small.wireType(), a.Root
		small.blocks.Span, err = small.buffer(1, !u)
	case role.leaf:
		if *small.whole, err = small.buffer(1, !u); !a.Varying {
			a.Size = small.whole.Len
		}
		a.Type = small.wireType()
	}
	return err
}

// ownBlock checks small against the caller's block of large, which is divided already.
func (c *Comm) ownBlock(a *blockArgs, small, large side, u use) (err error) {
	all := large.blocks
	if a.Type = all.Type; !a.Varying {
		*large.whole, a.Size = all.Span, all.Unit
	}
	block := all.At(c.Rank()).Buffer
	if a.InPlace = sameSlice(small.operand, large.operand); !a.InPlace {
		if *small.whole, err = small.own(c.Rank(), block, a.Type, !u); err != nil || !raw.Meet(small.whole.Data, all.Span.Data) {
			return err
		}
		a.InPlace = same(*small.whole, block)
	}
	switch {
	case a.InPlace:
		*small.whole = block
		return nil
	case u == writing:
		return apart(only(*small.whole), *all)
	}
	return apart(*all, only(*small.whole))
}

func (c *Comm) allgather(a *blockArgs, send, recv *operand, d division, opts []Option) error {
	if err := c.check(send, recv, opts, d.options(recvDispls)); err != nil {
		return err
	}
	n := c.peers()
	if c.IsInter() {
		return allgatherAsExchange(a, send, recv, d, n, n, c.core().FirstPeer())
	}
	if a.Kind, a.Varying = coll.Allgather, d.varying; d.varying {
		a.Kind = coll.Allgatherv
	}
	if !d.varying && len(opts) == 0 && len(recv.data) != n*len(send.data) && !sameSlice(send, recv) {
		return errAllgatherLengths(send, recv, n)
	}
	if err := recv.divide(&a.Recvs, d, n, 0, writing); err != nil {
		return err
	}
	return c.ownBlock(a, side{send, &a.Send, &a.Sends}, side{recv, &a.Recv, &a.Recvs}, writing)
}

// allgatherAsExchange makes an Exchange in which each of out peers gets all of send, and
// each of in peers gives a block of recv. They are numbered from firstPeer.
func allgatherAsExchange(a *blockArgs, send, recv *operand, d division, out, in, firstPeer int) error {
	mine, err := send.buffer(1, reading)
	if err != nil {
		return err
	}
	a.Kind, a.Varying = coll.Exchange, true
	a.Sends = coll.Blocks{N: out, Span: mine, Repeated: true, Type: send.wireType(), FirstPeer: firstPeer}
	if err = recv.divide(&a.Recvs, d, in, firstPeer, writing); err != nil || out == 0 || !raw.Meet(send.data, recv.data) {
		return err
	}
	return apart(only(mine), a.Recvs)
}
