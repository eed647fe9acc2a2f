// Shmemmatmul multiplies two matrices with both models in one program. MPI scatters
// blocks of rows and gathers the product. In between, each rank fetches the other
// ranks' blocks of B with non-blocking gets, one ahead of the block that it works on.
//
//	mpjrun -np 4 ./examples/shmemmatmul -n 1000
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

const maxSide = 1 << 13

func main() {
	n := flag.Int("n", 500, "the side of the matrices")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return multiply(world, *n) })
}

func multiply(world *mpi.Comm, n int) error {
	if n < 1 || n > maxSide {
		return fmt.Errorf("-n is %d; it must be from 1 to %d", n, maxSide)
	}
	// Rows of zeros pad the matrices, so that all blocks are alike.
	block := (n + world.Size() - 1) / world.Size() * n
	var a, b, c []float64
	if world.Rank() == 0 {
		padded := block * world.Size()
		a, b, c = random(n*n, padded), random(n*n, padded), make([]float64, padded)
	}
	pe, err := shmem.New(world)
	if err != nil {
		return err
	}
	blocksOfB, err := shmem.Alloc[float64](pe, block)
	if err != nil {
		return err
	}
	myA, myC := make([]float64, block), make([]float64, block)
	if err := cmp.Or(mpi.Scatter(world, a, myA, 0), mpi.Scatter(world, b, blocksOfB.Local(), 0), pe.Barrier()); err != nil {
		return err
	}

	current, next := slices.Clone(blocksOfB.Local()), make([]float64, block)
	for step := range pe.Size() {
		owner := (pe.Rank() + step) % pe.Size()
		if step+1 < pe.Size() {
			err = blocksOfB.GetNBI((owner+1)%pe.Size(), 0, next)
		}
		addProduct(myC, myA, current, n, owner*block/n)
		if err := cmp.Or(err, pe.Quiet()); err != nil {
			return err
		}
		current, next = next, current
	}

	if err := cmp.Or(pe.Close(), mpi.Gather(world, myC, c, 0)); err != nil || world.Rank() != 0 {
		return err
	}
	// Freivalds's check. The numbers are small integers, so nothing is rounded.
	x := random(n, n)
	if !slices.Equal(apply(c, x), apply(a, apply(b, x))) {
		return fmt.Errorf("the product of two %d×%[1]d matrices is wrong", n)
	}
	_, err = fmt.Fprintf(world.Stdout(), "multiplied two %d×%[1]d matrices on %d ranks: verified\n", n, world.Size())
	return err
}

// addProduct adds to c what the rows of B from first on, which are in b, contribute.
func addProduct(c, a, b []float64, n, first int) {
	for i := 0; i < len(c); i += n {
		row := c[i : i+n]
		for k := first; k < min(n, first+len(b)/n); k++ {
			factor := a[i+k]
			for j, v := range b[(k-first)*n:][:n] {
				row[j] += factor * v
			}
		}
	}
}

// random returns n numbers from 1 to 9, and then zeros up to length.
func random(n, length int) []float64 {
	s := make([]float64, length)
	for i := range n {
		s[i] = float64(1 + rand.IntN(9))
	}
	return s
}

func apply(matrix, x []float64) []float64 {
	y := make([]float64, len(x))
	for i := range y {
		for j, v := range x {
			y[i] += matrix[i*len(x)+j] * v
		}
	}
	return y
}
