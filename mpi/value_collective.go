package mpi

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/value"
	"github.com/mpjgo/mpj/internal/coll"
)

// Each of these collectives runs twice: for the lengths of the encodings, then for
// their bytes. A rank that cannot encode a value sends the reason in its place,
// so that nobody waits for it and the communicator stays in step.

// A valueLength has a signature of its own, so that a rank that is in some other
// collective cannot pass one of its numbers off as a length.
type valueLength struct {
	_ value.Byte
	n int
}

// encodings is the encodings of several values, back to back.
type encodings struct {
	lengths []valueLength
	data    []byte
	err     error // why a local value could not be encoded
}

func encodeAll[T any](values ...T) *encodings {
	e := new(encodings)
	for _, v := range values {
		data, err := value.Encode(v)
		if err != nil {
			data, e.err = value.Failure(err), cmp.Or(e.err, valueError(err))
		}
		e.add(data)
	}
	return e
}

func (e *encodings) add(data []byte) {
	e.lengths = append(e.lengths, valueLength{n: len(data)})
	if e.data == nil {
		e.data = data
	} else {
		e.data = append(e.data, data...)
	}
}

// expect returns room for the lengths of n encodings, if the rank is to get any.
func expect(n int, gets bool) *encodings {
	if !gets {
		n = 0
	}
	return &encodings{lengths: make([]valueLength, n)}
}

// division says how the data is cut, and how long it is.
func (e *encodings) division() (d division, total int) {
	counts := make([]int, len(e.lengths))
	for i, l := range e.lengths {
		counts[i], total = l.n, total+l.n
	}
	return varying(counts), total
}

// A valueStep checks the arguments of one of the two collectives.
type valueStep func(a *blockArgs, send, recv *operand, sendBlocks, recvBlocks division) error

// exchangeValues runs both collectives, and decodes what came in.
func exchangeValues[T any](c *Comm, name string, out, in *encodings, step valueStep) ([]T, error) {
	var lengths, bytes blockArgs
	err := step(&lengths, operandOf(&operand{}, out.lengths), operandOf(&operand{}, in.lengths), equal, equal)
	if err := lengths.run(c, name, err); err != nil {
		return nil, err
	}
	sendBlocks, _ := out.division()
	recvBlocks, total := in.division()
	if in != out {
		in.data = make([]byte, total)
	}
	err = step(&bytes, operandOf(&operand{}, raw.Slice[value.Byte](out.data)), operandOf(&operand{}, raw.Slice[value.Byte](in.data)), sendBlocks, recvBlocks)
	if err := bytes.run(c, name, err); err != nil {
		return nil, err
	}
	if out.err != nil || len(in.lengths) == 0 {
		return nil, c.fail(name, out.err)
	}
	values, data := make([]T, len(in.lengths)), in.data
	for i, l := range in.lengths {
		if values[i], err = value.Decode[T](data[:l.n]); err != nil {
			if len(values) > 1 {
				err = fmt.Errorf("from rank %d: %w", i, err)
			}
			return nil, c.fail(name, valueError(err))
		}
		data = data[l.n:]
	}
	return values, nil
}

func (c *Comm) roleOf(name string, root int) (role, error) {
	if err := c.usable(); err != nil {
		return role{}, c.fail(name, err)
	}
	r, err := c.rooted(&coll.Args{}, root)
	return r, c.fail(name, err)
}

func onlyValue[T any](values []T, err error) (v T, _ error) {
	if len(values) > 0 {
		v = values[0]
	}
	return v, err
}

// BcastValue returns a deep copy of the root's v on every rank, the root
// included. The other ranks' v only gives the type.
//
// The rules of [SendValue] apply to it and to the other collectives of values.
// If a rank cannot encode a value, the call still completes everywhere: that
// rank and those that were to get the value return [ErrType].
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	const name = "BcastValue"
	r, err := c.roleOf(name, root)
	if err != nil {
		return onlyValue[T](nil, err)
	}
	out, in := new(encodings), expect(1, r.leaf)
	if r.root {
		out = encodeAll(v)
		in = out
	}
	return onlyValue(exchangeValues[T](c, name, out, in, func(a *blockArgs, _, recv *operand, _, _ division) error {
		return c.bcast(&a.Args, recv, root, nil)
	}))
}

// GatherValue returns every rank's v, in rank order, at the root, and nil elsewhere.
func GatherValue[T any](c *Comm, v T, root int) ([]T, error) {
	const name = "GatherValue"
	r, err := c.roleOf(name, root)
	if err != nil {
		return nil, err
	}
	out := new(encodings)
	if r.leaf {
		out = encodeAll(v)
	}
	return exchangeValues[T](c, name, out, expect(c.peers(), r.root), func(a *blockArgs, send, recv *operand, _, d division) error {
		return c.gather(a, send, recv, d, root, nil)
	})
}

// ScatterValue returns the root's values[i] on rank i. Only the root uses values,
// and it must have one for each rank.
func ScatterValue[T any](c *Comm, values []T, root int) (T, error) {
	const name = "ScatterValue"
	r, err := c.roleOf(name, root)
	if err != nil {
		return onlyValue[T](nil, err)
	}
	out := new(encodings)
	if n := c.peers(); r.root && len(values) == n {
		out = encodeAll(values...)
	} else if r.root {
		out.err = fmt.Errorf("%w: the root has %d values for %d ranks", ErrCount, len(values), n)
		for range n {
			out.add(value.Failure(out.err))
		}
	}
	return onlyValue(exchangeValues[T](c, name, out, expect(1, r.leaf), func(a *blockArgs, send, recv *operand, d, _ division) error {
		return c.scatter(a, send, d, recv, root, nil)
	}))
}

// AllgatherValue returns every rank's v, in rank order, on every rank.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	const name = "AllgatherValue"
	if err := c.usable(); err != nil {
		return nil, c.fail(name, err)
	}
	return exchangeValues[T](c, name, encodeAll(v), expect(c.peers(), true), func(a *blockArgs, send, recv *operand, _, d division) error {
		return c.allgather(a, send, recv, d, nil)
	})
}
