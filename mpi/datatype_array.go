package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

// An Order says how an array of several dimensions is stored.
type Order = datatype.Order

const (
	// OrderC is row-major: the last dimension varies fastest, as in Go.
	OrderC Order = iota
	// OrderFortran is column-major: the first dimension varies fastest.
	OrderFortran
)

func checkOrder(o Order) error {
	if o > OrderFortran {
		return fmt.Errorf("%w: the order is %d; use OrderC or OrderFortran", ErrArg, o)
	}
	return nil
}

// TypeCreateSubarrayOrder is [TypeCreateSubarray] for an array in either order.
func TypeCreateSubarrayOrder(sizes, subsizes, starts []int, order Order, old Datatype) (Datatype, error) {
	// C order comes first, so that an error counts the dimensions as the caller does.
	t, err := datatype.Subarray(sizes, subsizes, starts, old)
	if err == nil && order == OrderFortran {
		t, err = datatype.Subarray(reversed(sizes), reversed(subsizes), reversed(starts), old)
	} else if err == nil && order != OrderC {
		t, err = nil, checkOrder(order)
	}
	if err == nil {
		datatype.SetContents(t, Contents{Combiner: CombinerSubarray, Sizes: sizes, Subsizes: subsizes, Starts: starts, Order: order, Types: []Datatype{old}})
	}
	return t, failLocal("TypeCreateSubarrayOrder", err)
}

func reversed(s []int) []int {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// A Distribution says how one dimension of an array is dealt to the ranks along it.
type Distribution = datatype.Distribution

const (
	// DistributeBlock gives each rank one block. By default, its length is the size over the ranks, rounded up.
	DistributeBlock Distribution = iota
	// DistributeCyclic deals blocks in turn. By default, their length is 1.
	DistributeCyclic
	// DistributeNone leaves the dimension whole. It must have one rank.
	DistributeNone
)

// TypeCreateDarray returns a rank's elements of an array of old with the sizes
// gsizes, which is distributed over size ranks. They form a grid with the sizes
// psizes, numbered in row-major order as by [Comm.CartCreate].
//
// dargs has the length of a block in each dimension, where 0 gives the default,
// and nil gives it for all. The extent is that of the whole array.
func TypeCreateDarray(size, rank int, gsizes []int, distribs []Distribution, dargs, psizes []int, order Order, old Datatype) (Datatype, error) {
	t, err := darray(size, rank, gsizes, distribs, dargs, psizes, order, old)
	if err == nil {
		datatype.SetContents(t, Contents{
			Combiner: CombinerDarray, Size: size, Rank: rank, Sizes: gsizes, Distribs: distribs, Dargs: dargs, Psizes: psizes, Order: order, Types: []Datatype{old},
		})
	}
	return t, failLocal("TypeCreateDarray", err)
}

func darray(size, rank int, gsizes []int, distribs []Distribution, dargs, psizes []int, order Order, old Datatype) (Datatype, error) {
	dims := len(gsizes)
	if dargs == nil {
		dargs = make([]int, dims)
	}
	if dims == 0 || len(distribs) != dims || len(dargs) != dims || len(psizes) != dims {
		return nil, fmt.Errorf("%w: %d gsizes, %d distribs, %d dargs and %d psizes; give one of each for every dimension",
			ErrCount, dims, len(distribs), len(dargs), len(psizes))
	}
	if rank < 0 || rank >= size {
		return nil, fmt.Errorf("%w: %d is not in 0 to %d", ErrRank, rank, size-1)
	}
	if err := checkOrder(order); err != nil {
		return nil, err
	}
	coords, left := make([]int, dims), size
	for dim, ranks := range psizes {
		if ranks < 1 || left%ranks != 0 || dim == dims-1 && left != ranks {
			return nil, fmt.Errorf("%w: a grid of %v does not have %d ranks", ErrArg, psizes, size)
		}
		left /= ranks
		coords[dim] = rank / left % ranks
	}
	for i := range dims {
		dim := i
		if order == OrderC {
			dim = dims - 1 - i
		}
		block, err := dealtLength(distribs[dim], gsizes[dim], dargs[dim], psizes[dim])
		if err == nil {
			old, err = dealBlocks(gsizes[dim], block, psizes[dim], coords[dim], old)
		}
		if err != nil {
			return nil, fmt.Errorf("dimension %d: %w", dim, err)
		}
	}
	return old, nil
}

func dealtLength(d Distribution, n, darg, ranks int) (int, error) {
	least := max(0, n-1)/ranks + 1 // for one block a rank
	switch {
	case n < 0 || darg < 0:
		return 0, fmt.Errorf("%w: the size is %d and the block length %d; neither may be negative", ErrCount, n, darg)
	case d == DistributeCyclic:
		return max(darg, 1), nil
	case d == DistributeBlock && darg != 0 && darg < least:
		return 0, fmt.Errorf("%w: %d blocks of %d do not hold %d elements", ErrCount, ranks, darg, n)
	case d == DistributeBlock || d == DistributeNone && ranks == 1:
		return max(darg, least), nil
	}
	return 0, fmt.Errorf("%w: use DistributeBlock or DistributeCyclic for %d ranks, or DistributeNone for one", ErrArg, ranks)
}

// dealBlocks returns the blocks that one of some ranks gets of n instances of old.
func dealBlocks(n, block, ranks, index int, old Datatype) (Datatype, error) {
	// This bounds n extents, and so every product below.
	if _, err := datatype.Contiguous(n, old); err != nil {
		return nil, err
	}
	whole, rest := n/block, n%block
	var count, first, stride, last int
	if index < whole {
		count, first = (whole-index-1)/ranks+1, index*block
	}
	if count > 1 {
		stride = ranks * block
	}
	if whole%ranks == index {
		last = rest
	}
	blocks, err := datatype.Vector(count, min(block, n), stride, old)
	if err != nil {
		return nil, err
	}
	t, err := datatype.Struct([]int{1, last}, []int{first * old.Extent(), (n - rest) * old.Extent()}, []Datatype{blocks, old})
	if err != nil {
		return nil, err
	}
	return datatype.Resized(t, 0, n*old.Extent())
}
