package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Reduce combines every rank's send, element by element, into the root's recv.
func Reduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) error {
	o := reducerOf(op)
	if done, cause := c.core().Repeat(formOf(coll.Reduce, o.builtin, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Reduce", cause)
	}
	var a coll.Args
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.run("Reduce", &a, c.reduce(&a, s, r, o, root, opts))
}

// Ireduce starts a Reduce.
func Ireduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) *Request {
	o := reducerOf(op)
	if req := c.startRepeat("Ireduce", formOf(coll.Reduce, o.builtin, root, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a coll.Args
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.start("Ireduce", &a, c.reduce(&a, s, r, o, root, opts))
}

// ReduceInit returns a persistent Reduce. See [Comm.BarrierInit].
func ReduceInit[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) *Request {
	var a coll.Args
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.init("ReduceInit", &a, c.reduce(&a, s, r, reducerOf(op), root, opts))
}

// Allreduce is Reduce into every rank's recv. All get the same bits.
func Allreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	o := reducerOf(op)
	if done, cause := c.core().Repeat(formOf(coll.Allreduce, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Allreduce", cause)
	}
	a := coll.Args{Kind: coll.Allreduce}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.run("Allreduce", &a, c.allreduce(&a, s, r, o, opts))
}

// Iallreduce starts an Allreduce.
func Iallreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	o := reducerOf(op)
	if req := c.startRepeat("Iallreduce", formOf(coll.Allreduce, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	a := coll.Args{Kind: coll.Allreduce}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.start("Iallreduce", &a, c.allreduce(&a, s, r, o, opts))
}

// AllreduceInit returns a persistent Allreduce. See [Comm.BarrierInit].
func AllreduceInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Allreduce}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.init("AllreduceInit", &a, c.allreduce(&a, s, r, reducerOf(op), opts))
}

// AllreduceOne is Allreduce of a single value.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (T, error) {
	o, pair := reducerOf(op), []T{0: v, 1: *new(T)}
	if done, cause := c.core().Repeat(coll.FormOf(coll.Allreduce, o.builtin, 0), datatype.KnownType[T](), raw.SpanOf(pair[:1]), raw.SpanOf(pair[1:])); done {
		return pair[1], c.core().Fail("AllreduceOne", cause)
	}
	a := coll.Args{Kind: coll.Allreduce}
	err := c.run("AllreduceOne", &a, c.allreduce(&a, operandOf(&operand{}, pair[:1]), operandOf(&operand{}, pair[1:]), o, nil))
	return pair[1], err
}

