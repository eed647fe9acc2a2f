package shmem_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

func TestFloat16IsNotAddedOrOrderedAsAnInteger(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 1}, func(c *mpi.Comm) error {
		pe, err := shmem.New(c)
		if err != nil {
			return err
		}
		a, err := shmem.Alloc[mpi.Float16](pe, 1)
		if err != nil {
			return err
		}
		one := mpi.NewFloat16(1)
		_, fetched := shmem.FetchInc(a, 0, 0)
		_, ordered := shmem.Test(a, 0, shmem.GT, one)
		for i, err := range []error{shmem.Add(a, 0, 0, one), shmem.Inc(a, 0, 0), fetched, ordered} {
			if !errors.Is(err, shmem.ErrArg) {
				return errors.Join(fmt.Errorf("call %d is not refused", i), err)
			}
		}
		return errors.Join(shmem.Set(a, 0, 0, one), pe.Close())
	})
	if err != nil {
		t.Fatal(err)
	}
}
