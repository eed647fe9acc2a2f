package main

import (
	"errors"

	"github.com/mpjgo/mpj/mpi"
)

// transpose turns a square matrix whose rows are shared out. The case's size is that of the square that one rank sends another.
func transpose(t *trial, watch *stopwatch) (func(int) error, error) {
	side := edge(t.bytes)
	n := side * t.ranks
	rows, squares, turned := buffer[float64](side*n), buffer[float64](side*n), buffer[float64](side*n)
	square, err := mpi.TypeVector(side, side, n, mpi.TypeOf[float64]())
	square, resizing := mpi.TypeCreateResized(square, 0, 8*side)
	return func(i int) error {
		for at := range rows {
			rows[at] = float64(i + t.rank*side*n + at)
		}
		watch.start()
		err := mpi.Alltoall(t.world, rows, squares, mpi.SendAs(square, 1))
		if watch.stop(); err != nil {
			return err
		}
		for column := range n {
			for row, v := range squares[column*side:][:side] {
				if turned[row*n+column] = v; v != float64(i+column*n+t.rank*side+row) {
					return errWrongData
				}
			}
		}
		return nil
	}, errors.Join(err, resizing)
}
