package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Alltoall sends block i of send to rank i, and puts what rank i sent in block i of recv.
func Alltoall[T any](c *Comm, send, recv []T, opts ...Option) error {
	if done, cause := c.core().Repeat(formOf(coll.Alltoall, 0, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Alltoall", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.run(c, "Alltoall", c.alltoall(&a, s, equal, r, equal, opts))
}

// Ialltoall starts an Alltoall.
func Ialltoall[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	if req := c.startRepeat("Ialltoall", formOf(coll.Alltoall, 0, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.start(c, "Ialltoall", c.alltoall(&a, s, equal, r, equal, opts))
}

// AlltoallInit returns a persistent Alltoall. See [Comm.BarrierInit].
func AlltoallInit[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "AlltoallInit", c.alltoall(&a, s, equal, r, equal, opts))
}

// Alltoallv is Alltoall with a count for each block.
func Alltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Alltoallv, 0, 0, nil), vForm, send, varying(sendCounts), recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("Alltoallv", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "Alltoallv", &a, c.alltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// Ialltoallv starts an Alltoallv.
func Ialltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Alltoallv, 0, 0, nil), vForm, send, varying(sendCounts), recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "Ialltoallv"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "Ialltoallv", &a, c.alltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// AlltoallvInit returns a persistent Alltoallv. See [Comm.BarrierInit].
func AlltoallvInit[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "AlltoallvInit", c.alltoall(&a, s, varying(sendCounts), r, varying(recvCounts), opts))
}

// Alltoallw is Alltoallv with a datatype for each block. Displacements are in
// elements of the slice, not in bytes; without them, every block starts at 0.
func Alltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) error {
	k := keyOf(&key{}, formOf(coll.Alltoallv, 0, 0, nil), wForm, send, typed(sendCounts, sendTypes), recv, typed(recvCounts, recvTypes), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("Alltoallw", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "Alltoallw", &a, c.alltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

// Ialltoallw starts an Alltoallw.
func Ialltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) *Request {
	k := keyOf(&key{}, formOf(coll.Alltoallv, 0, 0, nil), wForm, send, typed(sendCounts, sendTypes), recv, typed(recvCounts, recvTypes), opts)
	if req := k.startRepeat(c, "Ialltoallw"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "Ialltoallw", &a, c.alltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

// AlltoallwInit returns a persistent Alltoallw. See [Comm.BarrierInit].
func AlltoallwInit[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "AlltoallwInit", c.alltoall(&a, s, typed(sendCounts, sendTypes), r, typed(recvCounts, recvTypes), opts))
}

func typed(counts []int, types []Datatype) division {
	if types == nil {
		types = []Datatype{}
	}
	return division{true, counts, types}
}

// AlltoallSlices sends send[i] to rank i, and returns what each rank sent here.
// The lengths need not be known to the receivers.
func AlltoallSlices[T any](c *Comm, send [][]T) ([][]T, error) {
	const name = "AlltoallSlices"
	o := operandOf(&operand{}, []T(nil))
	err := c.check(o, o, nil, 0)
	if err == nil && len(send) != c.peers() {
		err = fmt.Errorf("%w: there are %d slices for %d ranks", ErrCount, len(send), c.peers())
	}
	if err != nil {
		return nil, c.fail(name, err)
	}
	lengths, incoming := make([]int, len(send)), make([]int, len(send))
	for i := range send {
		lengths[i] = len(send[i])
	}
	var a blockArgs
	if err := a.run(c, name, c.alltoall(&a, operandOf(&operand{}, lengths), equal, operandOf(&operand{}, incoming), equal, nil)); err != nil {
		return nil, err
	}
	recv, out, in := make([][]T, len(send)), make([]coll.Block, len(send)), make([]coll.Block, len(send))
	for i := range send {
		recv[i] = make([]T, incoming[i])
		out[i] = coll.Block{Buffer: xdev.Contiguous(raw.Bytes(send[i])), Type: o.typ}
		in[i] = coll.Block{Buffer: xdev.Contiguous(raw.Bytes(recv[i])), Type: o.typ}
	}
	a = blockArgs{Args: coll.Args{Kind: c.alltoallvKind(), Varying: true}}
	a.Sends = coll.Blocks{N: len(send), List: out, FirstPeer: c.core().FirstPeer()}
	a.Recvs = coll.Blocks{N: len(send), List: in, FirstPeer: c.core().FirstPeer()}
	if err := a.run(c, name, nil); err != nil {
		return nil, err
	}
	return recv, nil
}

func (c *Comm) alltoallvKind() coll.Kind {
	if c.IsInter() {
		return coll.Exchange
	}
	return coll.Alltoallv
}

// pairOptions returns the options of a call in which both buffers are divided.
func (d division) pairOptions() optionKind {
	if d.types != nil {
		return sendDispls | recvDispls
	}
	return d.options(sendDispls | recvDispls)
}

func (c *Comm) alltoall(a *blockArgs, send *operand, out division, recv *operand, in division, opts []Option) (err error) {
	if err := c.check(send, recv, opts, out.pairOptions()); err != nil {
		return err
	}
	n := c.peers()
	if out.varying || c.IsInter() {
		a.Kind = c.alltoallvKind()
		return divideBoth(a, send, out, n, recv, in, n, c.core().FirstPeer())
	}
	if a.Size, err = send.equalBlocks(&a.Send, n, reading); err != nil {
		return err
	}
	if _, err = recv.equalBlocks(&a.Recv, n, writing); err != nil {
		return err
	}
	a.Kind, a.Type = coll.Alltoall, send.wireType()
	if a.Size > 0 && recv.wireType() != a.Type {
		return fmt.Errorf("%w: one datatype has %v and the other %v", ErrType, a.Type, recv.wireType())
	}
	if a.Send.Len != a.Recv.Len {
		return errLengths(a.Type, "send has", a.Send.Len, a.Recv.Len)
	}
	if raw.Meet(send.data, recv.data) {
		err = markInPlace(&a.Args)
	}
	return err
}

// divideBoth divides send among sends peers and recv among recvs, numbered from firstPeer.
func divideBoth(a *blockArgs, send *operand, out division, sends int, recv *operand, in division, recvs, firstPeer int) error {
	a.Varying = true
	if err := send.divide(&a.Sends, out, sends, firstPeer, reading); err != nil {
		return err
	}
	if err := recv.divide(&a.Recvs, in, recvs, firstPeer, writing); err != nil {
		return err
	}
	if raw.Meet(send.data, recv.data) {
		// One slice may hold separate blocks for both, and then nothing need be copied.
		if err := apart(a.Sends, a.Recvs); err == nil || !sameSlice(send, recv) {
			return err
		}
		a.InPlace = true
	}
	if in.types == nil || inOrder(&a.Recvs) {
		return nil
	}
	return apart(coll.Blocks{}, a.Recvs)
}
