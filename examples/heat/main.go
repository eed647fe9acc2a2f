// Heat solves the heat equation on the unit square, with its edges held at zero.
// Each rank steps one tile of the grid, and trades the cells along its borders
// with its four neighbours.
//
// The result is checked against the analytic solution. It has the same bits,
// and so the same checksum, for every number of ranks and every device.
//
//	mpjrun -np 8 ./examples/heat -n 512 -steps 2000 -npy heat.npy -png heat.png
//
// With -checkpoint it saves its state now and then, and at SIGTERM. The same
// command then goes on from there, on any number of ranks. mpjrun's -restarts
// gives that command again after a failure.
//
//	mpjrun -np 8 ./examples/heat -steps 100000 -checkpoint heat-run
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/mpjgo/mpj/mpi"
)

const maxCells = 1 << 16 // along one side

type settings struct {
	n, steps int
	npy, png string
	progress bool

	checkpoint string // a directory, or none
	every      int
	terminated chan os.Signal // holds SIGTERM once that has come
}

func main() {
	s := settings{progress: onTerminal()}
	flag.IntVar(&s.n, "n", 256, "cells along each side")
	flag.IntVar(&s.steps, "steps", 1000, "time steps")
	flag.StringVar(&s.png, "png", "", "write a picture of the final field to this `file`")
	flag.StringVar(&s.npy, "npy", "", "write the final field to this `file`, for numpy.load")
	flag.StringVar(&s.checkpoint, "checkpoint", "", "keep checkpoints in this `directory`, and resume from the latest")
	flag.IntVar(&s.every, "every", 1000, "time steps between checkpoints")
	flag.Parse()
	if s.checkpoint != "" {
		s.catchSIGTERM()
	}
	mpi.Main(func(world *mpi.Comm) error { return run(world, s) })
}

func run(world *mpi.Comm, s settings) error {
	t, err := solve(world, s)
	if err != nil {
		return err
	}
	off, err := mpi.AllreduceOne(world, t.distanceFromExact(s.steps), mpi.Max)
	if err != nil {
		return err
	}
	checksum, err := mpi.AllreduceOne(world, t.checksum(), mpi.Sum)
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		limit := errorLimit(s.n, s.steps)
		if !(off <= limit) {
			return fmt.Errorf("the field is %.3e from the analytic solution; the method accounts for %.3e", off, limit)
		}
		_, err := fmt.Fprintf(world.Stdout(), "%d x %d cells, %d steps, %d ranks: error %.2e (limit %.2e), checksum %016x: verified\n",
			s.n, s.n, s.steps, world.Size(), off, limit, checksum)
		if err != nil {
			return err
		}
	}
	if s.npy != "" {
		if err := t.saveField(world, s.npy); err != nil {
			return err
		}
	}
	if s.png == "" {
		return nil
	}
	return writePicture(world, t, s.png)
}

// solve returns this rank's tile after the last step.
func solve(world *mpi.Comm, s settings) (*tile, error) {
	if s.n < 1 || s.n > maxCells {
		return nil, fmt.Errorf("-n is %d; it must be from 1 to %d", s.n, maxCells)
	}
	if s.steps < 0 {
		return nil, fmt.Errorf("-steps is %d; it must be 0 or more", s.steps)
	}
	if s.checkpoint != "" && s.every < 1 {
		return nil, fmt.Errorf("-every is %d; it must be 1 or more", s.every)
	}
	t, err := newTile(world, s.n)
	done := 0
	if err == nil && s.checkpoint != "" {
		done, err = t.resume(world, s)
	}
	if err != nil {
		return nil, err
	}
	bar := progressBar{out: world.Stderr(), total: s.steps}
	for step := done; step < s.steps; step++ {
		if err := t.exchange(world); err != nil {
			return nil, err
		}
		t.step()
		if s.checkpoint != "" {
			if err := t.checkpointIfDue(world, s, step+1); err != nil {
				return nil, err
			}
		}
		if s.progress && world.Rank() == 0 {
			if err := bar.show(step + 1); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}
