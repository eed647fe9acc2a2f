// Gonum fits a linear model to rows that are spread over the ranks, with gonum's
// matrices. It is a module of its own, so that MPJ Go's users do not depend on gonum.
//
// A whole matrix travels as a value, since it has MarshalBinary. Its elements are a
// []float64, which a reduction adds up in place.
//
//	cd examples/gonum && mpjrun -np 4 . -rows 100000 -cols 20
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	rows := flag.Int("rows", 100_000, "how many observations there are")
	cols := flag.Int("cols", 20, "how many coefficients to fit")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, *rows, *cols) })
}

// maxElements keeps rank 0's matrix to 2 GiB.
const maxElements = 1 << 28

// A block is some rows of the system A x = B. Its matrices are nil if it has none.
type block struct {
	A *mat.Dense
	B *mat.VecDense
}

func run(world *mpi.Comm, rows, cols int) error {
	if cols < 1 || rows < cols || rows > maxElements/cols {
		return fmt.Errorf("-rows is %d and -cols %d; give at least one column, as many rows, and at most %d elements", rows, cols, maxElements)
	}
	var whole block
	var blocks []block
	if world.Rank() == 0 {
		whole = observe(rows, cols)
		blocks = whole.split(world.Size())
	}
	mine, err := mpi.ScatterValue(world, blocks, 0)
	if err != nil {
		return err
	}
	x, err := fit(world, mine, cols)
	if err != nil || world.Rank() != 0 {
		return err
	}
	if err := whole.verify(x); err != nil {
		return err
	}
	_, err = fmt.Fprintf(world.Stdout(), "fitted %d coefficients to %d rows on %d ranks: verified\n", cols, rows, world.Size())
	return err
}

// observe makes up noisy observations of the coefficients 1, 2, 3 and so on.
func observe(rows, cols int) block {
	random := rand.New(rand.NewPCG(1, 2))
	b := block{mat.NewDense(rows, cols, nil), mat.NewVecDense(rows, nil)}
	for i := range rows {
		y := 0.1 * random.NormFloat64()
		for j := range cols {
			b.A.Set(i, j, random.NormFloat64())
			y += float64(j+1) * b.A.At(i, j)
		}
		b.B.SetVec(i, y)
	}
	return b
}

// split returns views of n nearly equal parts.
func (b block) split(n int) []block {
	rows, cols := b.A.Dims()
	parts := make([]block, n)
	for i := range parts {
		if from, to := mpi.BlockRange(rows, i, n); from < to {
			parts[i] = block{b.A.Slice(from, to, 0, cols).(*mat.Dense), b.B.SliceVec(from, to).(*mat.VecDense)}
		}
	}
	return parts
}

// fit solves the normal equations AᵀA x = AᵀB, whose two sides are sums over the ranks' blocks.
func fit(world *mpi.Comm, mine block, cols int) (*mat.VecDense, error) {
	gram, moments := mat.NewSymDense(cols, nil), mat.NewVecDense(cols, nil)
	if mine.A != nil {
		gram.SymOuterK(1, mine.A.T())
		moments.MulVec(mine.A.T(), mine.B)
	}
	for _, data := range [][]float64{gram.RawSymmetric().Data, moments.RawVector().Data} {
		if err := mpi.Allreduce(world, data, data, mpi.Sum); err != nil {
			return nil, err
		}
	}
	var factors mat.Cholesky
	if !factors.Factorize(gram) {
		return nil, errors.New("the columns are not independent; give more rows")
	}
	x := new(mat.VecDense)
	return x, factors.SolveVecTo(x, moments)
}

// verify compares x with what gonum finds on one rank, by a QR factorization.
func (b block) verify(x *mat.VecDense) error {
	var want mat.VecDense
	if err := want.SolveVec(b.A, b.B); err != nil {
		return err
	}
	if !mat.EqualApprox(x, &want, 1e-6) {
		return fmt.Errorf("the ranks found %v, and one rank %v", x.RawVector().Data, want.RawVector().Data)
	}
	return nil
}
