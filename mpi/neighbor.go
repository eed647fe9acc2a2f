package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// NeighborAllgather sends send to each of the caller's neighbours in c's topology,
// and puts what neighbour i sent in block i of recv.
//
// On a grid, each dimension in turn has the neighbour below and then the one
// above, and the block of a ProcNull is left alone. A graph's neighbours are in
// the order that GraphNeighbors or DistGraphNeighbors gives.
func NeighborAllgather[T any](c *Comm, send, recv []T, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAllgatherForm, send, equal, recv, equal, opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("NeighborAllgather", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "NeighborAllgather", &a, c.neighborAllgather(&a, s, r, equal, opts))
}

// IneighborAllgather starts a NeighborAllgather.
func IneighborAllgather[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAllgatherForm, send, equal, recv, equal, opts)
	if req := k.startRepeat(c, "IneighborAllgather"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IneighborAllgather", &a, c.neighborAllgather(&a, s, r, equal, opts))
}

// NeighborAllgatherInit returns a persistent NeighborAllgather. See [Comm.BarrierInit].
func NeighborAllgatherInit[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "NeighborAllgatherInit", c.neighborAllgather(&a, s, r, equal, opts))
}

// NeighborAllgatherv is NeighborAllgather with a count for each block of recv.
func NeighborAllgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAllgathervForm, send, equal, recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("NeighborAllgatherv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "NeighborAllgatherv", &a, c.neighborAllgather(&a, s, r, varying(recvCounts), opts))
}

// IneighborAllgatherv starts a NeighborAllgatherv.
func IneighborAllgatherv[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAllgathervForm, send, equal, recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "IneighborAllgatherv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IneighborAllgatherv", &a, c.neighborAllgather(&a, s, r, varying(recvCounts), opts))
}

// NeighborAllgathervInit returns a persistent NeighborAllgatherv. See [Comm.BarrierInit].
func NeighborAllgathervInit[T any](c *Comm, send, recv []T, recvCounts []int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "NeighborAllgathervInit", c.neighborAllgather(&a, s, r, varying(recvCounts), opts))
}

// NeighborAlltoall is NeighborAllgather with a block of send for each neighbour.
// On a grid, what is sent upwards arrives as the block from below, even where
// both neighbours are one rank.
func NeighborAlltoall[T any](c *Comm, send, recv []T, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallForm, send, equal, recv, equal, opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("NeighborAlltoall", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "NeighborAlltoall", &a, c.neighborAlltoall(&a, s, equal, r, equal, opts))
}

// IneighborAlltoall starts a NeighborAlltoall.
func IneighborAlltoall[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallForm, send, equal, recv, equal, opts)
	if req := k.startRepeat(c, "IneighborAlltoall"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IneighborAlltoall", &a, c.neighborAlltoall(&a, s, equal, r, equal, opts))
}

// NeighborAlltoallInit returns a persistent NeighborAlltoall. See [Comm.BarrierInit].
func NeighborAlltoallInit[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "NeighborAlltoallInit", c.neighborAlltoall(&a, s, equal, r, equal, opts))
}

// NeighborAlltoallv is NeighborAlltoall with a count for each block.
func NeighborAlltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallvForm, send, varying(sendCounts), recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("NeighborAlltoallv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "NeighborAlltoallv", &a, c.neighborAlltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// IneighborAlltoallv starts a NeighborAlltoallv.
func IneighborAlltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallvForm, send, varying(sendCounts), recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "IneighborAlltoallv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IneighborAlltoallv", &a, c.neighborAlltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// NeighborAlltoallvInit returns a persistent NeighborAlltoallv. See [Comm.BarrierInit].
func NeighborAlltoallvInit[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "NeighborAlltoallvInit", c.neighborAlltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// NeighborAlltoallw is NeighborAlltoallv with a datatype for each block, as in
// [Alltoallw]. One slice may be both send and recv, which makes it a whole halo exchange.
func NeighborAlltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallwForm, send, typed(sendCounts, sendTypes), recv, typed(recvCounts, recvTypes), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("NeighborAlltoallw", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "NeighborAlltoallw", &a, c.neighborAlltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

// IneighborAlltoallw starts a NeighborAlltoallw.
func IneighborAlltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Exchange, 0, 0, nil), neighborAlltoallwForm, send, typed(sendCounts, sendTypes), recv, typed(recvCounts, recvTypes), opts)
	if req := k.startRepeat(c, "IneighborAlltoallw"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IneighborAlltoallw", &a, c.neighborAlltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

// NeighborAlltoallwInit returns a persistent NeighborAlltoallw. See [Comm.BarrierInit].
func NeighborAlltoallwInit[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "NeighborAlltoallwInit", c.neighborAlltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

func (c *Comm) neighborAllgather(a *blockArgs, send, recv *operand, d division, opts []Option) error {
	t, err := c.neighborhood(send, recv, opts, d.options(recvDispls))
	if err == nil {
		err = allgatherAsExchange(a, send, recv, d, len(t.Dests), len(t.Sources), 0)
	}
	if err == nil {
		t.address(a)
	}
	return err
}

func (c *Comm) neighborAlltoall(a *blockArgs, send *operand, out division, recv *operand, in division, opts []Option) error {
	t, err := c.neighborhood(send, recv, opts, out.pairOptions())
	if err == nil {
		err = divideBoth(a, send, out, len(t.Dests), recv, in, len(t.Sources), 0)
	}
	if err == nil {
		t.address(a)
	}
	return err
}

// neighborhood begins the checks of a neighbourhood collective.
func (c *Comm) neighborhood(send, recv *operand, opts []Option, allowed optionKind) (*topology, error) {
	if err := c.check(send, recv, opts, allowed); err != nil {
		return nil, err
	}
	if c.topology() == nil {
		return nil, fmt.Errorf("%w: it has no topology; use the communicator that CartCreate or DistGraphCreate returns", ErrComm)
	}
	return c.topology(), c.topology().Asymmetric
}

// address turns blocks that are in the neighbours' order into an Exchange with them.
func (t *topology) address(a *blockArgs) {
	a.Kind, a.Sends.Peers, a.Recvs.Peers = coll.Exchange, t.Dests, t.Sources
	// Blocks for one peer match in order. It receives from below first, so the upward one leads.
	a.Sends.Swapped = Topology(t.Kind) == Cart
}
