package pool_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

func TestTheIteratorMayReuseItsBuffer(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "%07d\n", i)
	}
	onEveryConfig(t, func(c *mpi.Comm) error {
		return pool.Each(c, func(yield func([]byte) bool) {
			for s := bufio.NewScanner(strings.NewReader(text.String())); s.Scan() && yield(s.Bytes()); {
				continue
			}
		}, func(_ context.Context, line []byte) (int, error) {
			return strconv.Atoi(string(line))
		}, func(index, got int, err error) error {
			if err == nil && got != index {
				return fmt.Errorf("line %d reads %d", index, got)
			}
			return err
		})
	})
}

func TestATaskMayReuseItsResult(t *testing.T) {
	onEveryConfig(t, func(c *mpi.Comm) error {
		scratch := make([]int, 1)
		results, err := pool.Map(c, numbers(5000), func(_ context.Context, n int) ([]int, error) {
			scratch[0] = n
			return scratch, nil
		})
		if c.Rank() == 0 && !slices.Equal(slices.Concat(results...), numbers(5000)) {
			return errors.Join(err, errors.New("some tasks have the results of others"))
		}
		return err
	})
}

func TestNumbersArriveExactly(t *testing.T) {
	ints := []int{math.MinInt, -1, 0, math.MaxInt}
	floats := []float64{math.Copysign(0, -1), math.NaN(), math.Inf(1), 0.1}
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		got, err := pool.Map(c, ints, func(_ context.Context, n int) (float64, error) { return floats[slices.Index(ints, n)], nil })
		if c.Rank() == 0 && fmt.Sprint(got) != fmt.Sprint(floats) {
			return errors.Join(err, fmt.Errorf("got %v", got))
		}
		return err
	})
}

// undecodable is refused where it arrives.
type undecodable struct{ N int }

func (undecodable) GobEncode() ([]byte, error) { return []byte{1}, nil }
func (*undecodable) GobDecode([]byte) error    { return errors.New("out of cheese") }

func TestAValueThatCannotTravelFailsOnlyItsTask(t *testing.T) {
	type parcel struct {
		N     int
		Any   any
		Other undecodable
	}
	spoiled := func(n, unencodableAt, undecodableAt int) parcel {
		return map[int]parcel{unencodableAt: {Any: func() {}}, undecodableAt: {Other: undecodable{1}}}[n]
	}
	tasks := make([]parcel, 3000)
	for n := range tasks {
		tasks[n] = spoiled(n, 1000, 1001)
		tasks[n].N = n
	}
	onEveryConfig(t, func(c *mpi.Comm) error {
		return failsOnly(c, tasks, func(_ context.Context, in parcel) (parcel, error) { return spoiled(in.N, 2000, 2001), nil },
			map[int]string{1000: "func()", 1001: "its input", 2000: "its result", 2001: "out of cheese"})
	})
}

// failsOnly checks that every task is delivered once, and that those in want alone fail, with that text.
func failsOnly[In, Out any](c *mpi.Comm, tasks []In, work func(context.Context, In) (Out, error), want map[int]string, opts ...pool.Option) error {
	var delivered []int
	err := pool.Each(c, slices.Values(tasks), work, func(index int, _ Out, err error) error {
		delivered = append(delivered, index)
		text, fails := want[index]
		got := fmt.Sprint(err)
		if named := strings.HasPrefix(got, fmt.Sprint("task ", index, ":")); named != fails || !fails && err != nil || !strings.Contains(got, text) {
			return fmt.Errorf("task %d gave %q, want %q", index, got, text)
		}
		return nil
	}, opts...)
	if slices.Sort(delivered); err == nil && c.Rank() == 0 && !slices.Equal(delivered, numbers(len(tasks))) {
		return fmt.Errorf("%d tasks were not each delivered once, in %d deliveries", len(tasks), len(delivered))
	}
	return err
}
