// Coupled finds the steady temperature of a square plate whose top edge is at 100° and whose
// other edges are at 0°. The job's last rank is plot.py, which chooses the size and draws the result.
//
//	go build -tags openmpi ./examples/coupled
//	mpirun -n 2 ./coupled : -n 1 python3 examples/coupled/plot.py plate.png
package main

import (
	"errors"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

const (
	hot       = 100.0
	tolerance = 1e-5 // degrees that a cell may still change in a step
)

func main() { mpi.MainMixed(run) }

func run(world *mpi.Comm) error {
	plotter := world.Size() - 1
	solvers, err := world.Split(0, 0)
	if err != nil {
		return err
	}
	if solvers.Size() != plotter {
		return errors.New("start plot.py as the job's last rank")
	}
	side := []int64{0}
	if err := mpi.Bcast(world, side, plotter); err != nil {
		return err
	}
	rows, err := solve(solvers, int(side[0]))
	if err != nil {
		return err
	}
	if err := mpi.Gather(world, []int64{int64(len(rows))}, nil, plotter); err != nil {
		return err
	}
	return mpi.Gatherv(world, rows, nil, nil, plotter)
}

// solve returns the caller's rows of an n by n plate.
func solve(c *mpi.Comm, n int) ([]float64, error) {
	lo, hi := mpi.BlockRange(n, c.Rank(), c.Size())
	rows := hi - lo
	if n < c.Size() {
		return nil, errors.New("the plate has fewer rows than there are solvers")
	}
	line, err := c.CartCreate([]int{c.Size()}, nil, false)
	if err != nil {
		return nil, err
	}
	above, below, err := line.CartShift(0, 1)
	// Each field has a ghost row above and below.
	now, next := make([]float64, (rows+2)*n), make([]float64, (rows+2)*n)
	row := func(i int) []float64 { return now[i*n:][:n] }
	for i := 0; i < n && above == mpi.ProcNull; i++ {
		now[i], next[i] = hot, hot
	}
	for change := hot; change > tolerance && err == nil; now, next = next, now {
		_, up := mpi.Sendrecv(line, row(1), above, 0, row(rows+1), below, 0)
		_, down := mpi.Sendrecv(line, row(rows), below, 0, row(0), above, 0)
		if err = errors.Join(up, down); err == nil {
			change, err = mpi.AllreduceOne(line, relax(next, now, n), mpi.Max)
		}
	}
	return now[n : (rows+1)*n], err
}

// relax sets each cell to the mean of its neighbours, and returns the greatest change.
func relax(next, now []float64, n int) (change float64) {
	for i := n; i < len(now)-n; i++ {
		sum := now[i-n] + now[i+n]
		if i%n > 0 {
			sum += now[i-1]
		}
		if i%n < n-1 {
			sum += now[i+1]
		}
		next[i] = sum / 4
		change = max(change, math.Abs(next[i]-now[i]))
	}
	return change
}
