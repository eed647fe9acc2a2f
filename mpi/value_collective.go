package mpi

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/value"
)

// The collectives of values move encodings as those of slices.go move slices. A rank
// that cannot encode a value sends the reason in its place, so that nobody waits for
// it and the communicator stays in step.

// A valueCall is one rank's part in such a collective.
type valueCall[T any] struct {
	c    *Comm
	name string
	err  error // the first cause at this rank
}

// appendValue appends the encoding of v, or the reason why it has none.
func (k *valueCall[T]) appendValue(data []value.Byte, v T) []value.Byte {
	longer, err := value.Append(raw.Bytes(data[:cap(data)])[:len(data)], v)
	if err != nil {
		longer, k.err = value.AppendFailure(longer, err), cmp.Or(k.err, valueError(err))
	}
	return raw.Slice[value.Byte](longer[:cap(longer)])[:len(longer)]
}

func (k *valueCall[T]) encoder(v T) func() []value.Byte {
	return func() []value.Byte { return k.appendValue(nil, v) }
}

// encodeEach returns an encoding for each of c's peers.
func (k *valueCall[T]) encodeEach(values []T, whose string) *ragged[value.Byte] {
	n := k.c.peers()
	out := expect[value.Byte](n, true)
	if len(values) != n {
		k.err = fmt.Errorf("%w: %s has %d values for %d ranks", ErrCount, whose, len(values), n)
	}
	for i := range n {
		start := len(out.data)
		if len(values) == n {
			out.data = k.appendValue(out.data, values[i])
		} else {
			out.data = append(out.data, raw.Slice[value.Byte](value.AppendFailure(nil, k.err))...)
		}
		out.lengths[i].n = len(out.data) - start
	}
	return out
}

// decode returns the values of an exchange that ended with err.
func (k *valueCall[T]) decode(encodings [][]value.Byte, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	if k.err != nil || len(encodings) == 0 {
		return nil, k.c.fail(k.name, k.err)
	}
	// Several encodings share their memory, which one value must not keep from the collector.
	values, decode := make([]T, len(encodings)), value.Decode[T]
	if len(encodings) == 1 {
		decode = value.Adopt[T]
	}
	for i, data := range encodings {
		if values[i], err = decode(raw.Bytes(data)); err != nil {
			if len(values) > 1 {
				err = fmt.Errorf("from rank %d: %w", i, err)
			}
			return nil, k.c.fail(k.name, valueError(err))
		}
	}
	return values, nil
}

// BcastValue returns a deep copy of the root's v on every rank, the root
// included. The other ranks' v only gives the type.
//
// The rules of [SendValue] apply to it and to the other collectives of values.
// If a rank cannot encode a value, the call still completes everywhere: that
// rank and those that were to get the value return [ErrType].
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	k := valueCall[T]{c: c, name: "BcastValue"}
	return first(k.decode(bcastSlice(c, k.name, k.encoder(v), root)))
}

// GatherValue returns every rank's v, in rank order, at the root, and nil elsewhere.
func GatherValue[T any](c *Comm, v T, root int) ([]T, error) {
	k := valueCall[T]{c: c, name: "GatherValue"}
	return k.decode(gatherSlices(c, k.name, k.encoder(v), root))
}

// AllgatherValue returns every rank's v, in rank order, on every rank.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	k := valueCall[T]{c: c, name: "AllgatherValue"}
	return k.decode(allgatherSlices(c, k.name, k.appendValue(nil, v)))
}

// ScatterValue returns the root's values[i] on rank i. Only the root uses values,
// and it must have one for each rank.
func ScatterValue[T any](c *Comm, values []T, root int) (T, error) {
	k := valueCall[T]{c: c, name: "ScatterValue"}
	r, err := c.roleOf(k.name, root)
	if err != nil {
		return first[T](nil, err)
	}
	out, in := new(ragged[value.Byte]), expect[value.Byte](1, r.leaf)
	if r.root {
		out = k.encodeEach(values, "the root")
	}
	return first(k.decode(exchangeRagged(c, k.name, out, in, func(a *blockArgs, send, recv *operand, d, _ division) error {
		return c.scatter(a, send, d, recv, root, nil)
	})))
}

// AlltoallValue sends parts[i] to rank i, and returns what each rank sent here. It
// needs a part for every rank.
func AlltoallValue[T any](c *Comm, parts []T) ([]T, error) {
	k := valueCall[T]{c: c, name: "AlltoallValue"}
	if err := c.usable(); err != nil {
		return nil, c.fail(k.name, err)
	}
	in := expect[value.Byte](c.peers(), true)
	return k.decode(exchangeRagged(c, k.name, k.encodeEach(parts, "the caller"), in, func(a *blockArgs, send, recv *operand, out, in division) error {
		return c.alltoall(a, send, out, recv, in, nil)
	}))
}
