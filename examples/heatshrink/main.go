// Heatshrink solves the heat equation on a square, and survives the death of
// processes without a restart or a disk. Each rank steps a strip of rows, and
// keeps a copy of its neighbour's strip. After a death the survivors shrink their
// communicator, share out the saved rows, and repeat the steps since the copy.
//
// The result is checked against the exact solution. It has the same bits, and so
// the same checksum, whoever dies.
//
//	mpjrun -np 4 -instances all -survive ./examples/heatshrink -kill 2 -at 450
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/mpjgo/mpj/mpi"
)

const (
	maxCells = 1 << 16 // along one side
	// errorPerStep bounds the rounding error that one step adds.
	errorPerStep = 1e-15
)

type settings struct {
	n, steps, every int
	// passed is told of each point at which a rank could be made to die.
	passed func(point string, step int)
}

func main() {
	var s settings
	flag.IntVar(&s.n, "n", 128, "cells along each side")
	flag.IntVar(&s.steps, "steps", 1000, "time steps")
	flag.IntVar(&s.every, "every", 100, "time steps between copies")
	victim := flag.Int("kill", -1, "kill the process of this `rank`")
	at := flag.Int("at", 450, "the `step` after which -kill happens")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		own := s
		own.passed = func(point string, step int) {
			if world.Rank() == *victim && point == "step" && step == *at {
				killProcess()
			}
		}
		return run(world, own)
	})
}

func killProcess() {
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		panic(err)
	}
	select {} // until the signal lands
}

func run(world *mpi.Comm, s settings) error {
	if s.n < world.Size() || s.n > maxCells {
		return fmt.Errorf("-n is %d; it must be from %d, the number of ranks, to %d", s.n, world.Size(), maxCells)
	}
	if s.steps < 0 || s.every < 1 {
		return fmt.Errorf("-steps is %d and -every is %d; they must be at least 0 and 1", s.steps, s.every)
	}
	c, last, err := solve(world, s)
	if err != nil {
		return err
	}
	if limit := errorPerStep * float64(s.steps+10); !(last.distance <= limit) {
		return fmt.Errorf("the field is %.3e from the exact solution; rounding accounts for %.3e", last.distance, limit)
	}
	if c.Rank() == 0 {
		_, err = fmt.Fprintf(c.Stdout(), "%d of %d ranks left; %d x %d cells, %d steps: error %.2e, checksum %016x: verified\n",
			c.Size(), world.Size(), s.n, s.n, s.steps, last.distance, last.checksum)
	}
	return err
}
