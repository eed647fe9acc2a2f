package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func TestBlockRange(t *testing.T) {
	for _, n := range []int{0, 1, 5, 100, math.MaxInt} {
		for size := 1; size < 12; size++ {
			next := 0
			for rank := range size {
				lo, hi := mpi.BlockRange(n, rank, size)
				if extra := hi - lo - n/size; lo != next || extra < 0 || extra > 1 || rank == size-1 && hi != n {
					t.Fatalf("BlockRange(%d, %d, %d) = %d, %d after a block that ends at %d", n, rank, size, lo, hi, next)
				}
				next = hi
			}
		}
	}
	defer func() {
		if recover() == nil {
			t.Error("no panic for a rank that equals the size")
		}
	}()
	mpi.BlockRange(10, 2, 2)
}

// sortKeys give the key of the ith element.
var sortKeys = map[string]func(r *rand.Rand, i int) int{
	"random":   func(r *rand.Rand, _ int) int { return r.Int() },
	"few":      func(r *rand.Rand, _ int) int { return r.IntN(5) },
	"sorted":   func(_ *rand.Rand, i int) int { return i },
	"reversed": func(_ *rand.Rand, i int) int { return -i },
	"stairs":   func(_ *rand.Rand, i int) int { return -i / 2 },
	"equal":    func(*rand.Rand, int) int { return 7 },
}

// wantStableSort compares SortFunc with the serial sort, for elements that start evenly spread, at one rank, and unevenly.
func wantStableSort[T comparable](c *mpi.Comm, element func(key, i int) T, compare func(a, b T) int) error {
	random := rand.New(rand.NewPCG(3, uint64(c.Size())))
	for name, key := range inOrder(sortKeys) {
		for _, n := range []int{0, 1 + random.IntN(9), random.IntN(300), 2100 + random.IntN(500)} {
			all := make([]T, n)
			for i := range all {
				all[i] = element(key(random, i), i)
			}
			want := slices.SortedStableFunc(slices.Values(all), compare)
			lo, hi := mpi.BlockRange(n, c.Rank(), c.Size())
			cuts, owner := []int{0, n}, random.IntN(c.Size())
			for range c.Size() - 1 {
				cuts = append(cuts, random.IntN(n+1))
			}
			slices.Sort(cuts)
			for _, mine := range [][]T{all[lo:hi], map[int][]T{owner: all}[c.Rank()], all[cuts[c.Rank()]:cuts[c.Rank()+1]]} {
				s := slices.Clone(mine)
				got, err := mpi.SortFunc(c, s, compare)
				slices.SortStableFunc(s, compare)
				if err := cmp.Or(wantSlice(name, err, got, want[lo:hi]),
					wantSlice(name+": the elements of s", nil, s, slices.SortedStableFunc(slices.Values(mine), compare))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func TestSortFuncEqualsTheSerialStableSort(t *testing.T) {
	type numbered struct{ key, index int }
	type named struct {
		Key   string
		Index int
	}
	body := func(world *mpi.Comm) error {
		if err := wantStableSort(world, func(key, i int) numbered { return numbered{key, i} }, func(a, b numbered) int { return cmp.Compare(a.key, b.key) }); err != nil {
			return err
		}
		return wantStableSort(world, func(key, i int) named { return named{strconv.Itoa(key), i} }, func(a, b named) int { return cmp.Compare(a.Key, b.Key) })
	}
	onEveryDevice(t, 3, body)
	for _, np := range []int{1, 2, 7} {
		mpitest.Run(t, np, body)
	}
}

func TestSortFuncFailsAtEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		compare, elements := cmp.Compare[int], make([]any, 3000)
		if world.Rank() == 0 {
			compare, elements[2999] = nil, func() {}
		} else {
			elements = nil
		}
		_, noCmp := mpi.SortFunc(world, []int{1}, compare)
		_, badType := mpi.SortFunc(world, []func(){}, func(_, _ func()) int { return 0 })
		_, badElement := mpi.SortFunc(world, elements, func(_, _ any) int { return 0 })
		return cmp.Or(wantError("nil cmp", noCmp, mpi.ErrArg), wantError("type", badType, mpi.ErrType), wantError("element", badElement, mpi.ErrType))
	})
}

func TestSortFuncLosesNothingUnderAContradictoryOrder(t *testing.T) {
	mpitest.Run(t, 5, func(world *mpi.Comm) error {
		random := rand.New(rand.NewPCG(4, uint64(world.Rank())))
		for range 30 {
			got, err := mpi.SortFunc(world, series(500*world.Rank(), 500), func(_, _ int) int { return random.IntN(3) - 1 })
			if errors.Is(err, mpi.ErrArg) {
				continue
			}
			all, gatherErr := mpi.AllgatherSlices(world, got)
			if err := wantSlice("elements", cmp.Or(err, gatherErr), slices.Sorted(slices.Values(slices.Concat(all...))), series(0, 2500)); err != nil {
				return err
			}
		}
		return nil
	})
}

// benchmarkSort times slices.SortFunc, and SortFunc on two ranks. Both include a copy of the input.
func benchmarkSort[T cmp.Ordered](b *testing.B, name string, n int, atOneRank bool, element func(*rand.Rand, int) T) {
	b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
		all, work, random := make([]T, n), make([]T, n), rand.New(rand.NewPCG(5, 6))
		for i := range all {
			all[i] = element(random, i)
		}
		b.Run("serial", func(b *testing.B) {
			for b.Loop() {
				copy(work, all)
				slices.SortFunc(work, cmp.Compare)
			}
		})
		b.Run("ranks=2", func(b *testing.B) {
			b.ReportAllocs()
			mpitest.RunConfig(b, mpi.Config{NP: 2, Device: "smpdev"}, func(world *mpi.Comm) (err error) {
				lo, hi := mpi.BlockRange(n, world.Rank(), 2)
				if atOneRank {
					lo, hi = n*world.Rank(), n
				}
				for i := 0; i < b.N && err == nil; i++ {
					copy(work[lo:hi], all[lo:hi])
					_, err = mpi.SortFunc(world, work[lo:hi], cmp.Compare)
				}
				return err
			})
		})
	})
}

func BenchmarkSortFunc(b *testing.B) {
	for _, n := range []int{1000, 10_000_000} {
		for name, key := range inOrder(sortKeys) {
			benchmarkSort(b, name, n, false, key)
		}
		benchmarkSort(b, "one-rank", n, true, sortKeys["random"])
		benchmarkSort(b, "strings", min(n, 1_000_000), false, func(r *rand.Rand, _ int) string { return strconv.Itoa(r.Int()) })
	}
}
