package pool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

func surviving(t *testing.T, cfg mpi.Config, body func(*mpi.Comm) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cfg.Survive = true
	if err := mpi.Run(ctx, cfg, body); err != nil {
		t.Fatal(err)
	}
}

func TestNoTaskIsLostOrDoubledWhenWorkersDie(t *testing.T) {
	const np, tasks = 6, 3000
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		diesAt := map[int]int{}
		for range 2 {
			diesAt[1+random.IntN(np-1)] = 1 + random.IntN(40)
		}
		delivered := make([]int, tasks)
		var result error
		surviving(t, mpi.Config{NP: np, Instances: 1 + int(seed%3)}, func(c *mpi.Comm) error {
			ran := 0
			err := pool.Each(c, slices.Values(numbers(tasks)), func(_ context.Context, n int) (int, error) {
				if ran++; ran == diesAt[c.Rank()] {
					runtime.Goexit()
				}
				runtime.Gosched()
				return 2 * n, nil
			}, func(index, out int, err error) error {
				delivered[index] += 1 + out - 2*index
				return err
			})
			if c.Rank() == 0 {
				result = err
			}
			return err
		})
		if result != nil || slices.Min(delivered) != 1 || slices.Max(delivered) != 1 {
			t.Fatalf("seed %d: tasks were delivered %d to %d times: %v", seed, slices.Min(delivered), slices.Max(delivered), result)
		}
	}
}

// All ranks share a process, so rank 0 works too. But it gets no suspect.
func TestTaskThatKillsItsWorkersIsGivenUp(t *testing.T) {
	const poison = 9
	var deaths atomic.Int32
	failures := map[int]error{}
	surviving(t, mpi.Config{NP: 7}, func(c *mpi.Comm) error {
		return pool.Each(c, slices.Values(numbers(100)), func(_ context.Context, n int) (int, error) {
			// The first task of each worker is one of the first 7. Rank 0's lasts until another rank has had the poison.
			for c.Rank() == 0 && deaths.Load() == 0 {
				time.Sleep(time.Millisecond)
			}
			if n == poison {
				deaths.Add(1)
				runtime.Goexit()
			}
			return n, nil
		}, func(index, _ int, err error) error {
			if err != nil {
				failures[index] = err
			}
			return nil
		})
	})
	if err := wantError(failures[poison], pool.ErrGivenUp, "task 9"); err != nil || len(failures) != 1 || deaths.Load() != 3 {
		t.Errorf("after %d deaths: %v; %v", deaths.Load(), err, failures)
	}
}

// Ranks 0 and 1 share a process. The other two die, each at its tenth task.
func TestRankZerosProcessWorksOnlyWhenItIsTheLast(t *testing.T) {
	var deaths, atHome atomic.Int32
	surviving(t, mpi.Config{NP: 4, Instances: 2}, mpi.ErrorsAreFatal(func(c *mpi.Comm) {
		ran := 0
		_, _ = pool.Map(c, numbers(200), func(_ context.Context, n int) (int, error) {
			if ran++; c.Rank() >= 2 && ran == 10 {
				deaths.Add(1)
				runtime.Goexit()
			}
			if c.Rank() < 2 && atHome.Add(1) == 1 && deaths.Load() < 2 {
				t.Errorf("rank %d ran a task after %d deaths", c.Rank(), deaths.Load())
			}
			return n, nil
		})
	}))
	if atHome.Load() < 182 {
		t.Errorf("rank 0's process ran %d tasks, and the others at most 18 of 200", atHome.Load())
	}
}

// The task kills a process of two ranks with four workers each, whose other tasks are then suspects as well.
func TestOnlyTheTaskThatCrashesIsGivenUp(t *testing.T) {
	t.Parallel()
	const poison = 30
	output := mpitest.RunProcesses(t, mpi.Config{NP: 10, Instances: 5, Survive: true}, func(c *mpi.Comm) error {
		var failed []int
		err := pool.Each(c, slices.Values(numbers(200)), func(_ context.Context, n int) (int, error) {
			if time.Sleep(2 * time.Millisecond); n == poison {
				mpitest.Kill()
			}
			time.Sleep(2 * time.Millisecond)
			return n, nil
		}, func(index, _ int, err error) error {
			if errors.Is(err, pool.ErrGivenUp) {
				failed, err = append(failed, index), nil
			}
			return err
		}, pool.Workers(4))
		if c.Rank() == 0 {
			fmt.Println("given up:", failed)
		}
		return err
	})
	if !strings.Contains(output, "given up: [30]") || strings.Count(output, "died:") != 3 {
		t.Error(output)
	}
}

// One of rank 1's tasks ends the rank, and so the context of the other, whose error must not count.
func TestADyingRanksOtherTasksAreRunAgain(t *testing.T) {
	var started atomic.Int32
	surviving(t, mpi.Config{NP: 2, Instances: 2}, func(c *mpi.Comm) error {
		err := failsOnly(c, numbers(9), func(ctx context.Context, n int) (int, error) {
			if c.Rank() == 0 {
				return n, nil
			}
			if started.Add(1) == 2 {
				runtime.Goexit()
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}, nil, pool.Workers(2))
		if err != nil {
			t.Error(err)
		}
		return err
	})
}

func TestRankZeroDies(t *testing.T) {
	var told atomic.Int32
	surviving(t, mpi.Config{NP: 3}, func(c *mpi.Comm) error {
		for range 2 { // the second time, it is dead from the start
			err := pool.Each(c, slices.Values(numbers(100)), double, func(int, int, error) error {
				runtime.Goexit()
				return nil
			})
			if errors.Is(err, mpi.ErrProcFailed) {
				told.Add(1)
			}
		}
		return nil
	})
	if told.Load() != 4 {
		t.Errorf("%d of 4 calls returned ErrProcFailed", told.Load())
	}
}
