package mpi_test

import (
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestInPlaceWithEqualDatatypesBuiltApart(t *testing.T) {
	const np = 3
	for _, n := range []int{3, 20000} {
		onRanks(t, np, func(c *mpi.Comm) {
			ints, me, ones, evens := mpi.TypeOf[int](), c.Rank(), []int{1, 1, 1}, make([]int, n)
			for i := range evens {
				evens[i] = 2 * i
			}
			vector, listed := valueOf(mpi.TypeVector(n, 1, 2, ints)), valueOf(mpi.TypeCreateIndexedBlock(1, evens, ints))
			own := me * (2*n - 1)
			for i, call := range []func(x []int, as ...mpi.Option) error{
				func(x []int, as ...mpi.Option) error { return mpi.Allreduce(c, x, x, mpi.Sum, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.Scan(c, x, x, mpi.Sum, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.Alltoall(c, x, x, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.Alltoallv(c, x, ones, x, ones, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.Allgather(c, x, x, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.Allgather(c, x[own:], x, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.ReduceScatterBlock(c, x, x, mpi.Sum, as...) },
				func(x []int, as ...mpi.Option) error { return mpi.ReduceScatterBlock(c, x, x[own:], mpi.Sum, as...) },
				func(x []int, as ...mpi.Option) error {
					return errorOf(mpi.Sendrecv(c, x, (me+1)%np, 0, x, (me+np-1)%np, 0, as...))
				},
			} {
				want, got := series(me, 2*n*np), series(me, 2*n*np)
				noError(call(want, mpi.As(vector, 1)))
				noError(call(got, mpi.SendAs(vector, 1), mpi.RecvAs(listed, 1)))
				if !slices.Equal(got, want) {
					t.Errorf("call %d with %d elements differs from that with one datatype", i, n)
				}
			}
			evens[0], evens[1] = evens[1], evens[0]
			x, reordered := series(me, 2*n), valueOf(mpi.TypeCreateIndexedBlock(1, evens, ints))
			expectError(mpi.Allreduce(c, x, x, mpi.Sum, mpi.SendAs(vector, 1), mpi.RecvAs(reordered, 1)), mpi.ErrBuffer)
		})
	}
}
