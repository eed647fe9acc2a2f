package mpi_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func TestJobsInsideAndOutsideSynctestBubbles(t *testing.T) {
	job := func(t *testing.T, pause time.Duration) {
		for _, np := range []int{2, 5} {
			err := mpi.Run(t.Context(), mpi.Config{NP: np}, checked(func(c *mpi.Comm) {
				ctx, cancel := context.WithTimeout(t.Context(), pause)
				defer cancel()
				expectError(errorOf(mpi.Recv(c.WithContext(ctx), blank(1), mpi.AnySource, 1)), context.DeadlineExceeded)
				win := valueOf(mpi.WinAllocate[int](c, 1))
				for _, n := range sizes {
					if c.Rank() == 0 {
						time.Sleep(pause)
					}
					sum := blank(n)
					noError(mpi.WaitAll(mpi.Iallreduce(c, series(0, n), sum, mpi.Max)))
					noError(mpi.Bcast(c, sum, 0))
					expectAll(sum, series(0, n)...)
				}
				noError(win.Free())
			}))
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	for range 2 {
		synctest.Test(t, func(t *testing.T) { job(t, time.Second) })
		job(t, 5*time.Millisecond)
	}
}
