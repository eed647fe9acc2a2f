package mpitest_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// A recorder is a test with a deadline of its own, which keeps its failure.
type recorder struct {
	testing.TB
	deadline time.Time
	failure  string
}

func (r *recorder) Deadline() (time.Time, bool) { return r.deadline, !r.deadline.IsZero() }
func (r *recorder) Fatal(args ...any)           { r.failure = fmt.Sprint(args...) }

func TestEveryRankRuns(t *testing.T) {
	var seen atomic.Int64
	mpitest.Run(t, 5, func(world *mpi.Comm) error {
		seen.Add(1 << (8 * world.Rank()))
		return world.Barrier()
	})
	if seen.Load() != 0x0101010101 {
		t.Errorf("the ranks ran %#x times", seen.Load())
	}
}

func waitsOutsideMPI(c chan struct{}) error { <-c; return nil }

func TestFailuresNameTheirRank(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for _, c := range []struct {
		name  string
		limit time.Duration
		rank2 func(*mpi.Comm) error
		want  []string
	}{
		{"error", 0, func(*mpi.Comm) error { return errors.New("wrong sum") }, []string{"rank 2", "wrong sum"}},
		{"panic", 0, func(*mpi.Comm) error { panic("off the end") }, []string{"rank 2", "off the end"}},
		{"abort", 0, func(c *mpi.Comm) error { c.Abort(7); return nil }, []string{"rank 2", "code 7"}},
		{"hang", 2 * time.Second, func(*mpi.Comm) error { return waitsOutsideMPI(release) }, []string{"hangs", "rank 2: goroutine", "waitsOutsideMPI", "Barrier"}},
	} {
		r := &recorder{TB: t}
		if c.limit != 0 {
			r.deadline = time.Now().Add(c.limit)
		}
		mpitest.Run(r, 3, func(world *mpi.Comm) error {
			if world.Rank() == 2 {
				return c.rank2(world)
			}
			return world.Barrier()
		})
		for _, want := range c.want {
			if !strings.Contains(r.failure, want) {
				t.Errorf("%s: the report lacks %q:\n%s", c.name, want, r.failure)
			}
		}
	}
}
