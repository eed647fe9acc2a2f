//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// A rank that went into the library while another left with ErrRevoked would never return.
func TestRevocationLeavesNoRankInTheLibrary(t *testing.T) {
	run(t, 4, func(world *mpi.Comm) error {
		data, random := make([]int64, large), rand.New(rand.NewPCG(1, 2))
		for round := range 12 {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			if err := revokeAmidCollectives(c, data, time.Duration(random.IntN(2000))*time.Microsecond); !errors.Is(err, mpi.ErrRevoked) {
				return fmt.Errorf("round %d ended with %w", round, err)
			}
			if err := c.Free(); err != nil {
				return err
			}
		}
		return nil
	})
}

// revokeAmidCollectives runs large collectives until a small one, which rank 1 holds up, is cancelled.
func revokeAmidCollectives(c *mpi.Comm, data []int64, after time.Duration) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	release := make(chan struct{})
	stuck := mpi.Iallreduce(c.WithContext(ctx), []int{0}, []int{0}, mpi.NewOp(func(_, _ []int) {
		if c.Rank() == 1 {
			<-release
		}
	}, true))
	if c.Rank() == 3 {
		time.AfterFunc(after, cancel)
	}
	for err == nil {
		if err = mpi.Allreduce(c, data, data, mpi.Sum); err == nil {
			err = wait(mpi.Iallreduce(c, data, data, mpi.Sum))
		}
	}
	close(release)
	_, _ = stuck.Wait() // it may or may not have finished here
	return err
}

// What a failed call left unreceived would spend the budget for good, and no send would be buffered again.
func TestFailedCollectivesLeaveTheBudgetFree(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 2, Device: "nativedev", Budget: 8 << 10}, func(world *mpi.Comm) error {
		data := make([]int64, large)
		for range 32 {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			if c.Rank() == 0 {
				err = mpi.Allreduce(c, data, data, mpi.Sum)
			} else {
				err = c.Barrier()
			}
			if !errors.Is(err, mpi.ErrMismatch) && !errors.Is(err, mpi.ErrRevoked) {
				return fmt.Errorf("got %q, want a mismatch", fmt.Sprint(err))
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if err := mpi.Send(world.WithContext(ctx), data[:1], 1-world.Rank(), 0); err != nil || world.Barrier() != nil {
			return fmt.Errorf("a small send was not buffered: %w", err)
		}
		_, err := mpi.Recv(world, data, 1-world.Rank(), 0)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
