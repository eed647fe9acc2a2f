package shmem_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

// allocatedBy returns the bytes of Go's heap that a job allocates in the step that prepare returns.
func allocatedBy(t *testing.T, cfg mpi.Config, prepare func(*mpi.Comm) (step func())) int {
	t.Helper()
	if race.Enabled {
		t.Skip("the race detector is too slow for this many ranks")
	}
	var before, after runtime.MemStats
	mpitest.RunConfig(t, cfg, func(world *mpi.Comm) error {
		read := func(stats *runtime.MemStats) {
			if check(world.Barrier()); world.Rank() == 0 {
				runtime.ReadMemStats(stats)
			}
			check(world.Barrier())
		}
		step := prepare(world)
		read(&before)
		step()
		read(&after)
		return nil
	})
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestWindowsAndHeapsGrowLinearly(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "4k")
	few := 100
	if testenv.IsLong() {
		few = 1000
	}
	for name, open := range map[string]func(*mpi.Comm){
		"WinCreate": func(world *mpi.Comm) {
			win := must(mpi.WinCreate(world, make([]int, 1)))
			check(errors.Join(win.Fence(), win.Free()))
		},
		"New": func(world *mpi.Comm) { check(must(shmem.New(world)).Close()) },
	} {
		for _, instances := range []int{1, 2} {
			var bytes [2]int
			for i, np := range []int{few, 10 * few} {
				bytes[i] = allocatedBy(t, mpi.Config{NP: np, Instances: instances}, func(world *mpi.Comm) func() {
					return func() { open(world) }
				})
			}
			t.Logf("%s in %d processes: %d bytes on %d ranks, and %d on ten times as many", name, instances, bytes[0], few, bytes[1])
			if bytes[1] > 12*bytes[0] {
				t.Error("that is over 12 times as much")
			}
		}
	}
}

func TestPutsToEveryPEStayWithinTheBudget(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "8k")
	np, budget := 256, 4<<20
	if testenv.IsLong() {
		np, budget = 1024, 64<<20
	}
	bytes := allocatedBy(t, mpi.Config{NP: np, Instances: 2, NoSharedMemory: true, Budget: budget}, func(world *mpi.Comm) func() {
		pe := must(shmem.New(world))
		a := must(shmem.Alloc[int64](pe, np))
		return func() {
			for target := range np {
				check(a.PutOne(target, pe.Rank(), int64(pe.Rank())))
			}
			check(pe.Barrier())
			for i, v := range a.Local() {
				equal(v, int64(i))
			}
		}
	})
	t.Logf("the two processes allocated %d bytes", bytes)
	if bytes > 2*budget {
		t.Errorf("each has a budget of %d", budget)
	}
}
