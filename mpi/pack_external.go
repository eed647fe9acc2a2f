package mpi

import (
	"slices"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// PackExternal is [Pack] in MPI's external32 representation, which every host and every MPI
// library reads: the primitives in order, big-endian and without padding. int, uint and
// uintptr take 8 bytes, as MPI_INT64_T and MPI_UINT64_T do, and a bool takes 1.
func PackExternal[T any](data []byte, buf []T, opts ...Option) ([]byte, error) {
	src, t, err := selectedExternal(buf, opts, sendLayout, reading)
	if err != nil {
		return data, failLocal("PackExternal", err)
	}
	if src.Layout != nil {
		src = core.Snapshot(src)
	}
	longer := slices.Grow(data, datatype.ExternalSize(t, src.Len))[:len(data)+datatype.ExternalSize(t, src.Len)]
	datatype.ToExternal(t, longer[len(data):], src.Data)
	return longer, nil
}

// UnpackExternal fills buf from the front of data, which is in external32, and returns the rest.
func UnpackExternal[T any](data []byte, buf []T, opts ...Option) (rest []byte, err error) {
	dst, t, err := selectedExternal(buf, opts, recvLayout, writing)
	if err == nil {
		err = checkLeft(datatype.ExternalSize(t, dst.Len), len(data))
	}
	if err != nil {
		return data, failLocal("UnpackExternal", err)
	}
	packed := dst.Data
	if dst.Layout != nil {
		packed = make([]byte, dst.Len)
	}
	if err := datatype.FromExternal(t, packed, data); err != nil {
		return data, failLocal("UnpackExternal", err)
	}
	if dst.Layout != nil {
		xdev.Copy(dst, xdev.Contiguous(packed))
	}
	return data[datatype.ExternalSize(t, dst.Len):], nil
}

// PackExternalSize returns the number of bytes that [PackExternal] appends for these arguments.
func PackExternalSize[T any](buf []T, opts ...Option) (int, error) {
	src, t, err := selectedExternal(buf, opts, sendLayout, reading)
	if err != nil {
		return 0, failLocal("PackExternalSize", err)
	}
	return datatype.ExternalSize(t, src.Len), nil
}

// selectedExternal is selected, with the datatype of the result.
func selectedExternal[T any](buf []T, opts []Option, allowed optionKind, u use) (xdev.Buffer, Datatype, error) {
	b, err := selected(buf, opts, allowed, u)
	switch {
	case err != nil:
		return b, nil, err
	case len(opts) > 0: // each is a datatype, and the last one counts
		return b, opts[len(opts)-1].layout, nil
	}
	return b, TypeOf[T](), nil
}
