// Matmul multiplies two matrices that are spread in blocks over a grid of
// ranks, by the SUMMA algorithm: panels of A are broadcast along the rows of the
// grid and panels of B down its columns, and each rank adds their product to
// its block of C. No rank holds a whole matrix.
//
//	mpjrun -np 6 ./examples/matmul -n 1000
package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

const (
	panelWidth = 64
	maxOrder   = 40_000 // keeps every sum in verify exact
)

func main() {
	n := flag.Int("n", 512, "rows and columns of each matrix")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, *n) })
}

func run(world *mpi.Comm, n int) (err error) {
	if n < 1 || n > maxOrder {
		return fmt.Errorf("-n is %d; it must be from 1 to %d", n, maxOrder)
	}
	dims := []int{0, 0}
	if err := mpi.DimsCreate(world.Size(), dims); err != nil {
		return err
	}
	i, j := world.Rank()/dims[1], world.Rank()%dims[1]
	row, err := world.Split(i, j)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, row.Free()) }()
	column, err := world.Split(j, i)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, column.Free()) }()

	rows, cols := share(n, dims[0], i), share(n, dims[1], j)
	c, err := multiply(row, column, n, newBlock(rows, cols, entryA), newBlock(rows, cols, entryB))
	if err != nil {
		return err
	}
	right, err := mpi.AllreduceOne(world, verify(c, n), mpi.LAnd)
	if err != nil || world.Rank() != 0 {
		return err
	}
	if !right {
		return errors.New("the product is wrong")
	}
	_, err = fmt.Fprintf(world.Stdout(), "%d x %d product on a %d x %d grid of ranks: verified\n", n, n, dims[0], dims[1])
	return err
}

// multiply returns this rank's block of A·B, given its blocks of A and B and the
// communicators of its row and its column of the grid.
func multiply(row, column *mpi.Comm, n int, a, b block) (block, error) {
	c := newBlock(a.rows, b.cols, func(int, int) float64 { return 0 })
	for k := 0; k < n; {
		// A panel ends where either matrix passes to another rank, if not before.
		rootA, rootB := owner(n, row.Size(), k), owner(n, column.Size(), k)
		panel := span{k, min(k+panelWidth, share(n, row.Size(), rootA).to, share(n, column.Size(), rootB).to)}
		left, err := broadcast(row, rootA, a, c.rows, panel)
		if err != nil {
			return block{}, err
		}
		right, err := broadcast(column, rootB, b, panel, c.cols)
		if err != nil {
			return block{}, err
		}
		c.addProduct(left, right)
		k = panel.to
	}
	return c, nil
}

// broadcast returns to every rank the given part of the root's block.
func broadcast(c *mpi.Comm, root int, from block, rows, cols span) (block, error) {
	part := block{rows, cols, make([]float64, rows.len()*cols.len())}
	if c.Rank() == root {
		for i := rows.from; i < rows.to; i++ {
			copy(part.row(i), from.row(i)[cols.from-from.cols.from:])
		}
	}
	return part, mpi.Bcast(c, part.data, root)
}

// The entries are small whole numbers, so the product has no rounding error.
func entryA(i, j int) float64 { return float64((3*i+j*j)%17 - 8) }
func entryB(i, j int) float64 { return float64((i*j+5*i+j)%13 - 6) }

// verify checks that C·x is A·(B·x) on this rank's block, for x = (1, 2, 3, …).
// That costs far less than a second multiplication.
func verify(c block, n int) bool {
	bx := make([]float64, n)
	for k := range bx {
		for j := c.cols.from; j < c.cols.to; j++ {
			bx[k] += entryB(k, j) * float64(j+1)
		}
	}
	for i := c.rows.from; i < c.rows.to; i++ {
		var got, want float64
		for j, v := range c.row(i) {
			got += v * float64(c.cols.from+j+1)
		}
		for k, v := range bx {
			want += entryA(i, k) * v
		}
		if got != want {
			return false
		}
	}
	return true
}
