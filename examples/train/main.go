// Train fits a classifier by data-parallel gradient descent, and replaces the workers
// that die. Each rank holds a replica of the model, and takes its share of every batch.
// After a death the survivors admit a newcomer, give it the model, and repeat the step.
//
// At the end the replicas must have the same bits, and classify fresh samples well.
//
//	mpjrun -np 4 -instances all -survive -respawn 1 ./examples/train -kill 2 -at 120
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

const minAccuracy = 0.95

func main() {
	steps := flag.Int("steps", 300, "steps of gradient descent")
	victim := flag.Int("kill", -1, "end the process of this `rank`")
	at := flag.Int("at", 120, "the `step` at which -kill happens")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		return run(world, *steps, func(step int) {
			if world.Rank() == *victim && step == *at && !world.IsNewcomer() {
				os.Exit(1)
			}
		})
	})
}

// run trains a model and checks it. It calls starting before each step.
func run(c *mpi.Comm, steps int, starting func(step int)) error {
	if steps < 1 {
		return fmt.Errorf("-steps is %d; it must be at least 1", steps)
	}
	var m model
	for size, shared := c.Size(), false; m.Step < steps; {
		starting(m.Step)
		next, err := advance(c, m, shared)
		if err == nil && next.Step == steps {
			err = compareReplicas(c, next)
		}
		if shared, err = allSucceeded(c, err); err != nil {
			return err
		}
		if shared {
			m = next
			continue
		}
		if c, err = regrow(c, size); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Fprintf(c.Stdout(), "%d ranks again at step %d\n", c.Size(), m.Step)
		}
	}
	accuracy := m.accuracy()
	if accuracy < minAccuracy {
		return fmt.Errorf("the accuracy is %.3f, below %v: give more -steps", accuracy, minAccuracy)
	}
	if c.Rank() == 0 {
		fmt.Fprintf(c.Stdout(), "%d identical replicas after %d steps: accuracy %.3f, first weight %v: verified\n", c.Size(), steps, accuracy, m.Weights[0])
	}
	return nil
}

// advance returns the model after one more step. Unless all ranks are known to share m, they
// first take rank 0's. Grow puts newcomers last, so no rank has been in the job for longer.
func advance(c *mpi.Comm, m model, shared bool) (_ model, err error) {
	if !shared {
		if m, err = mpi.BcastValue(c, m, 0); err != nil {
			return m, err
		}
	}
	own, sum := m.gradient(c.Rank(), c.Size()), vector{}
	err = mpi.Allreduce(c, own[:], sum[:], mpi.Sum)
	return m.updated(sum), err
}

func compareReplicas(c *mpi.Comm, own model) error {
	all, err := mpi.AllgatherValue(c, own)
	if other := slices.IndexFunc(all, func(m model) bool { return m != own }); err == nil && other >= 0 {
		return fmt.Errorf("the replicas of ranks %d and %d differ", c.Rank(), other)
	}
	return err
}

// allSucceeded settles a step that ended with err, since a death can fail it at some ranks only.
func allSucceeded(c *mpi.Comm, err error) (bool, error) {
	if errors.Is(err, mpi.ErrProcFailed) || errors.Is(err, mpi.ErrRevoked) {
		if err := c.Revoke(); err != nil { // others may be waiting for this rank
			return false, err
		}
	} else if err != nil {
		return false, err
	}
	ok, err := c.Agree(err == nil)
	if errors.Is(err, mpi.ErrProcFailed) {
		return false, nil
	}
	return ok, err
}

// regrow returns the survivors of c, followed by enough newcomers for size ranks.
func regrow(c *mpi.Comm, size int) (_ *mpi.Comm, err error) {
	for {
		if c, err = c.Shrink(); err != nil {
			return nil, err
		}
		if grown, err := c.Grow(size); !errors.Is(err, mpi.ErrProcFailed) {
			return grown, err
		}
	}
}
