package datatype

import (
	"cmp"
	"fmt"
	"slices"
)

var errNoLayout = fmt.Errorf("%w: the layout is nil or was not made by a constructor", ErrType)

// checkArgs vets a constructor's layout and counts.
func checkArgs(old *Layout, counts ...int) error {
	if old != nil && old.err != nil {
		return old.err
	}
	if old == nil || old.elem == 0 {
		return errNoLayout
	}
	for _, n := range counts {
		if n < 0 {
			return fmt.Errorf("%w: a count or block length is %d; it must not be negative", ErrCount, n)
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
			return nil, errTooLarge
		}
	}
	return bytes, nil
}

// Contiguous returns count instances of old, one extent apart.
func Contiguous(count int, old *Layout) (*Layout, error) {
	return build(Contents{Combiner: CombinerContiguous, Count: count}, old, count, []int{0})
}

// Vector returns count blocks of blockLen instances of old. The blocks start
// stride extents of old apart.
func Vector(count, blockLen, stride int, old *Layout) (*Layout, error) {
	bytes, err := toBytes(old, stride)
	if err != nil {
		return nil, err
	}
	l, err := Hvector(count, blockLen, bytes[0], old)
	if err == nil {
		l.contents.Combiner, l.contents.Stride = CombinerVector, stride
	}
	return l, err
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
	return combine(Contents{Combiner: CombinerHvector, Count: count, BlockLen: blockLen, Stride: stride, Types: []*Layout{old}},
		pieces{like: piece{layout: block, count: count, stride: stride}, offsets: []int{0}})
}

// Indexed returns blocks of blockLens[i] instances of old, which start
// displs[i] extents of old from the origin.
func Indexed(blockLens, displs []int, old *Layout) (*Layout, error) {
	return indexed(Contents{Combiner: CombinerIndexed, BlockLens: slices.Clone(blockLens)}, displs, old)
}

// IndexedBlock is [Indexed] with one length for all blocks.
func IndexedBlock(blockLen int, displs []int, old *Layout) (*Layout, error) {
	return indexed(Contents{Combiner: CombinerIndexedBlock, BlockLen: blockLen}, displs, old)
}

// indexed keeps a long list of displacements only once, in bytes, unless the extent is 0 and they would be lost.
func indexed(c Contents, displs []int, old *Layout) (*Layout, error) {
	bytes, err := toBytes(old, displs...)
	if err != nil {
		return nil, err
	}
	if c.Displs = bytes; old.Extent() == 0 {
		c.Displs = slices.Clone(displs)
	}
	return build(c, old, c.BlockLen, bytes)
}

// Hindexed is [Indexed] with the displacements in bytes.
func Hindexed(blockLens, displs []int, old *Layout) (*Layout, error) {
	c := Contents{Combiner: CombinerHindexed, BlockLens: blockLens, Displs: displs}.clone()
	return build(c, old, 0, c.Displs)
}

// HindexedBlock is [IndexedBlock] with the displacements in bytes.
func HindexedBlock(blockLen int, displs []int, old *Layout) (*Layout, error) {
	c := Contents{Combiner: CombinerHindexedBlock, BlockLen: blockLen, Displs: displs}.clone()
	return build(c, old, blockLen, c.Displs)
}

// Struct returns blocks of blockLens[i] instances of fields[i], which start
// displs[i] bytes from the origin. Its extent is rounded up to the alignment of
// the fields, unless one of them was resized.
func Struct(blockLens, displs []int, fields []*Layout) (*Layout, error) {
	if len(fields) != len(displs) {
		return nil, fmt.Errorf("%w: %d types for %d displacements; give one for each", ErrCount, len(fields), len(displs))
	}
	for _, field := range fields {
		if err := checkArgs(field); err != nil {
			return nil, err
		}
	}
	first, _ := Of[byte]()
	if len(fields) > 0 {
		first = fields[0]
	}
	c := Contents{Combiner: CombinerStruct, BlockLens: blockLens, Displs: displs, Types: fields}.clone()
	return build(c, first, 0, c.Displs)
}

// build returns a block of blockLen instances of old at each offset. If c has
// lists of lengths or of types, those count instead. It takes over all slices.
func build(c Contents, old *Layout, blockLen int, offsets []int) (*Layout, error) {
	listsLengths := c.Combiner == CombinerIndexed || c.Combiner == CombinerHindexed || c.Combiner == CombinerStruct
	if listsLengths && len(c.BlockLens) != len(offsets) {
		return nil, fmt.Errorf("%w: %d block lengths for %d displacements; give one for each", ErrCount, len(c.BlockLens), len(offsets))
	}
	if err := cmp.Or(checkArgs(old, blockLen), checkArgs(old, c.BlockLens...)); err != nil {
		return nil, err
	}
	ps := pieces{piece{layout: old, count: blockLen, stride: old.Extent()}, offsets, c.BlockLens, c.Types}
	if c.Combiner != CombinerStruct {
		c.Types = []*Layout{old}
	}
	return combine(c, ps)
}

// Subarray returns the box with the given starts and subsizes in an array of
// old with the given sizes. The last dimension varies fastest, as in Go and C.
// The extent is that of the whole array.
func Subarray(sizes, subsizes, starts []int, old *Layout) (*Layout, error) {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return nil, fmt.Errorf("%w: %d sizes, %d subsizes and %d starts; give one of each for every dimension",
			ErrCount, len(sizes), len(subsizes), len(starts))
	}
	elem := old
	for dim, size := range slices.Backward(sizes) {
		if size < 0 || subsizes[dim] < 0 || starts[dim] < 0 || subsizes[dim] > size-starts[dim] {
			return nil, fmt.Errorf("%w: dimension %d has size %d, which does not hold %d elements from index %d",
				ErrCount, dim, size, subsizes[dim], starts[dim])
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
	SetContents(old, Contents{Combiner: CombinerSubarray, Sizes: sizes, Subsizes: subsizes, Starts: starts, Types: []*Layout{elem}})
	return old, nil
}

// Resized returns old with another lower bound and extent. The data stays where it is.
func Resized(old *Layout, lower, extent int) (*Layout, error) {
	l, err := build(Contents{Combiner: CombinerResized, Lower: lower, Extent: extent}, old, 1, []int{0})
	if err != nil {
		return nil, err
	}
	if !inRange(lower) || !inRange(extent) || !inRange(lower+extent) {
		return nil, errTooLarge
	}
	l.marks, l.bounds = resizedBounds, span{lower, lower + extent}
	l.compileStream()
	return l, nil
}
