package main

import (
	"iter"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

// ratio is the time step over the square of the cell size. Above 1/4 the method is unstable.
const ratio = 0.2

// A tile is one rank's rectangle of the n × n grid, stored by rows inside a
// halo one cell wide. On the edge of the grid the halo stays zero.
type tile struct {
	n             int
	top, left     int // where the tile starts in the grid
	height, width int // without the halo
	now, next     []float64
	borders       []border
	requests      []*mpi.Request
}

// A border is a line of cells that a neighbour needs, and the line of the halo
// that it fills in return.
type border struct {
	neighbour          int
	edge, halo, stride int // first cells of the lines, and the distance between cells
	out, in            []float64
}

// newTile returns this rank's tile of the initial field. With more ranks than
// rows or columns, the last ranks get an empty one.
func newTile(world *mpi.Comm, n int) (*tile, error) {
	dims := []int{0, 0}
	if err := mpi.DimsCreate(world.Size(), dims); err != nil {
		return nil, err
	}
	rank, rows, cols := world.Rank(), min(dims[0], n), min(dims[1], n)
	t := &tile{n: n}
	if rank >= rows*cols {
		return t, nil
	}
	i, j := rank/cols, rank%cols
	top, bottom := mpi.BlockRange(n, i, rows)
	left, right := mpi.BlockRange(n, j, cols)
	t.top, t.left, t.height, t.width = top, left, bottom-top, right-left
	t.now = make([]float64, (t.height+2)*(t.width+2))
	t.next = make([]float64, len(t.now))
	for y := range t.height {
		for x := range t.width {
			t.now[t.at(y, x)] = exact(n, t.top+y, t.left+x, 0)
		}
	}

	add := func(exists bool, neighbour, edge, outward, stride, length int) {
		if exists {
			t.borders = append(t.borders, border{neighbour, edge, edge + outward, stride, make([]float64, length), make([]float64, length)})
		}
	}
	down := t.width + 2
	add(i > 0, rank-cols, t.at(0, 0), -down, 1, t.width)
	add(i < rows-1, rank+cols, t.at(t.height-1, 0), down, 1, t.width)
	add(j > 0, rank-1, t.at(0, 0), -1, down, t.height)
	add(j < cols-1, rank+1, t.at(0, t.width-1), 1, down, t.height)
	return t, nil
}

// at returns the index of the tile's cell (y, x). The halo lies at -1, height and width.
func (t *tile) at(y, x int) int { return (y+1)*(t.width+2) + x + 1 }

// exchange fills the halo. All transfers start before any is waited for, so
// neighbours cannot block each other.
func (t *tile) exchange(world *mpi.Comm) error {
	t.requests = t.requests[:0]
	for _, b := range t.borders {
		for i := range b.out {
			b.out[i] = t.now[b.edge+i*b.stride]
		}
		t.requests = append(t.requests, mpi.Irecv(world, b.in, b.neighbour, 0), mpi.Isend(world, b.out, b.neighbour, 0))
	}
	if err := mpi.WaitAll(t.requests...); err != nil {
		return err
	}
	for _, b := range t.borders {
		for i, v := range b.in {
			t.now[b.halo+i*b.stride] = v
		}
	}
	return nil
}

// step advances the tile by one explicit Euler step.
func (t *tile) step() {
	for y := range t.height {
		out := t.next[t.at(y, 0):][:t.width]
		above, below := t.now[t.at(y-1, 0):][:t.width], t.now[t.at(y+1, 0):][:t.width]
		row := t.now[t.at(y, -1):][:t.width+2]
		for x := range out {
			out[x] = row[x+1] + ratio*(above[x]+below[x]+row[x]+row[x+2]-4*row[x+1])
		}
	}
	t.now, t.next = t.next, t.now
}

type position struct{ row, col int }

// cells yields the tile's temperatures with their positions in the whole grid.
func (t *tile) cells() iter.Seq2[position, float64] {
	return func(yield func(position, float64) bool) {
		for y := range t.height {
			for x := range t.width {
				if !yield(position{t.top + y, t.left + x}, t.now[t.at(y, x)]) {
					return
				}
			}
		}
	}
}

// checksum adds up a hash of each cell's position and bits. Integer sums do not
// depend on their order, so the total does not depend on the tiling.
func (t *tile) checksum() uint64 {
	const odd = 0x9E3779B97F4A7C15
	var sum uint64
	for p, v := range t.cells() {
		h := math.Float64bits(v) + uint64(p.row*t.n+p.col+1)*odd
		h = (h ^ h>>32) * odd
		sum += h ^ h>>29
	}
	return sum
}
