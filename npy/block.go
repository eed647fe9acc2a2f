package npy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
)

// A Block is the whole array, and this rank's box in it: Count[d] indices from
// Start[d] on, in each dimension d. A rank with no elements has a Count of 0, or
// leaves out Start and Count.
//
// An array with no dimension has the zero Block, and each rank's slice has its one element or none.
type Block struct{ Shape, Start, Count []int }

const (
	maxDims = 64 // as in NumPy 2
	// maxBytes is the most that a datatype spans.
	maxBytes = math.MaxInt >> 3
)

// byteSize returns the size of an array's data.
func byteSize(shape []int, itemSize int) (int, error) {
	if len(shape) > maxDims {
		return 0, fmt.Errorf("%w: the array has %d dimensions; the most is %d", mpi.ErrLimit, len(shape), maxDims)
	}
	size := itemSize
	for _, n := range shape {
		if n < 0 || size > maxBytes/max(n, 1) {
			return 0, fmt.Errorf("%w: the shape %s is negative, or above %d bytes", mpi.ErrCount, tuple(shape), maxBytes)
		}
		size *= max(n, 1)
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	return size, nil
}

// A selection is a rank's checked arguments to Save or Load.
type selection struct {
	Block
	dtype    dtype
	elements int // in the box
}

// selectBox begins a call on a file, and checks the arguments of every rank.
func selectBox[T any](c *mpi.Comm, call, name string, local []T, b Block, opts []mpi.Option) (selection, error) {
	if err := fileio.Enter(coreOf(c), name); err != nil {
		return selection{}, err
	}
	s, err := checkBox(local, b, opts)
	terms := []core.Term{core.Same("the element type", s.dtype.String()), core.Same("the shape", tuple(b.Shape)), core.Same("the name", name)}
	return s, coreOf(c).AllOrNone(call, err, terms...)
}

func checkBox[T any](local []T, b Block, opts []mpi.Option) (s selection, err error) {
	if s.dtype, err = dtypeOf(reflect.TypeFor[T]()); err != nil {
		return s, err
	}
	if _, err := byteSize(b.Shape, s.dtype.size); err != nil {
		return s, err
	}
	if b.Start == nil && b.Count == nil {
		b.Start, b.Count = make([]int, len(b.Shape)), make([]int, len(b.Shape))
	}
	if len(b.Start) != len(b.Shape) || len(b.Count) != len(b.Shape) {
		return s, fmt.Errorf("%w: the block has %d dimensions in Shape, %d in Start and %d in Count", mpi.ErrCount, len(b.Shape), len(b.Start), len(b.Count))
	}
	s.Block, s.elements = b, 1
	for d, n := range b.Shape {
		if b.Start[d] < 0 || b.Count[d] < 0 || b.Count[d] > n-b.Start[d] {
			return s, fmt.Errorf("%w: dimension %d has size %d, which does not hold %d elements from index %d", mpi.ErrCount, d, n, b.Count[d], b.Start[d])
		}
		s.elements *= b.Count[d]
	}
	given := len(local)
	if len(opts) > 0 {
		given, err = selected(local, opts)
	}
	if len(b.Shape) == 0 && given == 0 {
		s.elements = 0
	}
	if err == nil && given != s.elements {
		err = fmt.Errorf("%w: the box %s has %d elements, and the slice gives %d; select the box in a larger slice with mpi.As", mpi.ErrCount, tuple(b.Count), s.elements, given)
	}
	return s, err
}

// selected returns how many elements the options select of local.
func selected[T any](local []T, opts []mpi.Option) (int, error) {
	size, err := mpi.PackSize(local, opts...)
	return size / mpi.TypeOf[T]().Size(), err
}

// inFile returns where the box lies among a file's elements, in the box's row-major order.
func (s selection) inFile(elem mpi.Datatype, fortran bool) (_ mpi.Option, err error) {
	if s.elements == 0 || len(s.Shape) == 0 {
		return mpi.FileAs(elem, s.elements), nil
	}
	t, first := elem, 0
	for d := len(s.Shape) - 1; d >= 0 && err == nil; d-- {
		faster := s.Shape[d+1:]
		if fortran {
			faster = s.Shape[:d]
		}
		stride, _ := byteSize(faster, elem.Size()) // the whole shape was checked
		t, err = mpi.TypeCreateHvector(s.Count[d], 1, stride, t)
		first += s.Start[d] * stride
	}
	if err == nil {
		t, err = mpi.TypeCreateHindexedBlock(1, []int{first}, t)
	}
	return mpi.FileAs(t, 1), err
}

// checkTiling returns an error unless each element is in exactly one rank's box.
//
// It gives index i of dimension d the weight h(d, i+1) − h(d, i), for a hash h, and an
// element the product of its indices' weights. The weights in a box then add up to a
// product of differences, and the boxes' sums add up to the array's only if they tile it.
func (s selection) checkTiling(c *mpi.Comm) error {
	own := []uint64{uint64(s.elements), weight(s.Start, s.Count)}
	if err := mpi.Allreduce(c, own, own, mpi.Sum); err != nil {
		return err
	}
	total, _ := byteSize(s.Shape, 1)
	if own[0] != uint64(total) || own[1] != weight(make([]int, len(s.Shape)), s.Shape) {
		return fmt.Errorf("%w: the ranks' boxes overlap or leave gaps: they have %d elements, and the shape %s has %d; give each element to exactly one rank",
			mpi.ErrCount, own[0], tuple(s.Shape), total)
	}
	return nil
}

func weight(start, count []int) uint64 {
	w := uint64(1)
	for d := range count {
		// The low bit makes each index's weight odd, so that no product of them is 0.
		h := func(i int) uint64 { return rand.NewPCG(uint64(d), uint64(i)).Uint64()<<1 | uint64(i&1) }
		w *= h(start[d]+count[d]) - h(start[d])
	}
	return w
}
