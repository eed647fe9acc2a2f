//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// clinging returns communicators whose native twins wait for all ranks when they are freed.
func clinging(world *mpi.Comm, n int) (comms []*mpi.Comm, _ error) {
	for range n {
		c, err := world.Dup()
		if err != nil {
			return nil, err
		}
		handle, err := c.Native()
		if err == nil {
			err = meetWhenFreed(handle)
		}
		if err != nil {
			return nil, err
		}
		comms = append(comms, c)
	}
	return comms, nil
}

func TestEveryProcessFreesWhatIsLeftInTheSameOrder(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		_, err := clinging(world, 12)
		return err
	})
}

func TestGoroutinesFreeInAnyOrder(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		comms, err := clinging(world, 4)
		if err != nil {
			return err
		}
		if world.Rank() == 1 {
			slices.Reverse(comms)
		}
		errs := make([]error, len(comms))
		var group sync.WaitGroup
		for i, c := range comms {
			group.Go(func() { errs[i] = c.Free() })
		}
		group.Wait()
		return errors.Join(errors.Join(errs...), leases(0))
	})
}
