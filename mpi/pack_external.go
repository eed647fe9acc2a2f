package mpi

import (
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// PackExternal is [Pack] in MPI's external32 representation, which every host and every MPI
// library reads: the primitives in order, big-endian and without padding. int, uint and
// uintptr take 8 bytes, as MPI_INT64_T and MPI_UINT64_T do, and a bool takes 1.
func PackExternal[T any](data []byte, buf []T, opts ...Option) ([]byte, error) {
	src, x, err := selectedExternal(buf, opts, sendLayout, reading)
	if err != nil {
		return data, failLocal("PackExternal", err)
	}
	if src.Layout != nil {
		src = core.Snapshot(src)
	}
	longer := slices.Grow(data, x.Size(src.Len))[:len(data)+x.Size(src.Len)]
	x.Pack(longer[len(data):], src.Data)
	return longer, nil
}

// UnpackExternal fills buf from the front of data, which is in external32, and returns the rest.
func UnpackExternal[T any](data []byte, buf []T, opts ...Option) (rest []byte, err error) {
	dst, x, err := selectedExternal(buf, opts, recvLayout, writing)
	if err == nil {
		err = checkLeft(x.Size(dst.Len), len(data))
	}
	if err != nil {
		return data, failLocal("UnpackExternal", err)
	}
	native := dst.Data
	if dst.Layout != nil {
		native = make([]byte, dst.Len)
	}
	if err := x.Unpack(native, data); err != nil {
		return data, failLocal("UnpackExternal", err)
	}
	if dst.Layout != nil {
		xdev.Copy(dst, xdev.Contiguous(native))
	}
	return data[x.Size(dst.Len):], nil
}

// PackExternalSize returns the number of bytes that [PackExternal] appends for these arguments.
func PackExternalSize[T any](buf []T, opts ...Option) (int, error) {
	src, x, err := selectedExternal(buf, opts, sendLayout, reading)
	if err != nil {
		return 0, failLocal("PackExternalSize", err)
	}
	return x.Size(src.Len), nil
}

// selectedExternal is selected, with the conversion for the result.
func selectedExternal[T any](buf []T, opts []Option, allowed optionKind, u use) (xdev.Buffer, *core.External, error) {
	b, err := selected(buf, opts, allowed, u)
	switch {
	case err != nil:
		return b, nil, err
	case len(opts) > 0: // each is a datatype, and the last one counts
		return b, core.ExternalOfLayout(opts[len(opts)-1].layout), nil
	}
	return b, core.ExternalOf(reflect.TypeFor[T]()), nil
}
