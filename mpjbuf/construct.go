package mpjbuf

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/recipe"
)

var errNoLayout = fmt.Errorf("%w: the layout is nil or was not made by a constructor", ErrType)

// LayoutOf returns the layout of one T, from which the others are built. T must
// suit [TypeOf]; if it does not, every use of the layout reports the error too.
// The padding of a struct counts as data.
func LayoutOf[T any]() (*Layout, error) {
	e := elementOf(reflect.TypeFor[T]())
	if e.err != nil {
		return &Layout{err: e.err}, caller.Return(e.err)
	}
	size := e.typ.Size()
	l := &Layout{
		goType: e.goType, size: size, elem: e.typ, sig: e.sig,
		data: span{0, size}, bounds: span{0, size}, marks: dataBounds, align: e.goType.Align(),
		root: run(0, size), apart: true,
	}
	l.compileStream()
	recipe.Set(&l.recipeHolder, &recipe.Recipe[Layout]{Combiner: recipe.Named, Elem: e.goType})
	return l, nil
}

// checkArgs vets a constructor's layout and counts.
func checkArgs(old *Layout, counts ...int) error {
	if old != nil && old.err != nil {
		return caller.Return(old.err)
	}
	if old == nil || old.elem == 0 {
		return caller.Return(errNoLayout)
	}
	for _, n := range counts {
		if n < 0 {
			return caller.Return(fmt.Errorf("%w: a count or block length is %d; it must not be negative", ErrCount, n))
		}
	}
	return nil
}

// toBytes converts distances in extents of old to bytes.
func toBytes(old *Layout, distances ...int) ([]int, error) {
	if err := checkArgs(old); err != nil {
		return nil, err
	}
	bytes := make([]int, len(distances))
	for i, d := range distances {
		var ok bool
		if bytes[i], ok = product(d, old.Extent()); !ok {
			return nil, caller.Return(errTooLarge)
		}
	}
	return bytes, nil
}

// Contiguous returns count instances of old, one extent apart.
func Contiguous(count int, old *Layout) (*Layout, error) {
	l, err := equalBlocks(old, count, []int{0})
	return madeBy(l, err, recipe.Contiguous, recipe.Args{Count: count}, old)
}

// Vector returns count blocks of blockLen instances of old. The blocks start
// stride extents of old apart.
func Vector(count, blockLen, stride int, old *Layout) (*Layout, error) {
	bytes, err := toBytes(old, stride)
	if err != nil {
		return nil, err
	}
	l, err := Hvector(count, blockLen, bytes[0], old)
	return madeBy(l, err, recipe.Vector, recipe.Args{Count: count, BlockLen: blockLen, Stride: stride}, old)
}

// Hvector is [Vector] with the stride in bytes.
func Hvector(count, blockLen, stride int, old *Layout) (*Layout, error) {
	if err := checkArgs(old, count); err != nil {
		return nil, err
	}
	block, err := Contiguous(blockLen, old)
	if err != nil {
		return nil, err
	}
	l, err := combine(pieces{like: piece{layout: block, count: count, stride: stride}, offsets: []int{0}})
	return madeBy(l, err, recipe.Hvector, recipe.Args{Count: count, BlockLen: blockLen, Stride: stride}, old)
}

// Indexed returns blocks of blockLens[i] instances of old, which start
// displs[i] extents of old from the origin.
func Indexed(blockLens, displs []int, old *Layout) (*Layout, error) {
	bytes, err := toBytes(old, displs...)
	if err != nil {
		return nil, err
	}
	l, err := blocks(old, blockLens, bytes, nil)
	return listedBy(l, err, recipe.Indexed, displs)
}

// Hindexed is [Indexed] with the displacements in bytes.
func Hindexed(blockLens, displs []int, old *Layout) (*Layout, error) {
	l, err := blocks(old, blockLens, slices.Clone(displs), nil)
	return listedBy(l, err, recipe.Hindexed, nil)
}

// IndexedBlock is [Indexed] with one length for all blocks.
func IndexedBlock(blockLen int, displs []int, old *Layout) (*Layout, error) {
	bytes, err := toBytes(old, displs...)
	if err != nil {
		return nil, err
	}
	l, err := equalBlocks(old, blockLen, bytes)
	return listedBy(l, err, recipe.IndexedBlock, displs)
}