// Scan gives each rank the reduction over the ranks up to and including its own.
func Scan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	o := reducerOf(op)
	if done, cause := c.core().Repeat(formOf(coll.Scan, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Scan", cause)
	}
	a := coll.Args{Kind: coll.Scan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.run("Scan", &a, c.allreduce(&a, s, r, o, opts))
}

// Iscan starts a Scan.
func Iscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	o := reducerOf(op)
	if req := c.startRepeat("Iscan", formOf(coll.Scan, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	a := coll.Args{Kind: coll.Scan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.start("Iscan", &a, c.allreduce(&a, s, r, o, opts))
}

// ScanInit returns a persistent Scan. See [Comm.BarrierInit].
func ScanInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Scan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.init("ScanInit", &a, c.allreduce(&a, s, r, reducerOf(op), opts))
}

// Exscan is Scan over the ranks before the caller's. Rank 0's recv is left as it is, and may be nil.
func Exscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	o := reducerOf(op)
	if done, cause := c.core().Repeat(formOf(coll.Exscan, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("Exscan", cause)
	}
	a := coll.Args{Kind: coll.Exscan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.run("Exscan", &a, c.allreduce(&a, s, r, o, opts))
}

// Iexscan starts an Exscan.
func Iexscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	o := reducerOf(op)
	if req := c.startRepeat("Iexscan", formOf(coll.Exscan, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	a := coll.Args{Kind: coll.Exscan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.start("Iexscan", &a, c.allreduce(&a, s, r, o, opts))
}

// ExscanInit returns a persistent Exscan. See [Comm.BarrierInit].
func ExscanInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	a := coll.Args{Kind: coll.Exscan}
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return c.init("ExscanInit", &a, c.allreduce(&a, s, r, reducerOf(op), opts))
}

// ReduceScatter reduces send, and gives rank i the next recvCounts[i] elements of
// the result. In place, they go to the start of the slice.
func ReduceScatter[T any](c *Comm, send, recv []T, recvCounts []int, op Op[T], opts ...Option) error {
	o := reducerOf(op)
	k := keyOf(&key{}, formOf(coll.ReduceScatter, o.builtin, 0, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if done, cause := k.repeat(c); done {
		return c.core().Fail("ReduceScatter", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.run(c, "ReduceScatter", &a, c.reduceScatter(&a, s, r, varying(recvCounts), o, opts))
}

// IreduceScatter starts a ReduceScatter.
func IreduceScatter[T any](c *Comm, send, recv []T, recvCounts []int, op Op[T], opts ...Option) *Request {
	o := reducerOf(op)
	k := keyOf(&key{}, formOf(coll.ReduceScatter, o.builtin, 0, nil), vForm, send, equal, recv, varying(recvCounts), opts)
	if req := k.startRepeat(c, "IreduceScatter"); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return k.start(c, "IreduceScatter", &a, c.reduceScatter(&a, s, r, varying(recvCounts), o, opts))
}

// ReduceScatterInit returns a persistent ReduceScatter. See [Comm.BarrierInit].
func ReduceScatterInit[T any](c *Comm, send, recv []T, recvCounts []int, op Op[T], opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "ReduceScatterInit", c.reduceScatter(&a, s, r, varying(recvCounts), reducerOf(op), opts))
}

// ReduceScatterBlock is ReduceScatter with an equal share for each rank.
func ReduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	o := reducerOf(op)
	if done, cause := c.core().Repeat(formOf(coll.ReduceScatter, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); done {
		return c.core().Fail("ReduceScatterBlock", cause)
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.run(c, "ReduceScatterBlock", c.reduceScatter(&a, s, r, equal, o, opts))
}

// IreduceScatterBlock starts a ReduceScatterBlock.
func IreduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	o := reducerOf(op)
	if req := c.startRepeat("IreduceScatterBlock", formOf(coll.ReduceScatter, o.builtin, 0, opts), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)); req != nil {
		return req
	}
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.start(c, "IreduceScatterBlock", c.reduceScatter(&a, s, r, equal, o, opts))
}

// ReduceScatterBlockInit returns a persistent ReduceScatterBlock. See [Comm.BarrierInit].
func ReduceScatterBlockInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) *Request {
	var a blockArgs
	s, r := operandsOf(&operand{}, &operand{}, send, recv)
	return a.init(c, "ReduceScatterBlockInit", c.reduceScatter(&a, s, r, equal, reducerOf(op), opts))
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
	if op.user != nil {
		a.Op.Instance = coll.CommonUnit(max(1, send.unit()), max(1, recv.unit()))
	}
	if op.builtin != kernel.Avg || a.Kind == coll.Scan || a.Kind == coll.Exscan {
		return op.resolve(&a.Op, a.Type)
	}
	err := reducer{builtin: kernel.Sum}.resolve(&a.Op, a.Type)
	a.Op.Builtin = kernel.Avg
	return err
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
	if c.IsInter() && a.Kind != coll.Allreduce {
		return core.ErrInterComm
	}
	return c.reductionBuffers(a, send, recv, role{root: a.Kind != coll.Exscan || c.Rank() != 0, leaf: true})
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
		err = markInPlace(a)
	}
	return err
}

func (c *Comm) reduceScatter(a *blockArgs, send, recv *operand, shares division, op reducer, opts []Option) (err error) {
	if err := c.checkReduction(&a.Args, send, recv, op, opts); err != nil {
		return err
	}
	if err = send.divide(&a.Sends, shares, c.Size(), 0, reading); err != nil {
		return err
	}
	mine := a.Sends.At(c.Rank()).Buffer
	a.Kind, a.Varying, a.Send, a.Size = coll.ReduceScatter, shares.varying, a.Sends.Span, a.Sends.Span.Len
	if a.InPlace = sameSlice(send, recv); a.InPlace {
		a.Recv = a.Send.Slice(0, mine.Len)
		return nil
	}
	if a.Recv, err = recv.own(c.Rank(), mine, a.Type, writing); err != nil {
		return err
	}
	if a.InPlace = same(a.Recv, mine); a.InPlace {
		a.Recv.Layout = mine.Layout // see markInPlace
	} else if datatype.Meet(a.Send, a.Recv) {
		return errOverlap
	}
	return nil
}
