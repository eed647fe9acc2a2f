package mpi

import (
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
)

// FileAs makes a read or a write use count instances of t in the file, from the
// call's offset on. It takes the place of MPI's file view, and t may list its
// elements in any order. It must have as many as the call uses of its slice.
func FileAs(t Datatype, count int) Option { return Option{kind: fileLayout, layout: t, count: count} }

// WriteAt writes buf at an offset, without the other ranks. [As] selects from
// buf, and [FileAs] lays the data out in the file. No other byte of the file changes.
func WriteAt[T any](f *File, offset int64, buf []T, opts ...Option) error {
	a := operandOf(&operand{}, buf).fileAccess(offset, sendLayout|fileLayout, opts)
	defer f.engine().Begin(core.Span{Name: "WriteAt", Out: a.Memory.Len})()
	return f.engine().WriteAt(a)
}

// WriteAtAll is WriteAt as a collective, in which a rank's buf may be empty. It
// joins the ranks' short pieces into long writes, and no two hosts write within one page.
// A byte that several ranks write gets one of their values.
func WriteAtAll[T any](f *File, offset int64, buf []T, opts ...Option) error {
	a := operandOf(&operand{}, buf).fileAccess(offset, sendLayout|fileLayout, opts)
	defer f.engine().Begin(core.Span{Name: "WriteAtAll", Out: a.Memory.Len})()
	return f.engine().WriteAtAll(a)
}

// WriteOrdered appends each rank's buf to the end of the file, in rank order. It is
// collective, and the lengths may differ.
func WriteOrdered[T any](f *File, buf []T, opts ...Option) error {
	a := operandOf(&operand{}, buf).fileAccess(0, sendLayout, opts)
	defer f.engine().Begin(core.Span{Name: "WriteOrdered", Out: a.Memory.Len})()
	return f.engine().WriteOrdered(a)
}

// ReadAt reads into buf from an offset, without the other ranks, and returns the
// number of elements read. If the file ends too soon, the error is io.EOF, and the
// count is of the whole elements before the first that it lacks.
func ReadAt[T any](f *File, offset int64, buf []T, opts ...Option) (int, error) {
	o := operandOf(&operand{}, buf)
	a := o.fileAccess(offset, recvLayout|fileLayout, opts)
	defer f.engine().Begin(core.Span{Name: "ReadAt", In: a.Memory.Len})()
	n, err := f.engine().ReadAt(a)
	return n / max(1, o.wireType().Size()), err
}

// ReadAtAll is ReadAt as a collective. If the file ends too soon for any rank, each
// gets its elements and their count, and an error for which errors.Is finds io.EOF.
func ReadAtAll[T any](f *File, offset int64, buf []T, opts ...Option) (int, error) {
	o := operandOf(&operand{}, buf)
	a := o.fileAccess(offset, recvLayout|fileLayout, opts)
	defer f.engine().Begin(core.Span{Name: "ReadAtAll", In: a.Memory.Len})()
	n, err := f.engine().ReadAtAll(a)
	return n / max(1, o.wireType().Size()), err
}

// fileAccess describes a read or a write of o. A read is a call that allows recvLayout.
func (o *operand) fileAccess(offset int64, allowed optionKind, opts []Option) (a fileio.Access) {
	a.Offset = offset
	if a.Err = apply(opts, allowed, o, o); a.Err == nil {
		a.Memory, a.Err = o.buffer(1, allowed&recvLayout != 0)
	}
	for _, opt := range opts {
		if opt.kind == fileLayout && a.Err == nil {
			a.Layout, a.Err = o.inFile(opt.layout, opt.count, a.Memory.Len, allowed&sendLayout != 0)
		}
	}
	return a
}

// inFile returns the layout of a FileAs for size bytes of o.
func (o *operand) inFile(t Datatype, count, size int, writesFile bool) (Datatype, error) {
	all, err := datatype.Contiguous(count, t)
	switch {
	case err != nil:
		return nil, fmt.Errorf("FileAs: %w", err)
	// Elements need no alignment in a file. Check admits, say, float64 for a slice of [3]float64.
	case size > 0 && t.Elem() != o.wireType() && datatype.Check(t, o.wireType(), math.MaxInt, count) != nil:
		return nil, fmt.Errorf("%w: FileAs has elements of %v, and the buffer has %v", ErrType, t.Elem(), o.wireType())
	case all.Size() != size:
		return nil, fmt.Errorf("%w: FileAs selects %d bytes of the file, and the buffer has %d", ErrCount, all.Size(), size)
	case writesFile && t.Overlaps(count):
		return nil, fmt.Errorf("%w: the datatype of FileAs names an element twice, so it cannot be written", ErrBuffer)
	}
	return all, nil
}
