package mpi

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// ReduceValue merges every rank's v in rank order, and returns the result at the root
// and the zero value elsewhere.
//
// merge must be associative, as the ranks work in a tree: acc stands for some
// consecutive ranks, and next for those that follow. It need not be commutative. It gets
// deep copies, so it may change and return either, and v stays as it is.
//
// If a rank cannot encode a value, the call still completes everywhere. That
// rank, the root and the ranks that were to merge the value return [ErrType].
func ReduceValue[T any](c *Comm, v T, merge func(acc, next T) T, root int) (T, error) {
	k := valueCall[T]{c: c, name: "ReduceValue"}
	if _, err := c.roleOf(k.name, root); err != nil {
		return first[T](nil, err)
	}
	if merge == nil {
		return first[T](nil, c.fail(k.name, errNoMerge))
	}
	if c.IsInter() {
		values, err := k.decode(gatherSlices(c, k.name, k.encoder(v), root))
		return fold(values, merge), err
	}
	total, err := k.mergeInTree(v, merge, root)
	switch {
	case err != nil:
	case root != 0 && c.Rank() == 0:
		total, err = k.pass(total, root, nobody, root)
	case root != 0 && c.Rank() == root:
		total, err = k.pass(nil, nobody, 0, root)
	case root != 0:
		total, err = k.pass(nil, nobody, nobody, root)
	}
	if c.Rank() != root {
		return first(k.decode(nil, err))
	}
	return first(k.decode([][]value.Byte{total}, err))
}

// AllreduceValue is ReduceValue with a deep copy of the result on every rank.
func AllreduceValue[T any](c *Comm, v T, merge func(acc, next T) T) (T, error) {
	k := valueCall[T]{c: c, name: "AllreduceValue"}
	if err := c.usable(); err != nil || merge == nil {
		return first[T](nil, c.fail(k.name, cmp.Or(err, errNoMerge)))
	}
	if c.IsInter() {
		values, err := k.decode(allgatherSlices(c, k.name, k.appendValue(nil, v)))
		return fold(values, merge), err
	}
	total, err := k.mergeInTree(v, merge, 0)
	if err != nil {
		return first[T](nil, err)
	}
	return first(k.decode(bcastSlice(c, k.name, func() []value.Byte { return total }, 0)))
}

var errNoMerge = fmt.Errorf("%w: the merge function is nil", ErrArg)

func fold[T any](values []T, merge func(acc, next T) T) (acc T) {
	for i, next := range values {
		if i == 0 {
			acc = next
		} else {
			acc = merge(acc, next)
		}
	}
	return acc
}

// mergeInTree returns the encoding of the result at rank 0. In the round of width w,
// each multiple of 2w merges what the rank w above it has gathered.
func (k *valueCall[T]) mergeInTree(v T, merge func(acc, next T) T, root int) (data []value.Byte, err error) {
	rank, size := k.c.Rank(), k.c.Size()
	// The share so far is in data, unless merged says that it is in acc.
	data = k.appendValue(nil, v)
	var acc T
	merged := false
	decode := func(encoding []value.Byte) T {
		part, err := value.Adopt[T](raw.Bytes(encoding))
		if err != nil && k.err == nil {
			if k.err, merged, data = valueError(err), false, encoding; !errors.As(err, new(value.Failure)) {
				data = raw.Slice[value.Byte](value.AppendFailure(nil, err))
			}
		}
		return part
	}
	encoded := func() []value.Byte {
		if merged {
			data, merged = k.appendValue(nil, acc), false
		}
		return data
	}
	for width := 1; width < size && err == nil; width *= 2 {
		switch place := rank % (2 * width); {
		case place == width:
			_, err = k.pass(encoded(), rank-width, nobody, root)
		case place != 0 || rank+width >= size:
			_, err = k.pass(nil, nobody, nobody, root)
		default:
			var theirs []value.Byte
			if theirs, err = k.pass(nil, nobody, rank+width, root); err != nil || k.err != nil {
				continue
			}
			if !merged {
				acc = decode(data)
			}
			if next := decode(theirs); k.err == nil {
				acc, merged = merge(acc, next), true
			}
		}
	}
	if rank != 0 {
		return nil, err
	}
	return encoded(), err
}

// nobody is the peer of a rank that does not send, or does not receive, in a round.
const nobody = -1

// pass is a collective in which the caller sends data to one rank, and returns what another sends.
// The ranks compare their roots in it.
func (k *valueCall[T]) pass(data []value.Byte, to, from, root int) ([]value.Byte, error) {
	in := expect[value.Byte](1, from != nobody)
	return first(exchangeRagged(k.c, k.name, single(data), in, func(a *blockArgs, send, recv *operand, _, _ division) error {
		a.Kind, a.Varying, a.Root = coll.Exchange, true, root
		a.Sends, a.Recvs = send.forPeer(to), recv.forPeer(from)
		return nil
	}))
}

// forPeer returns all of the operand as the block of one peer, which may be nobody.
func (o *operand) forPeer(peer int) coll.Blocks {
	if peer == nobody {
		return coll.Blocks{}
	}
	whole, _ := o.buffer(1, reading) // only a datatype could make it fail
	b := only(whole)
	b.Type, b.FirstPeer = o.typ, peer
	return b
}
