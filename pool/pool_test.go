package pool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

var configs = []mpi.Config{{NP: 1}, {NP: 4}, {NP: 3, Check: true}, {NP: 4, Instances: 2}, {NP: 3, Device: "niodev"}}

func onEveryConfig(t *testing.T, body func(*mpi.Comm) error) {
	t.Helper()
	for _, cfg := range configs {
		mpitest.RunConfig(t, cfg, body)
	}
}

func numbers(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func wantError(err, want error, text string) error {
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got error %q, want %q with %q", fmt.Sprint(err), want.Error(), text)
	}
	return nil
}

func ExampleMap() {
	_ = mpi.Run(context.Background(), mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		lengths, err := pool.Map(world, []string{"a", "bcd", "ef"}, func(_ context.Context, s string) (int, error) { return len(s), nil })
		if world.Rank() == 0 {
			fmt.Println(lengths, err)
		}
		return err
	})
	// Output: [1 3 2] <nil>
}

func TestMapKeepsTheOrder(t *testing.T) {
	onEveryConfig(t, func(c *mpi.Comm) error {
		for _, n := range []int{0, 1, 20000} {
			var line strings.Builder
			got, err := pool.Map(c, numbers(n), double, pool.Workers(1+c.Rank()), pool.Progress(&line))
			if err != nil || c.Rank() != 0 && got != nil {
				return errors.Join(err, fmt.Errorf("rank %d got %d results", c.Rank(), len(got)))
			}
			for i := 0; c.Rank() == 0 && i < n; i++ {
				if got[i] != 2*i {
					return fmt.Errorf("result %d is %d", i, got[i])
				}
			}
			if want := fmt.Sprintf("\r%d of %d tasks done\n", n, n); c.Rank() == 0 && !strings.HasSuffix(line.String(), want) {
				return fmt.Errorf("the progress line is %q", line.String())
			}
		}
		return nil
	})
}

// Each task waits for all the others, so every worker of every rank, rank 0 included, must have one.
func TestEveryWorkerGetsATask(t *testing.T) {
	const np, workers = 3, 2
	var started atomic.Int32
	mpitest.Run(t, np, func(c *mpi.Comm) error {
		_, err := pool.Map(c, numbers(np*workers), func(ctx context.Context, _ int) (int, error) {
			for started.Add(1); started.Load() < np*workers && ctx.Err() == nil; {
				time.Sleep(time.Millisecond)
			}
			return 0, ctx.Err()
		}, pool.Workers(workers), pool.Deadline(time.Minute))
		return err
	})
}

func TestEachReadsOnlyALittleAhead(t *testing.T) {
	enough := errors.New("enough")
	onEveryConfig(t, func(c *mpi.Comm) error {
		read, delivered := 0, 0
		endless := func(yield func(int) bool) {
			for ; yield(read); read++ {
				continue
			}
		}
		err := pool.Each(c, endless, double, func(index, out int, err error) error {
			if delivered++; err != nil || out != 2*index || read > delivered+4096*(c.Size()+1) {
				return errors.Join(err, fmt.Errorf("task %d gave %d, with %d read and %d delivered", index, out, read, delivered))
			}
			return map[bool]error{true: enough}[delivered == 50000]
		})
		return wantError(err, enough, "pool: Each")
	})
}

func TestAFailureStopsTheRest(t *testing.T) {
	broken := errors.New("broken")
	onEveryConfig(t, func(c *mpi.Comm) error {
		_, err := pool.Map(c, numbers(100), func(ctx context.Context, n int) (int, error) {
			if n == 0 {
				return 0, fmt.Errorf("it is %w", broken)
			}
			<-ctx.Done()
			return 0, ctx.Err()
		})
		_, panicked := pool.Map(c, numbers(1), func(context.Context, int) (int, error) { panic("out of cheese") })
		if panicked == nil || !strings.Contains(panicked.Error(), "out of cheese") {
			return fmt.Errorf("a panic gave %w", panicked)
		}
		return wantError(err, broken, "task 0: it is broken")
	})
}

