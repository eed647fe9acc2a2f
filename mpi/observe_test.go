package mpi_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpi"
)

func TestUnobservedCallsKeepTheirValuesOnTheStack(t *testing.T) {
	if race.Enabled {
		t.Skip("pools drop their items under the race detector")
	}
	err := mpi.Run(t.Context(), mpi.Config{NP: 1}, func(c *mpi.Comm) (err error) {
		a, b := []int{1}, []int{0}
		note := func(_ mpi.Status, e error) { err = errors.Join(err, e) }
		calls := func() {
			err = errors.Join(err, mpi.Send(c, a, 0, 0))
			note(c.Probe(0, 0))
			note(mpi.Recv(c, b, 0, 0))
			note(mpi.Sendrecv(c, a, 0, 0, b, 0, 0))
			err = errors.Join(err, c.Barrier(), mpi.Allreduce(c, a, b, mpi.Sum))
			send, receive := mpi.Isend(c, a, 0, 0), mpi.Irecv(c, b, 0, 0)
			err = errors.Join(err, mpi.WaitAll(send, receive))
		}
		allocs := testing.AllocsPerRun(100, calls)
		for try := 0; try < 20 && allocs > 0; try++ { // the count includes what other goroutines allocate
			allocs = testing.AllocsPerRun(100, calls)
		}
		if err == nil && allocs > 0 {
			err = fmt.Errorf("%v allocations a round", allocs)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
