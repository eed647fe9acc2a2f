package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// CartCreate returns a communicator whose ranks lie on a grid, in row-major order.
// A periodic dimension wraps around; nil periods make none so. It is collective,
// and ranks beyond the grid's size get nil.
func (c *Comm) CartCreate(dims []int, periods []bool, reorder bool) (*Comm, error) {
	grid, err := c.cartCreate(dims, periods, reorder)
	return grid, c.fail("CartCreate", err)
}

func (c *Comm) cartCreate(dims []int, periods []bool, reorder bool) (*Comm, error) {
	size, err := c.gridSize(dims, periods)
	if err != nil {
		return nil, err
	}
	if periods == nil {
		periods = make([]bool, len(dims))
	}
	description := slices.Clone(dims)
	for d, n := range dims {
		if periods[d] {
			description[d] = -n
		}
	}
	var grid *core.Comm
	if l := c.core().Library(); l != nil {
		grid, err = c.core().Adopt(l.Cart(dims, periods, reorder))
	} else {
		grid, err = c.firstRanks(size, core.Digest(description...), "grids")
	}
	if grid == nil {
		return nil, err
	}
	return asGrid(grid, slices.Clone(dims), slices.Clone(periods)), nil
}

// gridSize returns the number of ranks in a grid that is to be made from c.
func (c *Comm) gridSize(dims []int, periods []bool) (int, error) {
	if err := c.core().Intra(); err != nil {
		return 0, err
	}
	if periods != nil && len(periods) != len(dims) {
		return 0, fmt.Errorf("%w: there are %d periods for %d dimensions", ErrArg, len(periods), len(dims))
	}
	size := 1
	for _, n := range dims {
		if n < 1 || n > c.Size()/size {
			return 0, fmt.Errorf("%w: the dimensions %v must be positive, and hold at most %d ranks; DimsCreate finds such", ErrArg, dims, c.Size())
		}
		size *= n
	}
	return size, nil
}

// CartMap returns the rank that [Comm.CartCreate] would give the caller in such a
// grid, or Undefined if it would leave the caller out. It is not collective.
func (c *Comm) CartMap(dims []int, periods []bool) (int, error) {
	size, err := c.gridSize(dims, periods)
	if err != nil || c.Rank() >= size {
		return Undefined, c.fail("CartMap", err)
	}
	return c.Rank(), nil
}

func asGrid(c *core.Comm, dims []int, periods []bool) *Comm {
	t, rank := &topology{Dims: dims, Periods: periods}, c.Rank()
	for d := range dims {
		t.Sources = append(t.Sources, t.shifted(rank, d, -1), t.shifted(rank, d, 1))
	}
	t.Dests = t.Sources
	return arrange(c, Cart, t)
}

func (t *topology) coords(rank int) []int {
	coords := make([]int, len(t.Dims))
	for d, n := range slices.Backward(t.Dims) {
		coords[d], rank = rank%n, rank/n
	}
	return coords
}

// shifted returns the rank that lies disp places on along dimension d, or ProcNull.
func (t *topology) shifted(rank, d, disp int) int {
	stride, n := 1, t.Dims[d]
	for _, inner := range t.Dims[d+1:] {
		stride *= inner
	}
	at := rank / stride % n
	if !t.Periods[d] && (disp < -at || disp >= n-at) {
		return ProcNull
	}
	return rank + ((at+disp%n+n)%n-at)*stride
}

// CartGet returns the grid's shape, and the caller's place in it.
func (c *Comm) CartGet() (dims []int, periods []bool, coords []int, err error) {
	if err := c.arranged(Cart); err != nil {
		return nil, nil, nil, c.fail("CartGet", err)
	}
	t := c.topology()
	return slices.Clone(t.Dims), slices.Clone(t.Periods), t.coords(c.Rank()), nil
}

// CartCoords returns a rank's place in the grid.
func (c *Comm) CartCoords(rank int) ([]int, error) {
	err := c.arranged(Cart)
	if err == nil && uint(rank) >= uint(c.Size()) {
		err = c.core().BadRank(rank)
	}
	if err != nil {
		return nil, c.fail("CartCoords", err)
	}
	return c.topology().coords(rank), nil
}

// CartRank returns the rank at a place in the grid. Only in a periodic dimension
// may a coordinate lie outside it.
func (c *Comm) CartRank(coords []int) (int, error) {
	if err := c.perDimension(len(coords), "coordinates"); err != nil {
		return Undefined, c.fail("CartRank", err)
	}
	rank := 0
	for d, at := range coords {
		if rank = c.topology().shifted(rank, d, at); rank == ProcNull {
			return Undefined, c.fail("CartRank", fmt.Errorf("%w: %v is outside the grid %v, whose dimension %d is not periodic", ErrArg, coords, c.topology().Dims, d))
		}
	}
	return rank, nil
}

func (c *Comm) perDimension(n int, what string) error {
	if err := c.arranged(Cart); err != nil || n == len(c.topology().Dims) {
		return err
	}
	return fmt.Errorf("%w: there are %d %s for %d dimensions", ErrArg, n, what, len(c.topology().Dims))
}

// CartShift returns the caller's partners when all ranks send disp places along
// a dimension. Beyond an edge that is not periodic lies ProcNull.
func (c *Comm) CartShift(dimension, disp int) (source, dest int, err error) {
	if err = c.arranged(Cart); err == nil && uint(dimension) >= uint(len(c.topology().Dims)) {
		err = fmt.Errorf("%w: there is no dimension %d in the grid %v", ErrArg, dimension, c.topology().Dims)
	}
	if err != nil {
		return Undefined, Undefined, c.fail("CartShift", err)
	}
	if c.topology().Periods[dimension] {
		disp %= c.topology().Dims[dimension] // the least int has no negative
	}
	return c.topology().shifted(c.Rank(), dimension, -disp), c.topology().shifted(c.Rank(), dimension, disp), nil
}

// CartSub cuts the grid into grids that have only the dimensions that remain, and
// returns the caller's: its row, say, or its plane. It is collective.
func (c *Comm) CartSub(remain []bool) (*Comm, error) {
	if err := c.perDimension(len(remain), "flags"); err != nil {
		return nil, c.fail("CartSub", err)
	}
	var (
		t          = c.topology()
		dims, kept []int
		periods    []bool
		color      int
		sub        *core.Comm
		err        error
	)
	for d, at := range t.coords(c.Rank()) {
		if remain[d] {
			dims, periods, kept = append(dims, t.Dims[d]), append(periods, t.Periods[d]), append(kept, d)
		} else {
			color = color*t.Dims[d] + at
		}
	}
	if l := c.core().Library(); l != nil {
		sub, err = c.core().Adopt(l.CartSub(remain))
	} else {
		sub, err = c.core().SplitAgreed(color, core.Digest(kept...), "dimensions to keep")
	}
	if sub == nil {
		return nil, c.fail("CartSub", err)
	}
	return asGrid(sub, dims, periods), nil
}
