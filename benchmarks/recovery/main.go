// Recovery measures how long a job takes to get over a killed process. Five times
// over, the last rank kills its own process while the others wait in a receive from any source.
//
//	mpjrun -survive -np 64 -instances all ./benchmarks/recovery
//
// Each round prints two times in seconds, those of the slowest survivor: from the kill until
// the receive fails, and for Revoke, Shrink and the first Allreduce after them.
// With -regrow, and mpjrun's -respawn 5, the second time includes a Grow to the full size.
// The ranks must share a clock. c/recovery.c is the same for Open MPI's ULFM.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

const rounds = 5

var regrow = flag.Bool("regrow", false, "replace the dead process")

func main() {
	flag.Parse()
	mpi.Main(func(c *mpi.Comm) (err error) {
		round := 0
		if c.IsNewcomer() {
			round, err = report(c, 0, 0, math.Inf(1))
		}
		for round < rounds && c.Size() > 1 && err == nil {
			c, err = loseOne(c, round+1)
			round++
		}
		return err
	})
}

func seconds() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

// loseOne returns the survivors, and under -regrow the newcomer.
func loseOne(c *mpi.Comm, round int) (*mpi.Comm, error) {
	// All agree on the moment of the kill, late enough for every rank to be waiting.
	const pause = 0.3
	killAt, err := mpi.AllreduceOne(c, seconds()+pause, mpi.Max)
	if err != nil {
		return nil, err
	}
	if c.Rank() == c.Size()-1 {
		time.Sleep(time.Duration((killAt - seconds()) * float64(time.Second)))
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return nil, err
		}
		if err = self.Kill(); err == nil {
			time.Sleep(time.Minute) // the signal is on its way
		}
		return nil, err
	}
	// A quicker rank's revocation may come before the news of the death.
	if _, err = mpi.Recv(c, []int{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
		return nil, errors.Join(errors.New("the receive did not end with the death"), err)
	}
	noticed := seconds()
	if err = c.Revoke(); err != nil {
		return nil, err
	}
	survivors, err := c.Shrink()
	if err == nil && *regrow {
		survivors, err = survivors.Grow(c.Size())
	}
	if err == nil {
		_, err = report(survivors, round, noticed-killAt, noticed)
	}
	return survivors, err
}

// report ends a round with its first Allreduce, from which a newcomer learns the round's number.
func report(c *mpi.Comm, round int, notice, noticed float64) (int, error) {
	round, err := mpi.AllreduceOne(c, round, mpi.Max)
	if err != nil {
		return 0, err
	}
	times := []float64{notice, seconds() - noticed}
	if err = mpi.Allreduce(c, times, times, mpi.Max); err == nil && c.Rank() == 0 {
		fmt.Fprintf(c.Stdout(), "ranks %d notice %.4f recover %.4f\n", c.Size(), times[0], times[1])
	}
	return round, err
}
