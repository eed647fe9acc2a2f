package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// reducesTo wants the reduction of each rank's value to be want.
func reducesTo[T comparable](c *mpi.Comm, op mpi.Op[T], want T, values ...T) {
	expect(valueOf(mpi.AllreduceOne(c, values[c.Rank()], op)), want)
	many := slices.Repeat(values[c.Rank():c.Rank()+1], 131)
	noError(mpi.Allreduce(c, many, many, op))
	expectAll(many, slices.Repeat([]T{want}, 131)...)
}

func TestBuiltInOperations(t *testing.T) {
	type celsius float32
	type loc = mpi.Loc[float32]
	onRanks(t, 3, func(c *mpi.Comm) {
		reducesTo[int8](c, mpi.Sum, -56, 100, 50, 50)
		reducesTo[celsius](c, mpi.Sum, 4, 0.5, 1.5, 2)
		reducesTo(c, mpi.Prod, -6, 1i, 2i, 3)
		reducesTo[int16](c, mpi.Min, -4, 3, -4, 0)
		reducesTo[uint64](c, mpi.Max, 1<<63, 3, 1<<63, 0)
		reducesTo(c, mpi.LAnd, false, true, false, true)
		reducesTo(c, mpi.LAnd, 1, 2, 4, 8)
		reducesTo(c, mpi.LOr, true, false, true, false)
		reducesTo(c, mpi.LXor, 0, 2, 0, 8)
		reducesTo[uint8](c, mpi.BAnd, 4, 7, 6, 12)
		reducesTo[int32](c, mpi.BOr, 11, 1, 3, 8)
		reducesTo[uintptr](c, mpi.BXor, 10, 1, 3, 8)
		reducesTo(c, mpi.MinLoc, loc{1, 5}, loc{1, 9}, loc{2, 0}, loc{1, 5})
		reducesTo(c, mpi.MaxLoc, loc{2, 3}, loc{2, 3}, loc{1, 0}, loc{2, 5})
		expect(math.IsNaN(valueOf(mpi.AllreduceOne(c, []float64{1, math.NaN(), 2}[c.Rank()], mpi.Max))), true)
	})
}

type matrix2 [4]uint32

func (a matrix2) times(b matrix2) matrix2 {
	return matrix2{a[0]*b[0] + a[1]*b[2], a[0]*b[1] + a[1]*b[3], a[2]*b[0] + a[3]*b[2], a[2]*b[1] + a[3]*b[3]}
}

var matrixProduct = mpi.NewOp(func(acc, next []matrix2) {
	for i := range acc {
		acc[i] = acc[i].times(next[i])
	}
}, false)

// productOf returns n products of the matrices of the ranks from first to last.
func productOf(first, last, n int) []matrix2 {
	product := slices.Repeat([]matrix2{{1, 0, 0, 1}}, n)
	for rank := first; rank <= last; rank++ {
		for i := range product {
			product[i] = product[i].times(matrix2{uint32(rank + 2), 1, uint32(i + 1), 0})
		}
	}
	return product
}

func TestMatrixProductKeepsRankOrder(t *testing.T) {
	for _, np := range []int{3, 5, 7} {
		onRanks(t, np, func(world *mpi.Comm) {
			for _, c := range []*mpi.Comm{world, valueOf(world.Split(0, world.Rank()%2))} {
				for _, n := range []int{1, 1100} {
					me, want := c.Rank(), productOf(0, np-1, n)
					mine := func() []matrix2 { return productOf(me, me, n) }
					a, b, d, e, f := mine(), mine(), mine(), mine(), mine()
					reqs := []*mpi.Request{mpi.Iallreduce(c, a, a, matrixProduct), mpi.Ireduce(c, b, b, matrixProduct, 1)}
					noError(mpi.Allreduce(c, mine(), d, matrixProduct))
					noError(mpi.Reduce(c, e, e, matrixProduct, 1))
					noError(mpi.Scan(c, f, f, matrixProduct))
					noError(mpi.WaitAll(reqs...))
					expectAll(slices.Concat(a, d, f), slices.Concat(want, want, productOf(0, me, n))...)
					if me != 1 {
						want = mine()
					}
					expectAll(slices.Concat(b, e), slices.Concat(want, want)...)
				}
			}
		})
	}
}

func TestReduceLocal(t *testing.T) {
	in, inout := productOf(0, 0, 3), productOf(1, 1, 3)
	noError(mpi.ReduceLocal(in, inout, matrixProduct))
	expectAll(slices.Concat(in, inout), slices.Concat(productOf(0, 0, 3), productOf(0, 1, 3))...)
	ints := []int{1, 2, 3}
	noError(mpi.ReduceLocal(ints, ints, mpi.Sum))
	expectAll(ints, 2, 4, 6)
	noError(mpi.ReduceLocal(nil, nil, matrixProduct))
	expectError(mpi.ReduceLocal(ints[:2], ints[1:], mpi.Sum), mpi.ErrBuffer)
	expectError(mpi.ReduceLocal(ints, nil, mpi.Sum), mpi.ErrCount)
	expectError(mpi.ReduceLocal(ints, ints, nil), mpi.ErrArg)
	expectError(mpi.ReduceLocal([]string{}, nil, mpi.NewOp(func(_, _ []string) {}, true)), mpi.ErrType)
	expectAll([]bool{matrixProduct.Commutative(), mpi.Op[int](mpi.Sum[int]).Commutative()}, false, true)
}

