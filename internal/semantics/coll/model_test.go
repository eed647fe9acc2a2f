package coll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/xdev"
)

// An element is the map x → ax+b, and a tally. Composing maps does not commute,
// and a size of 12 bytes fits no cache line or segment evenly.
type element struct{ a, b, tally uint32 }

func compose(acc, next []element) {
	for i, n := range next {
		acc[i] = element{acc[i].a * n.a, acc[i].b*n.a + n.b, acc[i].tally + n.tally}
	}
}

func add(acc, next []element) {
	for i, n := range next {
		acc[i] = element{acc[i].a + n.a, acc[i].b + n.b, acc[i].tally + n.tally}
	}
}

// A testCase is one collective by one algorithm. Count is in elements, of a block if there are blocks.
type testCase struct {
	Kind                          Kind
	Algorithm                     string
	Count, Root                   int
	Seed                          uint32
	InPlace, Commutative, Started bool
	Flat, Varying                 bool
}

// block returns what one rank has for another.
func (tc testCase) block(from, to int) []element {
	n := tc.Count
	switch {
	case !tc.Varying:
	case tc.Kind == Allgatherv || tc.Kind == Gather:
		n = n * (from % 3) / 2
	case tc.Kind == ReduceScatter || tc.Kind == Scatter:
		n = n * (to % 3) / 2
	default:
		n = n * ((from + 2*to) % 3) / 2
	}
	data, base := make([]element, n), (tc.Seed+uint32(from*100+to))*2654435761
	for i := range data {
		data[i] = element{(base + uint32(2*i)) | 1, base>>7 + uint32(i), 1}
	}
	return data
}

// reduced is the sequential reduction of what the first n ranks have for one.
func (tc testCase) reduced(n, to int) []element {
	acc, combine := tc.block(0, to), compose
	if tc.Commutative {
		combine = add
	}
	for from := 1; from < n; from++ {
		combine(acc, tc.block(from, to))
	}
	return acc
}

// model returns a rank's blocks to send, and those that it must receive.
func (tc testCase) model(rank, size int) (send, want [][]element) {
	each := func(block func(peer int) []element) (blocks [][]element) {
		for peer := range size {
			blocks = append(blocks, block(peer))
		}
		return blocks
	}
	mine, forEach := [][]element{tc.block(rank, 0)}, func(peer int) []element { return tc.block(rank, peer) }
	switch tc.Kind {
	case Barrier:
		return nil, nil
	case Bcast:
		return nil, [][]element{tc.block(tc.Root, 0)}
	case Scatter:
		if rank == tc.Root {
			send = each(forEach)
		}
		return send, [][]element{tc.block(tc.Root, rank)}
	case Gather, Allgather, Allgatherv:
		if tc.Kind == Gather && rank != tc.Root {
			return mine, nil
		}
		return mine, each(func(peer int) []element { return tc.block(peer, 0) })
	case Alltoall, Alltoallv:
		return each(forEach), each(func(peer int) []element { return tc.block(peer, rank) })
	case ReduceScatter:
		return each(forEach), [][]element{tc.reduced(size, rank)}
	case Scan:
		size = rank + 1
	case Exscan:
		size = rank
	}
	if size == 0 || tc.Kind == Reduce && rank != tc.Root {
		return mine, nil
	}
	return mine, [][]element{tc.reduced(size, 0)}
}

func bufferOf(s []element) xdev.Buffer { return xdev.Contiguous(raw.Bytes(s)) }

// cut divides data into blocks as long as the given ones.
func cut(data []element, like [][]element, t datatype.Type) Blocks {
	blocks := Blocks{N: len(like), Span: bufferOf(data), Type: t, Unit: t.Size()}
	for _, block := range like {
		blocks.Counts = append(blocks.Counts, len(block))
	}
	return blocks
}

// run does the case at one rank, and compares the result with the model's.
func (tc testCase) run(ctx context.Context, c *Comm) (err error) {
	args, blockArgs, verify := tc.arguments(c)
	var r *xdev.Request
	if !tc.Started {
		err = c.Run(ctx.Done(), args, blockArgs)
	} else if r, err = c.Start(ctx, args, blockArgs); r != nil {
		err = r.Wait(nil)
	}
	return cmp.Or(err, verify())
}

// arguments returns a rank's arguments, and what checks its result and then overwrites its buffers.
func (tc testCase) arguments(c *Comm) (*Args, *BlockArgs, func() error) {
	if want := (forced{tc.Algorithm, tc.Flat}); c.force != want {
		c.force, c.schedules = want, cache{}
	}
	out, in := tc.model(c.Rank, c.Group.Size())
	send, want := slices.Concat(out...), slices.Concat(in...)
	recv := make([]element, len(want))
	t, _ := datatype.TypeOf[element]()
	a := &Args{Kind: tc.Kind, Varying: tc.Varying, Type: t, Size: tc.Count * t.Size(), Send: bufferOf(send), Recv: bufferOf(recv)}
	blockArgs := &BlockArgs{cut(send, out, t), cut(recv, in, t)}
	home := a.Recv // where the data to send lies in a call in place
	switch tc.Kind {
	case Barrier:
		a = &Args{Kind: Barrier}
	case Bcast:
		if a.Root, home = tc.Root, (xdev.Buffer{}); c.Rank == tc.Root {
			copy(recv, in[0])
		}
	case Gather, Allgather, Allgatherv:
		if len(in) > 0 {
			home = blockArgs.Recvs.At(c.Rank).Buffer
		}
	case Scatter, Alltoallv, ReduceScatter:
		home = xdev.Buffer{}
	default:
	}
	if tc.Kind == Reduce || tc.Kind == Gather || tc.Kind == Scatter {
		a.Root = tc.Root
	}
	if tc.Kind.Reduces() {
		a.Op = Op{User: &UserOp{Combine: func(acc, next []byte) { compose(raw.Slice[element](acc), raw.Slice[element](next)) }}}
		if tc.Commutative {
			a.Op = Op{Builtin: kernel.Sum, Kernel: kernel.Lookup(kernel.Sum, reflect.Uint32), Exact: true}
		}
	}
	if tc.Kind == ReduceScatter {
		a.Size = a.Send.Len
	} else if tc.Varying {
		a.Size = 0
	}
	if tc.InPlace && home.Len > 0 {
		xdev.Copy(home, a.Send)
		a.Send, a.InPlace = home, true
	}
	return a, blockArgs, func() error {
		defer clear(send)
		defer clear(recv)
		for i := range want {
			if recv[i] != want[i] {
				return fmt.Errorf("element %d of %d is %v, want %v", i, len(want), recv[i], want[i])
			}
		}
		if !slices.Equal(send, slices.Concat(out...)) {
			return errors.New("the send buffer changed")
		}
		return nil
	}
}
