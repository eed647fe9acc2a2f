package main

import (
	"math"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

const (
	mgIterations = 4
	mgCharges    = 10 // of each sign
)

// mg solves Poisson's equation on a periodic n³ grid by multigrid V-cycles.
// A rank holds a slab of planes on each level, and trades whole planes with its
// neighbours: large messages on the fine levels and tiny ones on the coarse.
type mg struct {
	n    int
	norm float64
}

var (
	minusLaplacian = stencil{8.0 / 3, 0, -1.0 / 6, -1.0 / 12}
	smoother       = stencil{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0}
	restriction    = stencil{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16}
)

func (p mg) run(c *mpi.Comm) (float64, error) {
	top := newLevels(c, p.n)
	v, err := charges(top)
	if err != nil {
		return 0, err
	}
	var squares float64
	solve := func(cycles int) (err error) {
		clear(top.u)
		err = top.add(top.r, v, minusLaplacian, top.u)
		for i := 0; i < cycles && err == nil; i++ {
			if err = top.cycle(v); err == nil {
				err = top.add(top.r, v, minusLaplacian, top.u)
			}
		}
		if err != nil {
			return err
		}
		sum := 0.0
		for row := range top.rows(top.r) {
			sum += dot(row, row)
		}
		squares, err = mpi.AllreduceOne(c, sum, mpi.Sum)
		return err
	}
	if err := solve(1); err != nil { // untimed, to touch the memory
		return 0, err
	}
	seconds, err := timed(c, func() error { return solve(mgIterations) })
	if err != nil {
		return 0, err
	}
	return seconds, verify("the residual's norm", math.Sqrt(squares/float64(p.n*p.n*p.n)), p.norm, 1e-8)
}

// cycle improves u as a solution for the right-hand side v, given its residual in r.
func (l *level) cycle(v []float64) error {
	if coarse := l.coarser; coarse != nil {
		if err := l.restrict(); err != nil {
			return err
		}
		clear(coarse.u)
		if err := coarse.cycle(coarse.r); err != nil {
			return err
		}
		if err := l.prolong(); err != nil {
			return err
		}
		if err := l.add(l.r, v, minusLaplacian, l.u); err != nil {
			return err
		}
	}
	return l.add(l.u, l.u, smoother, l.r)
}

// charges returns the right-hand side. Each point draws a random number: those
// with the ten largest get 1, those with the ten smallest −1, and the rest 0.
func charges(l *level) ([]float64, error) {
	v := make([]float64, len(l.u))
	// The largest are kept negated, so that both lists hold the smallest.
	mine := slices.Repeat([]float64{math.Inf(1)}, 2*mgCharges)
	rng := commonSeed.skip(l.lo * l.n * l.n)
	for row := range l.rows(v) {
		for x := range row {
			row[x] = rng.next()
			keepSmallest(mine[:mgCharges], row[x])
			keepSmallest(mine[mgCharges:], -row[x])
		}
	}
	merge := mpi.NewOp(func(acc, next [][2 * mgCharges]float64) {
		for i := range acc {
			for k := range mgCharges {
				keepSmallest(acc[i][:mgCharges], next[i][k])
				keepSmallest(acc[i][mgCharges:], next[i][mgCharges+k])
			}
		}
	}, true)
	all, err := mpi.AllreduceOne(l.c, [2 * mgCharges]float64(mine), merge)
	if err != nil {
		return nil, err
	}
	// The generator repeats no number, so the tenth of each list is a strict cut.
	low, high := all[mgCharges-1], -all[2*mgCharges-1]
	for row := range l.rows(v) {
		for x, draw := range row {
			switch {
			case draw <= low:
				row[x] = -1
			case draw >= high:
				row[x] = 1
			default:
				row[x] = 0
			}
		}
	}
	return v, nil
}

// keepSmallest inserts v into an ascending list, whose last element drops out.
func keepSmallest(list []float64, v float64) {
	if v < list[len(list)-1] {
		i, _ := slices.BinarySearch(list, v)
		copy(list[i+1:], list[i:])
		list[i] = v
	}
}
