package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// multiply sets each n×n matrix of acc to its product with next's. It is wrong on anything but whole matrices.
func multiply(n int, acc, next []uint32) {
	for ; len(acc) > 0; acc, next = acc[n*n:], next[n*n:] {
		left := slices.Clone(acc[:n*n])
		for i := range n * n {
			acc[i] = 0
			for k := range n {
				acc[i] += left[i/n*n+k] * next[k*n+i%n]
			}
		}
	}
}

func TestUserOperationGetsWholeInstances(t *testing.T) {
	property(t, 40, func(t *rapid.T) {
		cfg := rapid.SampledFrom(devices).Draw(t, "device")
		cfg.NP, cfg.Reproducible = rapid.IntRange(1, 7).Draw(t, "ranks"), rapid.Bool().Draw(t, "reproducible")
		if cfg.Device == "hybdev" {
			cfg.Instances = rapid.IntRange(1, cfg.NP).Draw(t, "instances")
		}
		n := rapid.SampledFrom([]int{3, 5, 10}).Draw(t, "rows")
		// Each rank's block of a ReduceScatter has this many matrices. The sizes reach every algorithm.
		each := max(1, rapid.SampledFrom([]int{1, 2000, 20000, 90000}).Draw(t, "bytes")/(4*n*n*cfg.NP))
		stride, root := rapid.IntRange(1, 2).Draw(t, "stride"), rapid.IntRange(0, cfg.NP-1).Draw(t, "root")
		order, started := rapid.Permutation(series(0, cfg.NP)).Draw(t, "order"), rapid.Bool().Draw(t, "non-blocking")

		count, op := each*cfg.NP, mpi.NewOp(func(acc, next []uint32) { multiply(n, acc, next) }, false)
		matrix := valueOf(mpi.TypeCreateResized(valueOf(mpi.TypeVector(n*n, 1, stride, mpi.TypeOf[uint32]())), 0, 4*n*n*stride))
		data := func(rank int) []uint32 {
			s := make([]uint32, count*n*n)
			for i := range s {
				s[i] = uint32(rank+1)*2654435761 + uint32(i*i)
			}
			return s
		}
		folds := [][]uint32{data(0)} // of the ranks up to each
		for rank := 1; rank < cfg.NP; rank++ {
			folds = append(folds, slices.Clone(folds[rank-1]))
			multiply(n, folds[rank], data(rank))
		}
		spaced := func(s []uint32) []uint32 {
			out := make([]uint32, len(s)*stride)
			for i, v := range s {
				out[i*stride] = v
			}
			return out
		}
		err := runJob(cfg, checked(func(world *mpi.Comm) {
			c := valueOf(world.Split(0, order[world.Rank()]))
			me, all, as := c.Rank(), folds[cfg.NP-1], mpi.As(matrix, count)
			send := spaced(data(me))
			try := func(name string, want []uint32, blocking func([]uint32) error, start func([]uint32) *mpi.Request) {
				got := make([]uint32, len(want)*stride)
				if started {
					noError(wantSlice(name, mpi.WaitAll(start(got)), got, spaced(want)))
				} else {
					noError(wantSlice(name, blocking(got), got, spaced(want)))
				}
			}
			try("Allreduce", all, func(r []uint32) error { return mpi.Allreduce(c, send, r, op, as) },
				func(r []uint32) *mpi.Request { return mpi.Iallreduce(c, send, r, op, as) })
			try("Reduce", map[bool][]uint32{true: all}[me == root], func(r []uint32) error { return mpi.Reduce(c, send, r, op, root, as) },
				func(r []uint32) *mpi.Request { return mpi.Ireduce(c, send, r, op, root, as) })
			try("Scan", folds[me], func(r []uint32) error { return mpi.Scan(c, send, r, op, as) },
				func(r []uint32) *mpi.Request { return mpi.Iscan(c, send, r, op, as) })
			try("ReduceScatterBlock", all[me*each*n*n:][:each*n*n], func(r []uint32) error { return mpi.ReduceScatterBlock(c, send, r, op, mpi.As(matrix, each)) },
				func(r []uint32) *mpi.Request { return mpi.IreduceScatterBlock(c, send, r, op, mpi.As(matrix, each)) })
		}))
		if err != nil {
			t.Fatal(err)
		}
	})
}

// Ranks may describe the same elements by different datatypes, and must still cut them alike.
func TestRanksDifferInTheirInstances(t *testing.T) {
	const n = 7 * 11 * 101
	add := mpi.NewOp(func(acc, next []int) { noError(mpi.ReduceLocal(next, acc, mpi.Sum)) }, true)
	onRanks(t, 5, func(c *mpi.Comm) {
		unit := []int{1, 7, 11}[c.Rank()%3]
		got, want := make([]int, n), make([]int, n)
		for i := range want {
			want[i] = 5 * i
		}
		as := mpi.As(valueOf(mpi.TypeContiguous(unit, mpi.TypeOf[int]())), n/unit)
		noError(wantSlice(fmt.Sprint("in units of ", unit), mpi.Allreduce(c, series(0, n), got, add, as), got, want))
	})
}