// HindexedBlock is [IndexedBlock] with the displacements in bytes.
func HindexedBlock(blockLen int, displs []int, old *Layout) (*Layout, error) {
	l, err := equalBlocks(old, blockLen, slices.Clone(displs))
	return listedBy(l, err, recipe.HindexedBlock, nil)
}

// equalBlocks takes over offsets.
func equalBlocks(old *Layout, blockLen int, offsets []int) (*Layout, error) {
	if err := checkArgs(old, blockLen); err != nil {
		return nil, err
	}
	return combine(pieces{like: piece{layout: old, count: blockLen, stride: old.Extent()}, offsets: offsets})
}

// Struct returns blocks of blockLens[i] instances of fields[i], which start
// displs[i] bytes from the origin. Its extent is rounded up to the alignment of
// the fields, unless one of them was resized.
func Struct(blockLens, displs []int, fields []*Layout) (*Layout, error) {
	if len(fields) != len(displs) {
		return nil, caller.Return(fmt.Errorf("%w: %d types for %d displacements; give one for each", ErrCount, len(fields), len(displs)))
	}
	like, _ := LayoutOf[byte]()
	if len(fields) > 0 {
		like = fields[0]
	}
	for _, field := range fields {
		if err := checkArgs(field); err != nil {
			return nil, err
		}
	}
	l, err := blocks(like, blockLens, slices.Clone(displs), slices.Clone(fields))
	return listedBy(l, err, recipe.Struct, nil)
}

// blocks takes over offsets and fields. Without fields, all blocks are of old.
func blocks(old *Layout, blockLens, offsets []int, fields []*Layout) (*Layout, error) {
	if len(blockLens) != len(offsets) {
		return nil, fmt.Errorf("%w: %d block lengths for %d displacements; give one for each", ErrCount, len(blockLens), len(offsets))
	}
	if err := checkArgs(old, blockLens...); err != nil {
		return nil, err
	}
	return combine(pieces{piece{layout: old, stride: old.Extent()}, offsets, slices.Clone(blockLens), fields})
}

// Subarray returns the box with the given starts and subsizes in an array of
// old with the given sizes. The last dimension varies fastest, as in Go and C.
// The extent is that of the whole array.
func Subarray(sizes, subsizes, starts []int, old *Layout) (*Layout, error) {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return nil, caller.Return(fmt.Errorf("%w: %d sizes, %d subsizes and %d starts; give one of each for every dimension",
			ErrCount, len(sizes), len(subsizes), len(starts)))
	}
	elem := old
	for dim, size := range slices.Backward(sizes) {
		if size < 0 || subsizes[dim] < 0 || starts[dim] < 0 || subsizes[dim] > size-starts[dim] {
			return nil, caller.Return(fmt.Errorf("%w: dimension %d has size %d, which does not hold %d elements from index %d",
				ErrCount, dim, size, subsizes[dim], starts[dim]))
		}
		bytes, err := toBytes(old, starts[dim], size)
		if err != nil {
			return nil, err
		}
		if old, err = HindexedBlock(subsizes[dim], bytes[:1], old); err != nil {
			return nil, err
		}
		if old, err = Resized(old, 0, bytes[1]); err != nil {
			return nil, err
		}
	}
	return madeBy(old, nil, recipe.Subarray, recipe.Args{Sizes: slices.Clone(sizes), Subsizes: slices.Clone(subsizes), Starts: slices.Clone(starts)}, elem)
}

// Resized returns old with another lower bound and extent. The data stays where it is.
func Resized(old *Layout, lower, extent int) (*Layout, error) {
	l, err := Contiguous(1, old)
	if err != nil {
		return nil, err
	}
	if !inRange(lower) || !inRange(extent) || !inRange(lower+extent) {
		return nil, caller.Return(errTooLarge)
	}
	l.marks, l.bounds = resizedBounds, span{lower, lower + extent}
	l.compileStream()
	return madeBy(l, nil, recipe.Resized, recipe.Args{Lower: lower, Extent: extent}, old)
}