func TestEveryRankGetsTheSameBits(t *testing.T) {
	onRanks(t, 4, func(c *mpi.Comm) {
		for _, n := range []int{1, 5000} {
			data := slices.Repeat([]float64{[]float64{1e16, 1, -1e16, 1}[c.Rank()]}, n)
			first, again, all := make([]float64, n), make([]float64, n), make([]float64, 4*n)
			noError(mpi.Allreduce(c, data, first, mpi.Sum))
			noError(mpi.Allreduce(c, data, again, mpi.Sum))
			noError(mpi.Allgather(c, first, all))
			expectAll(all, slices.Repeat(again, 4)...)
		}
	})
}

func TestReproducibleBitsDependOnTheSizeAlone(t *testing.T) {
	const np = 7
	add := mpi.NewOp(func(acc, next []float64) { noError(mpi.ReduceLocal(next, acc, mpi.Sum)) }, true)
	var results sync.Map
	agree := func(what string, got []float64) {
		first, _ := results.LoadOrStore(what, slices.Clone(got))
		noError(wantSlice(what, nil, got, first.([]float64)))
	}
	body := checked(func(world *mpi.Comm) {
		for _, c := range []*mpi.Comm{world, valueOf(world.Split(0, world.Rank()%3))} {
			random, data := rand.New(rand.NewPCG(uint64(c.Rank()), 0)), make([]float64, 700*np)
			for i := range data {
				data[i] = math.Ldexp(random.NormFloat64(), random.IntN(30))
			}
			for _, op := range []mpi.Op[float64]{mpi.Sum[float64], add} {
				for _, n := range []int{np, len(data)} {
					got := make([]float64, n)
					noError(mpi.Allreduce(c, data[:n], got, op))
					agree(fmt.Sprint("sum of ", n), got)
					agree(fmt.Sprint("sum of ", np), got[:np])
					noError(mpi.WaitAll(mpi.Iallreduce(c, data[:n], got, op)))
					agree(fmt.Sprint("sum of ", n), got)
					noError(mpi.Reduce(c, data[:n], got, op, 3))
					agree(fmt.Sprint("sum of ", n), got)
					noError(mpi.Scan(c, data[:n], got, op))
					agree(fmt.Sprint("scan of ", n, " at ", c.Rank()), got)
					noError(mpi.ReduceScatterBlock(c, data[:n], got[:n/np], op))
					agree(fmt.Sprint("share of ", n, " at ", c.Rank()), got[:n/np])
				}
			}
		}
	})
	withConfig(t, mpi.Config{NP: np, Reproducible: true}, body)
	mpitest.RunConfig(t, mpi.Config{NP: np, Instances: 5, Reproducible: true}, body)
}

func TestPanickingOperationEndsTheJob(t *testing.T) {
	op := mpi.NewOp(func(_, _ []int) { panic("out of cheese") }, true)
	for _, d := range devices {
		for i, name := range []string{"Allreduce", "Reduce", "Scan", "Allreduce", "Allreduce"} {
			d.NP = 4
			err := runJob(d, func(c *mpi.Comm) error {
				m := modelNamed(name)
				a, _ := m.prepare(c, 1+i%2*20000, 0, 0)
				a.op = op
				defer clear(a.recv) // a race, if a peer still works on it
				if err := m.call(a, i < 4); err != nil && !errors.Is(err, mpi.ErrRevoked) {
					return err
				}
				return nil
			})
			if !strings.Contains(fmt.Sprint(err), "out of cheese") {
				t.Errorf("%s on %+v: got %v, want the panic", name, d, err)
			}
		}
	}
}

// The sums must be those of the one tree that every release groups the ranks by.
func TestReproducibleSumsKeepTheirBits(t *testing.T) {
	values := []float64{1e16, 1, -1e16, 3.3, 0.1, 7e15, -1.7}
	want := ((values[0] + values[1]) + (values[2] + values[3])) + ((values[4] + values[5]) + values[6])
	withConfig(t, mpi.Config{NP: len(values), Reproducible: true}, checked(func(c *mpi.Comm) {
		share := []float64{0}
		noError(mpi.ReduceScatterBlock(c, slices.Repeat(values[c.Rank():c.Rank()+1], len(values)), share, mpi.Sum))
		expectAll([]float64{valueOf(mpi.AllreduceOne(c, values[c.Rank()], mpi.Sum)), share[0]}, want, want)
	}))
}
