package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Alltoall sends block i of send to rank i, and puts what rank i sent in block i of recv.
func Alltoall[T any](c *Comm, send, recv []T, opts ...Option) error {
	var a coll.Args
	return c.run("Alltoall", &a, c.alltoall(&a, operandOf(&operand{}, send), equal, operandOf(&operand{}, recv), equal, opts))
}

// Ialltoall starts an Alltoall.
func Ialltoall[T any](c *Comm, send, recv []T, opts ...Option) *Request {
	var a coll.Args
	return c.start("Ialltoall", &a, c.alltoall(&a, operandOf(&operand{}, send), equal, operandOf(&operand{}, recv), equal, opts))
}

// Alltoallv is Alltoall with a count for each block.
func Alltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) error {
	var a coll.Args
	return c.run("Alltoallv", &a, c.alltoall(&a, operandOf(&operand{}, send), varying(sendCounts), operandOf(&operand{}, recv), varying(recvCounts), opts))
}

// Ialltoallv starts an Alltoallv.
func Ialltoallv[T any](c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Ialltoallv", &a, c.alltoall(&a, operandOf(&operand{}, send), varying(sendCounts), operandOf(&operand{}, recv), varying(recvCounts), opts))
}

// Alltoallw is Alltoallv with a datatype for each block. Displacements are in
// elements of the slice, not in bytes; without them, every block starts at 0.
func Alltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) error {
	var a coll.Args
	return c.run("Alltoallw", &a, c.alltoall(&a, operandOf(&operand{}, send), typed(sendCounts, sendTypes), operandOf(&operand{}, recv), typed(recvCounts, recvTypes), opts))
}

// Ialltoallw starts an Alltoallw.
func Ialltoallw[T any](c *Comm, send []T, sendCounts []int, sendTypes []Datatype, recv []T, recvCounts []int, recvTypes []Datatype, opts ...Option) *Request {
	var a coll.Args
	return c.start("Ialltoallw", &a, c.alltoall(&a, operandOf(&operand{}, send), typed(sendCounts, sendTypes), operandOf(&operand{}, recv), typed(recvCounts, recvTypes), opts))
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
	if err == nil && len(send) != c.peers.Size() {
		err = fmt.Errorf("%w: there are %d slices for %d ranks", ErrCount, len(send), c.peers.Size())
	}
	if err != nil {
		return nil, c.fail(name, err)
	}
	lengths, incoming := make([]int, len(send)), make([]int, len(send))
	for i := range send {
		lengths[i] = len(send[i])
	}
	var a coll.Args
	if err := c.run(name, &a, c.alltoall(&a, operandOf(&operand{}, lengths), equal, operandOf(&operand{}, incoming), equal, nil)); err != nil {
		return nil, err
	}
	a = coll.Args{Kind: c.alltoallvKind()}
	recv := make([][]T, len(send))
	for i := range send {
		recv[i] = make([]T, incoming[i])
		a.Sends = append(a.Sends, coll.Block{Buffer: xdev.Contiguous(raw.Bytes(send[i])), Type: o.typ, Peer: c.peerBase + i})
		a.Recvs = append(a.Recvs, coll.Block{Buffer: xdev.Contiguous(raw.Bytes(recv[i])), Type: o.typ, Peer: c.peerBase + i})
	}
	if err := c.run(name, &a, nil); err != nil {
		return nil, err
	}
	return recv, nil
}

func (c *Comm) alltoallvKind() coll.Kind {
	if c.inter() {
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

func (c *Comm) alltoall(a *coll.Args, send *operand, out division, recv *operand, in division, opts []Option) (err error) {
	if err := c.check(send, recv, opts, out.pairOptions()); err != nil {
		return err
	}
	n := c.peers.Size()
	if out.varying || c.inter() {
		a.Kind = c.alltoallvKind()
		return c.pairs(a, send, out, n, recv, in, n, c.peerBase)
	}
	if a.Send, a.Size, err = send.whole(n, reading); err != nil {
		return err
	}
	if a.Recv, _, err = recv.whole(n, writing); err != nil {
		return err
	}
	a.Kind, a.Type = coll.Alltoall, send.wireType()
	if a.Size > 0 && recv.wireType() != a.Type {
		return fmt.Errorf("%w: one datatype has %v and the other %v", ErrType, a.Type, recv.wireType())
	}
	if a.Send.Len != a.Recv.Len {
		return errLengths(a.Type, "send has", a.Send.Len, a.Recv.Len)
	}
	a.InPlace, err = c.inPlace(a.Send, a.Recv)
	return err
}

// pairs divides send among sends peers and recv among recvs, numbered from firstPeer.
func (c *Comm) pairs(a *coll.Args, send *operand, out division, sends int, recv *operand, in division, recvs, firstPeer int) (err error) {
	if _, a.Sends, err = send.divide(out, sends, firstPeer, reading); err != nil {
		return err
	}
	if _, a.Recvs, err = recv.divide(in, recvs, firstPeer, writing); err != nil {
		return err
	}
	if !raw.Meet(send.data, recv.data) {
		if in.types == nil {
			return nil
		}
		return c.apart(nil, a.Recvs)
	}
	// One slice may hold separate blocks for both, and then nothing need be copied.
	if err = c.apart(a.Sends, a.Recvs); err == nil || !sameSlice(send, recv) {
		return err
	}
	for i := range a.Sends {
		a.Sends[i].Buffer = snapshot(a.Sends[i].Buffer)
	}
	return c.apart(nil, a.Recvs)
}
