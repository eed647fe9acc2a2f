package mpi

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A collective whose receivers do not know the lengths runs twice: for the lengths, then for the elements.

// A blockLength has a signature of its own, so that a rank that is in some other
// collective cannot pass one of its numbers off as a length.
type blockLength struct {
	_ value.Byte
	n int
}

// ragged is several slices, back to back.
type ragged[T any] struct {
	lengths []blockLength
	data    []T
}

func single[T any](s []T) *ragged[T] { return &ragged[T]{[]blockLength{{n: len(s)}}, s} }

// expect returns room for the lengths of n slices, if the rank is to get any.
func expect[T any](n int, gets bool) *ragged[T] {
	if !gets {
		n = 0
	}
	return &ragged[T]{lengths: make([]blockLength, n)}
}

// division says how the data is cut, and how long it is.
func (r *ragged[T]) division() (d division, total int) {
	counts := make([]int, len(r.lengths))
	for i, l := range r.lengths {
		counts[i], total = l.n, total+l.n
	}
	return varying(counts), total
}

// slices returns nil if there are none. Appending to one does not touch the next.
func (r *ragged[T]) slices() (all [][]T) {
	if len(r.lengths) > 0 {
		all = make([][]T, len(r.lengths))
	}
	data := r.data
	for i, l := range r.lengths {
		all[i], data = data[:l.n:l.n], data[l.n:]
	}
	return all
}

// A raggedStep checks the arguments of one of the two collectives.
type raggedStep func(a *blockArgs, send, recv *operand, sendBlocks, recvBlocks division) error

// exchangeRagged runs both collectives, and returns in's slices. At the root of a broadcast, in is out.
func exchangeRagged[T any](c *Comm, name string, out, in *ragged[T], step raggedStep) ([][]T, error) {
	if _, err := datatype.TypeOf[T](); err != nil {
		return nil, c.fail(name, err)
	}
	var lengths, elements blockArgs
	err := step(&lengths, operandOf(&operand{}, out.lengths), operandOf(&operand{}, in.lengths), equal, equal)
	if err := lengths.run(c, name, err); err != nil {
		return nil, err
	}
	sendBlocks, _ := out.division()
	recvBlocks, total := in.division()
	if in != out {
		in.data = make([]T, total)
	}
	err = step(&elements, operandOf(&operand{}, out.data), operandOf(&operand{}, in.data), sendBlocks, recvBlocks)
	if err := elements.run(c, name, err); err != nil {
		return nil, err
	}
	return in.slices(), nil
}

func (c *Comm) roleOf(name string, root int) (role, error) {
	if err := c.usable(); err != nil {
		return role{}, c.fail(name, err)
	}
	r, err := c.rooted(&coll.Args{}, root)
	return r, c.fail(name, err)
}

// bcastSlice calls mine only at the root. It returns the one slice, or none on a rank that has no part.
func bcastSlice[T any](c *Comm, name string, mine func() []T, root int) ([][]T, error) {
	r, err := c.roleOf(name, root)
	if err != nil {
		return nil, err
	}
	out, in := new(ragged[T]), expect[T](1, r.leaf)
	if r.root {
		out = single(mine())
		in = out
	}
	return exchangeRagged(c, name, out, in, func(a *blockArgs, _, recv *operand, _, _ division) error {
		return c.bcast(&a.Args, recv, root, nil)
	})
}

// gatherSlices calls mine only on a rank that has something to give.
func gatherSlices[T any](c *Comm, name string, mine func() []T, root int) ([][]T, error) {
	r, err := c.roleOf(name, root)
	if err != nil {
		return nil, err
	}
	out, in := new(ragged[T]), expect[T](c.peers(), r.root)
	if r.leaf {
		out = single(mine())
	}
	return exchangeRagged(c, name, out, in, func(a *blockArgs, send, recv *operand, _, d division) error {
		return c.gather(a, send, recv, d, root, nil)
	})
}

func allgatherSlices[T any](c *Comm, name string, mine []T) ([][]T, error) {
	if err := c.usable(); err != nil {
		return nil, c.fail(name, err)
	}
	in := expect[T](c.peers(), true)
	return exchangeRagged(c, name, single(mine), in, func(a *blockArgs, send, recv *operand, _, d division) error {
		return c.allgather(a, send, recv, d, nil)
	})
}

// first returns the first of some results, or the zero value if there is none.
func first[T any](results []T, err error) (v T, _ error) {
	if len(results) > 0 {
		v = results[0]
	}
	return v, err
}

// BcastSlice returns the root's s on every rank: s itself at the root, and a new
// slice elsewhere. The other ranks' s only gives the type, and may be nil.
func BcastSlice[T any](c *Comm, s []T, root int) ([]T, error) {
	return first(bcastSlice(c, "BcastSlice", func() []T { return s }, root))
}

// GatherSlices returns a copy of every rank's mine, in rank order, at the root, and
// nil elsewhere. The lengths may differ, and the root need not know them.
func GatherSlices[T any](c *Comm, mine []T, root int) ([][]T, error) {
	return gatherSlices(c, "GatherSlices", func() []T { return mine }, root)
}

// AllgatherSlices is GatherSlices with the result on every rank.
func AllgatherSlices[T any](c *Comm, mine []T) ([][]T, error) {
	return allgatherSlices(c, "AllgatherSlices", mine)
}

const allgatherAdvice = "for lengths that differ or are not known, use AllgatherSlices"

func errAllgatherLengths(send, recv *operand, ranks int) error {
	n := len(send.data) / send.typ.Size()
	return fmt.Errorf("%w: send has %d elements and recv has %d, but %d ranks need %d; %s",
		ErrCount, n, len(recv.data)/recv.typ.Size(), ranks, n*ranks, allgatherAdvice)
}

// adviseAllgatherSlices adds the remedy to the error of an Allgather whose ranks differed in length.
func adviseAllgatherSlices(err error) error {
	if err != nil && errors.Is(err, ErrMismatch) && errors.Is(err, ErrCount) {
		return fmt.Errorf("%w; %s", err, allgatherAdvice)
	}
	return err
}

// AlltoallSparse sends send[i] to rank i, and returns what was sent here, by sender.
// It is collective, but no rank need know who sends to it, or how much. It costs a rank
// its partners and a barrier, however large c is.
//
// Every entry arrives, even an empty one, except that one for ProcNull goes nowhere.
func AlltoallSparse[T any](c *Comm, send map[int][]T) (map[int][]T, error) {
	const name = "AlltoallSparse"
	o := operandOf(&operand{}, []T(nil))
	if err := c.check(o, o, nil, 0); err != nil {
		return nil, c.fail(name, err)
	}
	var next []T
	recv := map[int][]T{}
	s := core.Sparse{
		Type: o.typ, Sends: make([]coll.Block, 0, len(send)),
		Grow: func(size int) []byte {
			next = make([]T, size/o.typ.Size())
			return raw.Bytes(next)
		},
		Received: func(source int) { recv[source] = next },
	}
	for dest, block := range send {
		if uint(dest) < uint(c.peers()) {
			s.Sends = append(s.Sends, coll.Block{Buffer: xdev.Contiguous(raw.Bytes(block)), Type: o.typ, Peer: dest})
		} else if dest != ProcNull {
			return nil, c.fail(name, c.core().BadRank(dest))
		}
	}
	if err := c.core().AlltoallSparse(name, &s); err != nil {
		return nil, c.fail(name, err)
	}
	return recv, nil
}
