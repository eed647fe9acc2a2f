package mpi_test

import (
	"errors"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestRingAndCollectives(t *testing.T) {
	for _, np := range []int{1, 2, 5} {
		onEveryDevice(t, np, func(c *mpi.Comm) error {
			me, n := c.Rank(), c.Size()
			var errs []error
			for _, count := range []int{0, 1, 300, 40000} {
				got, all := make([]int, count), make([]int, n*count)
				_, err := mpi.Sendrecv(c, series(me, count), (me+1)%n, 0, got, mpi.AnySource, 0)
				errs = append(errs, wantSlice("Sendrecv", err, got, series((me+n-1)%n, count)), c.Barrier())
				errs = append(errs, wantSlice("Allreduce", mpi.Allreduce(c, series(me, count), got, mpi.Max), got, series(n-1, count)))
				errs = append(errs, wantSlice("Allgather", mpi.Allgather(c, series(me*count, count), all), all, series(0, n*count)))
				errs = append(errs, wantSlice("Scatter", mpi.Scatter(c, all, got, n-1), got, series(me*count, count)))
				errs = append(errs, wantSlice("Bcast", mpi.Bcast(c, got, n-1), got, series((n-1)*count, count)))
				errs = append(errs, mpi.Alltoall(c, all, all), wantSlice("Alltoall", nil, all[:count], series(me*count, count)))
			}
			half, err := c.Split(me%2, -me)
			if err != nil {
				return err
			}
			first, err := mpi.AllreduceOne(half, mpi.Loc[int]{Value: half.Rank(), Index: me}, mpi.MaxLoc)
			errs = append(errs, wantSlice("Split", err, []int{first.Index}, []int{me % 2}), half.Free())
			return errors.Join(append(errs, wantError("a freed communicator", half.Barrier(), mpi.ErrComm))...)
		})
	}
}
