package pool_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

var chaosRuns = flag.Int("chaos", 4, "how many jobs TestChaos runs")

// TestChaos kills one to three workers' processes: before the call, inside a task, or a moment after one, which may be in mid-message.
func TestChaos(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*chaosRuns) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			cfg := []mpi.Config{{}, {Device: "niodev"}, {Device: "gmdev"}, {EagerLimit: -1}}[seed%4]
			cfg.NP, cfg.Survive = 5, true
			job := chaos{workers: 1 + random.IntN(3), padding: []int{0, 140_000}[random.IntN(2)], deaths: map[int]death{}}
			for _, rank := range random.Perm(cfg.NP - 1)[:1+random.IntN(3)] {
				job.deaths[rank+1] = death{random.Int32N(25), time.Duration(random.IntN(3)*random.IntN(500)) * time.Microsecond}
			}
			output := mpitest.RunProcesses(t, cfg, job.body)
			if !strings.Contains(output, "delivered once") || strings.Count(output, "died:") != len(job.deaths) {
				t.Errorf("%+v:\n%s", job, output)
			}
		})
	}
}

// A death comes after a delay from the start of a rank's task with that number. Task 0 is the call itself.
type death struct {
	task  int32
	delay time.Duration
}

type chaos struct {
	workers int
	padding int           // the bytes of each result: enough of them wait for their receive
	deaths  map[int]death // by rank
}

type padded struct {
	Double  int
	Padding []byte
}

func (c chaos) body(world *mpi.Comm) error {
	var started atomic.Int32
	reach := func(task int32) {
		if d, dies := c.deaths[world.Rank()]; dies && d.task == task {
			if time.AfterFunc(d.delay, mpitest.Kill); d.delay == 0 {
				mpitest.Kill()
			}
		}
	}
	var delivered []int
	// The stream goes on until every death has happened, so none can miss the call.
	tasks := func(yield func(int) bool) {
		for after := 0; after < 50; {
			if world.Failed().Size() == len(c.deaths) {
				after++
			}
			if delivered = append(delivered, 0); !yield(len(delivered) - 1) {
				return
			}
		}
	}
	reach(0)
	err := pool.Each(world, tasks, func(_ context.Context, n int) (padded, error) {
		reach(started.Add(1))
		time.Sleep(100 * time.Microsecond) // or the others would do thousands before a death is known
		return padded{2 * n, make([]byte, c.padding)}, nil
	}, func(index int, out padded, err error) error {
		delivered[index]++
		switch {
		case errors.Is(err, pool.ErrGivenUp) && len(c.deaths) == 3: // all three may die with the same task
			return nil
		case err == nil && (out.Double != 2*index || len(out.Padding) != c.padding):
			return fmt.Errorf("task %d gave %d, and %d bytes", index, out.Double, len(out.Padding))
		}
		return err
	}, pool.Workers(c.workers))
	if err != nil || world.Rank() != 0 {
		return err
	}
	if slices.Min(delivered) != 1 || slices.Max(delivered) != 1 {
		return fmt.Errorf("tasks were delivered %d to %d times", slices.Min(delivered), slices.Max(delivered))
	}
	fmt.Println(len(delivered), "tasks were each delivered once")
	return nil
}
