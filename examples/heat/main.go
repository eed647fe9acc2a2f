// Heat solves the heat equation on the unit square, with its edges held at zero.
// Each rank steps one tile of the grid, and trades the cells along its borders
// with its four neighbours.
//
// The result is checked against the analytic solution. It has the same bits,
// and so the same checksum, for every number of ranks and every device.
//
//	mpjrun -np 8 ./examples/heat -n 512 -steps 2000 -png heat.png
package main

import (
	"flag"
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

const maxCells = 1 << 16 // along one side

type settings struct {
	n, steps int
	png      string
	progress bool
}

func main() {
	s := settings{progress: onTerminal()}
	flag.IntVar(&s.n, "n", 256, "cells along each side")
	flag.IntVar(&s.steps, "steps", 1000, "time steps")
	flag.StringVar(&s.png, "png", "", "write a picture of the final field to this `file`")
	flag.Parse()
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
	t, err := newTile(world, s.n)
	if err != nil {
		return nil, err
	}
	bar := progressBar{out: world.Stderr(), total: s.steps}
	for step := range s.steps {
		if err := t.exchange(world); err != nil {
			return nil, err
		}
		t.step()
		if s.progress && world.Rank() == 0 {
			if err := bar.show(step + 1); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}
