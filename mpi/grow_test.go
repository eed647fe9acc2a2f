package mpi_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestGrowAndSpawnWhereNobodyCanCome(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 3}, func(c *mpi.Comm) error {
		if same, err := c.Grow(3); err != nil || same != c || c.IsNewcomer() || c.Parent() != nil {
			return errors.Join(errors.New("a job that has not grown seems to have"), err)
		}
		for i, mistake := range []struct {
			call func() (*mpi.Comm, error)
			want error
		}{
			{func() (*mpi.Comm, error) { return c.Grow(4) }, mpi.ErrNoNewcomers},
			{func() (*mpi.Comm, error) { return c.Grow(c.Rank()) }, mpi.ErrMismatch},
			{func() (*mpi.Comm, error) { return c.Spawn(1, "child") }, mpi.ErrNoNewcomers},
			{func() (*mpi.Comm, error) { return c.Spawn(1, "child", fmt.Sprint(c.Rank())) }, mpi.ErrMismatch},
			{func() (*mpi.Comm, error) { return c.Spawn(0, "child") }, mpi.ErrArg},
			{func() (*mpi.Comm, error) { return c.Spawn(1, "") }, mpi.ErrArg},
			{func() (*mpi.Comm, error) { return c.Spawn(1<<30, "child") }, mpi.ErrLimit},
		} {
			if _, err := mistake.call(); !errors.Is(err, mistake.want) {
				return errors.Join(fmt.Errorf("call %d does not fail with: %w", i, mistake.want), err)
			}
		}
		return c.Barrier()
	})
	if err != nil {
		t.Fatal(err)
	}
}
