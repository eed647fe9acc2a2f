package fileio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// The small collectives that file calls are built from.

var (
	byteType, _ = datatype.TypeOf[byte]()
	wordType, _ = datatype.TypeOf[int64]()

	// causes keep their identity when an error goes to another rank.
	causes = []error{core.ErrArg, core.ErrBuffer, datatype.ErrType, datatype.ErrCount, xdev.ErrMismatch, xdev.ErrLimit}
)

func digest(data []byte) int64 { return int64(crc64.Checksum(data, crc64.MakeTable(crc64.ECMA))) }

// agree fails at every rank if any has a cause, or if they are not all at the same
// step. Otherwise it sets up to two values to their greatest over the ranks.
func (f *File) agree(step string, cause error, greatest ...*int64) error {
	c, sum := f.comm, digest([]byte(step))
	cause = f.withPath(cause)
	words := []int64{sum, ^sum, 0, 0, 0, 0}
	if f.closed.Load() {
		words[5] = 1
	}
	if cause != nil {
		words[2] = int64(c.Size() - c.Rank()) // the lowest rank wins
	}
	for i, v := range greatest {
		words[3+i] = *v
	}
	if err := c.Greatest(words); err != nil {
		if errors.Is(err, xdev.ErrProcFailed) && errors.Is(cause, xdev.ErrMismatch) {
			cause = nil // rank 0 may have heard of the death first, and removed the file that it had made
		}
		return cmp.Or(cause, f.withPath(err))
	}
	f.abandoned = words[5] != 0
	if words[2] != 0 {
		return f.shareCause(cause, c.Size()-int(words[2]))
	}
	if words[0] != ^words[1] {
		return fmt.Errorf("%s: %w: this rank is in %s, and another is in a different call on the file or gave other arguments", f.name, xdev.ErrMismatch, step)
	}
	for i, v := range greatest {
		*v = words[3+i]
	}
	return nil
}

// shareCause gives the cause of a rank that failed to those that did not.
func (f *File) shareCause(own error, failed int) error {
	var data []byte
	if f.comm.Rank() == failed {
		data = errwire.Encode(own, causes)
	}
	data, err := f.bcast(data, failed)
	if own != nil || err != nil {
		return cmp.Or(own, f.withPath(err))
	}
	return fmt.Errorf("rank %d failed: %w", f.comm.Group().Rank(failed), errwire.Decode(data, causes))
}

func (f *File) run(a *coll.Args) error { return core.CauseOf(f.comm.Run(a.Kind.String(), a, nil, nil)) }

func wordBuffer(words []int64) xdev.Buffer { return xdev.Contiguous(raw.Bytes(words)) }

// bcast returns the root's data.
func (f *File) bcast(data []byte, root int) ([]byte, error) {
	size := []int64{int64(len(data))}
	if err := f.run(&coll.Args{Kind: coll.Bcast, Root: root, Type: wordType, Size: 8, Recv: wordBuffer(size)}); err != nil {
		return nil, err
	}
	if f.comm.Rank() != root {
		data = make([]byte, size[0])
	}
	return data, f.run(&coll.Args{Kind: coll.Bcast, Root: root, Type: byteType, Size: len(data), Recv: xdev.Contiguous(data)})
}

// gather returns each rank's word at the root, and nil elsewhere.
func (f *File) gather(word int64, root int) (all []int64, err error) {
	if f.comm.Rank() == root {
		all = make([]int64, f.comm.Size())
	}
	return all, f.run(&coll.Args{Kind: coll.Gather, Root: root, Type: wordType, Size: 8, Send: wordBuffer([]int64{word}), Recv: wordBuffer(all)})
}

// sumBefore returns the sum of the lower ranks' words.
func (f *File) sumBefore(word int64) (int64, error) {
	sum := []int64{0}
	op := coll.Op{Builtin: kernel.Sum, Kernel: kernel.Lookup(kernel.Sum, reflect.Int64), Exact: true}
	err := f.run(&coll.Args{Kind: coll.Scan, Type: wordType, Size: 8, Send: wordBuffer([]int64{word}), Recv: wordBuffer(sum), Op: op})
	return sum[0] - word, err
}
