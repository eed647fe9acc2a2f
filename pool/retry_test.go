package pool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

var errFull = errors.New("no space left on device")

func TestARetryGetsAFreshCopy(t *testing.T) {
	for _, np := range []int{1, 3} {
		var tries atomic.Int32
		mpitest.Run(t, np, func(c *mpi.Comm) error {
			got, err := pool.Map(c, [][]int{{1}}, func(_ context.Context, in []int) (int, error) {
				if in[0] *= 10; tries.Add(1) <= 3 {
					return 0, errFull
				}
				return in[0], nil
			}, pool.Retries(3))
			if c.Rank() == 0 && !slices.Equal(got, []int{10}) {
				return errors.Join(err, fmt.Errorf("got %v", got))
			}
			return err
		})
	}
}

func TestARetryGoesToAnotherRank(t *testing.T) {
	const np, tasks, retries = 3, 40, 5
	var mu sync.Mutex
	var ranks [tasks][]int
	want := map[int]string{}
	for n := range tasks {
		want[n] = errFull.Error()
	}
	mpitest.Run(t, np, func(c *mpi.Comm) error {
		return failsOnly(c, numbers(tasks), func(_ context.Context, n int) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			ranks[n] = append(ranks[n], c.Rank())
			return 0, errFull
		}, want, pool.Retries(retries), pool.Workers(3))
	})
	for n, tries := range ranks {
		if len(tries) != 1+retries || len(slices.Compact(slices.Clone(tries))) != len(tries) ||
			!slices.Equal(slices.Sorted(slices.Values(tries[:np])), numbers(np)) {
			t.Errorf("task %d ran on ranks %v", n, tries)
		}
	}
}

func sickRanksFailNoTask(t *testing.T) {
	for _, job := range []struct{ np, sick, retries, tasks int }{{4, 1, 3, 600}, {2, 1, 1, 600}, {7, 5, 1, 600}, {7, 5, 1, 7}} {
		var wasted atomic.Int32
		mpitest.Run(t, job.np, func(c *mpi.Comm) error {
			return failsOnly(c, numbers(job.tasks), func(context.Context, int) (int, error) {
				if c.Rank() >= job.np-job.sick {
					wasted.Add(1)
					return 0, errFull
				}
				time.Sleep(100 * time.Microsecond)
				return 0, nil
			}, nil, pool.Retries(job.retries))
		})
		if wasted.Load() > int32(job.sick*60) {
			t.Errorf("%+v: the sick ranks got %d tasks", job, wasted.Load())
		}
	}
}

// Rank 1 fails at first, and so rests. Rank 0's task does not end before rank 1 has recovered.
func TestASickWorkerComesBack(t *testing.T) {
	recovered := make(chan struct{})
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		tries := 0
		return pool.Each(c, slices.Values(numbers(20)), func(context.Context, int) (int, error) {
			switch tries++; {
			case c.Rank() == 0:
				<-recovered
			case tries < 8:
				return 0, errFull
			case tries == 8:
				close(recovered)
			}
			return 0, nil
		}, func(int, int, error) error { return nil })
	})
}
