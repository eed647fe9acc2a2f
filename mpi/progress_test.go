package mpi_test

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// One rank fills the scheduler, so the collective runs only if Test makes way for it.
func TestPollingRunsTheCollective(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	noError(runJob(mpi.Config{NP: 1}, checked(func(c *mpi.Comm) {
		const rounds = 20
		tests := 0
		for range rounds {
			r := c.Ibarrier()
			for done := false; !done; tests++ {
				_, done, _ = r.Test()
			}
			noError(errorOf(r.Wait()))
		}
		if tests > 10*rounds {
			t.Errorf("%d barriers took %d calls of Test", rounds, tests)
		}
	})))
}

// MPI lets an operation call Abort, which ends the goroutine in mid-collective.
func TestAbortInsideAnOperation(t *testing.T) {
	jobs := []mpi.Config{{NP: 2}, {NP: 5, Instances: 2}, {NP: 3, Device: "niodev"}}
	calls := []func(*mpi.Comm, []int, mpi.Op[int]) error{
		func(c *mpi.Comm, x []int, op mpi.Op[int]) error { return mpi.Allreduce(c, x, x, op) },
		func(c *mpi.Comm, x []int, op mpi.Op[int]) error { return mpi.Reduce(c, x, x, op, 1) },
		func(c *mpi.Comm, x []int, op mpi.Op[int]) error { return errorOf(mpi.Iallreduce(c, x, x, op).Wait()) },
	}
	for _, cfg := range jobs {
		for _, size := range sizes[1:] {
			for i, call := range calls {
				err := runJob(cfg, func(c *mpi.Comm) error {
					x := make([]int, size)
					defer clear(x) // a race if a peer still uses it
					return call(c, x, mpi.NewOp(func(_, _ []int) { c.Abort(7) }, true))
				})
				if err == nil || !strings.Contains(err.Error(), "Abort with code 7") {
					t.Errorf("%+v, call %d of %d: got %v", cfg, i, size, err)
				}
			}
		}
	}
}

// endingContext ends just after a call has checked it.
type endingContext struct {
	context.Context
	end func()
}

func (c endingContext) Err() error {
	defer c.end()
	return c.Context.Err()
}

// It is the race detector that fails this one.
func TestContextEndsWhileARequestStarts(t *testing.T) {
	noError(runJob(mpi.Config{NP: 1}, checked(func(c *mpi.Comm) {
		for range 50 {
			ctx, cancel := context.WithCancel(context.Background())
			bound := c.WithContext(endingContext{ctx, cancel})
			noError(mpi.Send(c, []int{1}, 0, 0))
			r := mpi.Irecv(bound, make([]int, 1), 0, 0)
			time.Sleep(10 * time.Microsecond)
			expect(valueOf(r.Wait()).Count, 1)
		}
	})))
}

// Rank 0 starts its calls and makes no further one until the others have finished theirs, which takes several of its steps.
func TestOutstandingCollectivesNeedNoGoroutineAndNoCall(t *testing.T) {
	const calls, np = 3000, 4
	for _, cfg := range append([]mpi.Config{{Device: "smpdev", NP: 2}}, devices...) {
		if cfg.NP == 0 {
			cfg.NP = np
		}
		var finished atomic.Int32
		allStarted := make(chan struct{})
		noError(runJob(cfg, checked(func(c *mpi.Comm) {
			data, requests := series(0, 2*calls), make([]*mpi.Request, calls)
			noError(c.Barrier())
			if c.Rank() != 0 {
				<-allStarted
			}
			before := runtime.NumGoroutine()
			for i := range requests {
				requests[i] = mpi.Iallreduce(c, data[2*i:2*i+1], data[2*i+1:2*i+2], mpi.Sum)
			}
			large := make([]int, 5000) // it takes two steps even on two ranks
			requests = append(requests, mpi.Iallreduce(c, large, large, mpi.Sum))
			if c.Rank() == 0 {
				added := runtime.NumGoroutine() - before
				close(allStarted)
				expect(added < 20, true) // a device may start some to connect
				for deadline := time.Now().Add(time.Minute); int(finished.Load()) < cfg.NP-1; time.Sleep(time.Millisecond) {
					expect(time.Now().Before(deadline), true)
				}
			}
			noError(mpi.WaitAll(requests...))
			finished.Add(1)
			for i := range calls {
				expect(data[2*i+1], 2*i*cfg.NP)
			}
		})))
	}
}
