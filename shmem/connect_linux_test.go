package shmem_test

import (
	"os"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

// All the job's processes are this one, so a connection is two of its descriptors.
func TestPreconnect(t *testing.T) {
	const np = 12
	opened := func(setting string) (later int) {
		t.Setenv("MPJ_PRECONNECT", setting)
		mpitest.RunConfig(t, mpi.Config{NP: np, Device: "niodev"}, asPE(func(pe *shmem.PE) {
			a := must(shmem.Alloc[int](pe, 1))
			if pe.Rank() == 0 {
				later = -len(must(os.ReadDir("/proc/self/fd")))
			}
			check(pe.Barrier())
			for target := range np {
				must(shmem.Fetch(a, target, 0))
			}
			if check(pe.Barrier()); pe.Rank() == 0 {
				later += len(must(os.ReadDir("/proc/self/fd")))
			}
		}))
		return later
	}
	// A few come and go meanwhile, where two processes dialled each other at once.
	if lazy, eager := opened("0"), opened("1"); lazy < np || eager >= np {
		t.Errorf("the first operations opened %d descriptors, and %d with MPJ_PRECONNECT", lazy, eager)
	}
}
