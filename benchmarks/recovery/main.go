// Recovery measures how long a job takes to get over a killed process. Its last
// rank kills its own process, and the others wait in a receive from any source.
//
//	mpjrun -survive -np 64 -instances all ./benchmarks/recovery
//
// It prints two times in seconds, each that of the slowest survivor: from the kill until
// the receive fails, and for Revoke, Shrink and the first Allreduce after them.
// The ranks must share a clock. c/recovery.c is the same for Open MPI's ULFM.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func main() { mpi.Main(run) }

func seconds() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func run(world *mpi.Comm) error {
	// All agree on the moment of the kill, late enough for every rank to be waiting.
	const pause = 0.3
	killAt, err := mpi.AllreduceOne(world, seconds()+pause, mpi.Max)
	if err != nil {
		return err
	}
	if world.Rank() == world.Size()-1 {
		time.Sleep(time.Duration((killAt - seconds()) * float64(time.Second)))
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return err
		}
		return self.Kill()
	}
	// A quicker rank's revocation may come before the news of the death.
	if _, err = mpi.Recv(world, []int{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
		return errors.Join(errors.New("the receive did not end with the death"), err)
	}
	noticed := seconds()
	if err = world.Revoke(); err != nil {
		return err
	}
	survivors, err := world.Shrink()
	if err != nil {
		return err
	}
	count, err := mpi.AllreduceOne(survivors, 1, mpi.Sum)
	if err != nil {
		return err
	}
	times := []float64{noticed - killAt, seconds() - noticed}
	if err = mpi.Allreduce(survivors, times, times, mpi.Max); err == nil && survivors.Rank() == 0 {
		fmt.Fprintf(world.Stdout(), "survivors %d notice %.4f recover %.4f\n", count, times[0], times[1])
	}
	return err
}
