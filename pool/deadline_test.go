package pool_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

func TestWaits(t *testing.T) {
	t.Setenv("MPJ_DEADLOCK", "900ms") // shorter than a task's grace
	testenv.Together(t, map[string]func(*testing.T){
		"ATaskThatIgnoresItsDeadlineFails": aTaskThatIgnoresItsDeadlineFails,
		"ARankWaitsForItsAbandonedTask":    aRankWaitsForItsAbandonedTask,
		"WaitingForADeadlineIsNoDeadlock":  waitingForADeadlineIsNoDeadlock,
		"SickRanksFailNoTask":              sickRanksFailNoTask,
	})
}

func aTaskThatIgnoresItsDeadlineFails(t *testing.T) {
	tests := map[string]func(*testing.T){}
	for _, cfg := range configs {
		tests[fmt.Sprint(cfg.NP, cfg.Device, cfg.Check, cfg.Instances)] = func(t *testing.T) {
			mpitest.RunConfig(t, cfg, func(c *mpi.Comm) error {
				return failsOnly(c, numbers(1000), func(_ context.Context, n int) (int, error) {
					if n == 500 {
						<-t.Context().Done()
					}
					return n, nil
				}, map[int]string{500: "deadline exceeded: the task still runs"}, pool.Deadline(time.Millisecond))
			})
		}
	}
	testenv.Together(t, tests)
}

func TestATaskThatNoticesItsDeadlineKeepsItsResult(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		return failsOnly(c, numbers(4), func(ctx context.Context, n int) (int, error) {
			<-ctx.Done()
			time.Sleep(5 * time.Millisecond)
			return n, nil
		}, nil, pool.Deadline(time.Millisecond))
	})
}

// Task 0 is abandoned, and returns 100 results later. The stream then goes on until its rank works again.
func aRankWaitsForItsAbandonedTask(t *testing.T) {
	release := make(chan struct{})
	var back atomic.Bool
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		var running atomic.Int32
		var overran atomic.Bool
		var delivered []int
		return pool.Each(c, func(yield func(int) bool) {
			for n := 0; !back.Load() && yield(n); n++ {
				time.Sleep(time.Millisecond)
			}
		}, func(_ context.Context, n int) (int, error) {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				t.Errorf("task %d runs beside the abandoned one", n)
			}
			if overran.Load() {
				back.Store(true)
			}
			if n == 0 {
				overran.Store(true)
				<-release
			}
			return n, nil
		}, func(index, out int, err error) error {
			if delivered = append(delivered, index); len(delivered) > 100 && delivered[len(delivered)-101] == 0 {
				close(release)
			}
			if index == 0 && !slices.Contains(delivered[:len(delivered)-1], 0) {
				return wantError(err, context.DeadlineExceeded, "abandoned")
			}
			if err == nil && (out != index || index == 0) {
				return fmt.Errorf("task %d gave %d", index, out)
			}
			return err
		}, pool.Deadline(time.Millisecond))
	})
}

func waitingForADeadlineIsNoDeadlock(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		return failsOnly(c, numbers(1), func(context.Context, int) (int, error) {
			<-t.Context().Done()
			return 0, nil
		}, map[int]string{0: "abandoned"}, pool.Deadline(time.Second))
	})
}