func TestAnyRanksContextStopsTheRest(t *testing.T) {
	for _, canceller := range []int{0, 2} {
		mpitest.Run(t, 3, func(c *mpi.Comm) error {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			_, err := pool.Map(c.WithContext(ctx), numbers(100), func(ctx context.Context, _ int) (int, error) {
				if c.Rank() == canceller {
					cancel()
				}
				<-ctx.Done()
				return 0, nil
			})
			return wantError(err, context.Canceled, "")
		})
	}
}

func TestRetriesAndDeadline(t *testing.T) {
	var tries [4]atomic.Int32
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		var got []error
		err := pool.Each(c, slices.Values([]int{2, 3}), func(ctx context.Context, failures int) (int, error) {
			if int(tries[failures].Add(1)) <= failures {
				<-ctx.Done()
				return 0, ctx.Err()
			}
			return 0, nil
		}, func(index, _ int, err error) error {
			if index == 1 {
				err = wantError(err, context.DeadlineExceeded, "task 1")
			}
			got = append(got, err)
			return nil
		}, pool.Retries(2), pool.Deadline(time.Millisecond))
		if c.Rank() == 0 && len(got) != 2 {
			return fmt.Errorf("%d results", len(got))
		}
		return errors.Join(append(got, err)...)
	})
}

func TestWrongArgumentsFailEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		_, option := pool.Map(c, numbers(1), double, pool.Workers(0))
		_, task := pool.Map(c, []any{func() {}}, func(context.Context, any) (int, error) { return 0, nil })
		_, result := pool.Map(c, numbers(5), func(context.Context, int) (any, error) { return func() {}, nil })
		_, never := pool.Map(c, nil, func(context.Context, chan int) (int, error) { return 0, nil })
		_, noComm := pool.Map(nil, numbers(1), double)
		return errors.Join(wantError(option, mpi.ErrArg, "0 workers"), wantError(task, mpi.ErrType, "task 0"),
			wantError(result, mpi.ErrType, "its result"), wantError(never, mpi.ErrType, "the tasks"), wantError(noComm, mpi.ErrComm, "nil"))
	})
}

// The other rank has no task, so none of its workers reports.
func TestAnIdleRanksContextStopsTheRest(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		own, cancelOwn := context.WithCancel(context.Background())
		defer cancelOwn()
		stop := context.AfterFunc(ctx, cancelOwn)
		_, err := pool.Map(c.WithContext(own), numbers(1), func(ctx context.Context, _ int) (int, error) {
			stop()
			cancel()
			<-ctx.Done()
			return 0, nil
		})
		return wantError(err, context.Canceled, "")
	})
}

func TestRankZeroGetsItsOwnCause(t *testing.T) {
	cause := &codeError{7}
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancelCause(context.Background())
		defer cancel(nil)
		if c.Rank() == 0 {
			cancel(cause)
		}
		_, err := pool.Map(c.WithContext(ctx), numbers(9), double)
		if _, ok := errors.AsType[*codeError](err); !ok && c.Rank() == 0 {
			return fmt.Errorf("the cause is lost in %q", fmt.Sprint(err))
		}
		return wantError(err, cause, "code 7")
	})
}

func TestErrorsAreFatal(t *testing.T) {
	broken := errors.New("broken")
	fail := func(context.Context, int) (int, error) { return 0, broken }
	for name, call := range map[string]func(*mpi.Comm){
		"pool: Map":  func(c *mpi.Comm) { _, _ = pool.Map(c, numbers(3), fail) },
		"pool: Each": func(c *mpi.Comm) { _ = pool.Each(c, slices.Values(numbers(3)), fail, nil) },
	} {
		err := mpi.Run(context.Background(), mpi.Config{NP: 2}, mpi.ErrorsAreFatal(func(c *mpi.Comm) {
			call(c)
			t.Errorf("%s returned", name)
		}))
		if err := errors.Join(wantError(err, broken, name), wantError(err, broken, "pool_test.go:")); err != nil {
			t.Error(err)
		}
	}
}
