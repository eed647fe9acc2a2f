package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// Reduce combines every rank's send, element by element, into the root's recv.
func Reduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) error {
	var a coll.Args
	return c.run("Reduce", &a, c.reduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), root, opts))
}

// Ireduce starts a Reduce.
func Ireduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) *Request {
	var a coll.Args
	return c.start("Ireduce", &a, c.reduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), root, opts))
}

// Allreduce is Reduce into every rank's recv. All get the same bits.
func Allreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	a := coll.Args{Kind: coll.Allreduce}
	return c.run("Allreduce", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// Iallreduce starts an Allreduce.
func Iallreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Allreduce}
	return c.start("Iallreduce", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// AllreduceOne is Allreduce of a single value.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (T, error) {
	a, pair := coll.Args{Kind: coll.Allreduce}, []T{0: v, 1: *new(T)}
	err := c.run("AllreduceOne", &a, c.allreduce(&a, operandOf(&operand{}, pair[:1]), operandOf(&operand{}, pair[1:]), reducerOf(op), nil))
	return pair[1], err
}

// Scan gives each rank the reduction over the ranks up to and including its own.
func Scan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	a := coll.Args{Kind: coll.Scan}
	return c.run("Scan", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// Iscan starts a Scan.
func Iscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Scan}
	return c.start("Iscan", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// Exscan is Scan over the ranks before the caller's. Rank 0's recv is left as it is, and may be nil.
func Exscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	a := coll.Args{Kind: coll.Exscan}
	return c.run("Exscan", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// Iexscan starts an Exscan.
func Iexscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Exscan}
	return c.start("Iexscan", &a, c.allreduce(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), reducerOf(op), opts))
}

// ReduceScatter reduces send, and gives rank i the next recvCounts[i] elements of
// the result. In place, they go to the start of the slice.
func ReduceScatter[T any](c *Comm, send, recv []T, recvCounts []int, op Op[T], opts ...Option) error {
	var a coll.Args
	return c.run("ReduceScatter", &a, c.reduceScatter(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), reducerOf(op), opts))
}

// IreduceScatter starts a ReduceScatter.
func IreduceScatter[T any](c *Comm, send, recv []T, recvCounts []int, op Op[T], opts ...Option) *Request {
	var a coll.Args
	return c.start("IreduceScatter", &a, c.reduceScatter(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), varying(recvCounts), reducerOf(op), opts))
}

// ReduceScatterBlock is ReduceScatter with an equal share for each rank.
func ReduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	var a coll.Args
	return c.run("ReduceScatterBlock", &a, c.reduceScatter(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, reducerOf(op), opts))
}

// IreduceScatterBlock starts a ReduceScatterBlock.
func IreduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	var a coll.Args
	return c.start("IreduceScatterBlock", &a, c.reduceScatter(&a, operandOf(&operand{}, send), operandOf(&operand{}, recv), equal, reducerOf(op), opts))
}

// ReduceLocal sets inout[i] = in[i] ∘ inout[i], with no communication.
func ReduceLocal[T any](in, inout []T, op Op[T]) error {
	var resolved coll.Op
	a, b := operandOf(&operand{}, in), operandOf(&operand{}, inout)
	err := a.err
	if err == nil {
		err = reducerOf(op).resolve(&resolved, a.typ)
	}
	switch {
	case err != nil:
	case len(in) != len(inout):
		err = errLengths(a.typ, "in has", len(a.data), len(b.data))
	case raw.Meet(a.data, b.data) && !sameSlice(a, b):
		err = errOverlap
	case len(in) == 0:
	case resolved.User == nil:
		resolved.Kernel(b.data, a.data, b.data)
	default:
		acc := operandOf(&operand{}, slices.Clone(in)).data
		resolved.User.Combine(acc, b.data)
		copy(b.data, acc)
	}
	return (*Comm)(nil).fail("ReduceLocal", err)
}

// checkReduction begins the checks of any reduction.
func (c *Comm) checkReduction(a *coll.Args, send, recv *operand, op reducer, opts []Option) error {
	if err := c.check(send, recv, opts, layouts); err != nil {
		return err
	}
	if a.Type = send.typ; send.wireType() != a.Type || recv.wireType() != a.Type {
		return fmt.Errorf("%w: a reduction's datatype must select whole elements of %v", ErrType, a.Type)
	}
	return op.resolve(&a.Op, a.Type)
}

func (c *Comm) reduce(a *coll.Args, send, recv *operand, op reducer, root int, opts []Option) error {
	if err := c.checkReduction(a, send, recv, op, opts); err != nil {
		return err
	}
	role, err := c.rooted(a, root)
	if err != nil {
		return err
	}
	a.Kind = coll.Reduce
	return c.reductionBuffers(a, send, recv, role)
}

func (c *Comm) allreduce(a *coll.Args, send, recv *operand, op reducer, opts []Option) error {
	if err := c.checkReduction(a, send, recv, op, opts); err != nil {
		return err
	}
	if c.inter() && a.Kind != coll.Allreduce {
		return errInterComm
	}
	return c.reductionBuffers(a, send, recv, role{root: a.Kind != coll.Exscan || c.rank != 0, leaf: true})
}

// reductionBuffers takes send from a leaf and recv from a root.
func (c *Comm) reductionBuffers(a *coll.Args, send, recv *operand, r role) (err error) {
	if r.leaf {
		if err := send.into(&a.Send, reading); err != nil {
			return err
		}
	}
	if r.root {
		if err := recv.into(&a.Recv, writing); err != nil {
			return err
		}
	}
	if a.Size = max(a.Send.Len, a.Recv.Len); !r.root || !r.leaf {
		return nil
	}
	if a.Send.Len != a.Recv.Len {
		return errLengths(a.Type, "send has", a.Send.Len, a.Recv.Len)
	}
	if raw.Meet(send.data, recv.data) {
		a.InPlace, err = c.inPlace(a.Send, a.Recv)
	}
	return err
}

func (c *Comm) reduceScatter(a *coll.Args, send, recv *operand, shares division, op reducer, opts []Option) (err error) {
	if err := c.checkReduction(a, send, recv, op, opts); err != nil {
		return err
	}
	if a.Send, a.Recvs, err = send.divide(shares, c.Size(), 0, reading); err != nil {
		return err
	}
	mine := a.Recvs[c.rank].Buffer
	a.Kind, a.Size = coll.ReduceScatter, a.Send.Len
	if sameSlice(send, recv) {
		a.Recv = a.Send.Slice(0, mine.Len)
		return nil
	}
	if a.Recv, err = recv.own(c.rank, mine, a.Type, writing); err != nil || same(a.Recv, mine) {
		return err
	}
	return c.disjoint(a.Send, a.Recv)
}

// disjoint fails if two buffers overlap at all.
func (c *Comm) disjoint(send, recv xdev.Buffer) error {
	inPlace, err := c.inPlace(send, recv)
	if inPlace {
		return errOverlap
	}
	return err
}
