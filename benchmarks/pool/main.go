// Pool measures package pool: the rate of tasks that do nothing, and the efficiency on
// tasks of about 1 ms, and what a journal adds to their time. futures.py is its twin for mpi4py, and compare.sh runs both.
//
//	mpjrun -np 2 -instances all ./benchmarks/pool
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/pool"
)

func main() {
	tiny := flag.Int("tiny", 1_000_000, "tasks that do nothing")
	long := flag.Int("long", 250, "tasks of 1 ms for each rank")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, *tiny, *long) })
}

func run(world *mpi.Comm, tiny, long int) error {
	if tiny < 1 || long < 1 {
		return fmt.Errorf("-tiny is %d and -long is %d; both must be 1 or more", tiny, long)
	}
	perSecond, err := rate(world, tiny)
	if err != nil {
		return err
	}
	rounds, err := roundsInMillisecond(world)
	if err != nil {
		return err
	}
	share, err := efficiency(world, long, rounds)
	if err != nil {
		return err
	}
	cost, err := journalCost(world, long, rounds)
	if err == nil && world.Rank() == 0 {
		_, err = fmt.Fprintf(world.Stdout(), "rate %.0f\nefficiency %.3f\njournal %.3f\n", perSecond, share, cost)
	}
	return err
}

// timed returns the seconds until every rank has finished f.
func timed(world *mpi.Comm, f func() error) (float64, error) {
	if err := world.Barrier(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := f(); err != nil {
		return 0, err
	}
	err := world.Barrier()
	return time.Since(start).Seconds(), err
}

// timedMap returns the seconds that a Map takes, whose results must all be want.
func timedMap(world *mpi.Comm, count, task, want int, work func(int) int, opts ...pool.Option) (float64, error) {
	tasks := slices.Repeat([]int{task}, count)
	var results []int
	seconds, err := timed(world, func() (err error) {
		results, err = pool.Map(world, tasks, func(_ context.Context, n int) (int, error) { return work(n), nil }, opts...)
		return err
	})
	if err == nil && world.Rank() == 0 && !slices.Equal(results, slices.Repeat([]int{want}, count)) {
		err = fmt.Errorf("some results are not %d", want)
	}
	return seconds, err
}

func rate(world *mpi.Comm, count int) (float64, error) {
	seconds, err := timedMap(world, count, -1000, 1000, func(n int) int { return max(n, -n) })
	return float64(count) / seconds, err
}

// compute does fixed work, and watches no clock: time that the pool takes from it then shows.
//
//go:noinline
func compute(rounds int) int {
	x := 1
	for range rounds {
		x = (x*75 + 74) % 65537
	}
	return x
}

// journalCost returns the median, over pairs of calls, of the time with a new journal in os.TempDir divided by the time without.
func journalCost(world *mpi.Comm, each, rounds int) (float64, error) {
	folder, err := os.MkdirTemp("", "pool")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	ratios := make([]float64, 9)
	for pair := range ratios {
		opts := [2]pool.Option{1: pool.Journal(filepath.Join(folder, fmt.Sprint(pair)))}
		var seconds [2]float64
		for _, i := range []int{pair % 2, 1 - pair%2} {
			if seconds[i], err = timedMap(world, each*world.Size(), rounds, compute(rounds), compute, opts[i]); err != nil {
				return 0, err
			}
		}
		ratios[pair] = seconds[1] / seconds[0]
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2], nil
}

func roundsInMillisecond(world *mpi.Comm) (int, error) {
	const trial = 5_000_000
	start := time.Now()
	runtime.KeepAlive(compute(trial))
	return mpi.BcastValue(world, int(trial*time.Millisecond/time.Since(start)), 0)
}

// efficiency divides the time of each rank's share of the tasks in a plain loop by the pool's time for all of them.
func efficiency(world *mpi.Comm, each, rounds int) (float64, error) {
	loop, err := timed(world, func() error {
		for range each {
			runtime.KeepAlive(compute(rounds))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	pooled, err := timedMap(world, each*world.Size(), rounds, compute(rounds), compute)
	return loop / pooled, err
}
