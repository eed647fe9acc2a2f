package main

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

const directions = 27 // from a cell, in three dimensions; the middle one is no neighbour's

// A cube is a rank's part of a periodic grid, with a halo of one cell.
type cube struct {
	n            int
	dims, coords []int
	cells        []float64
}

// line returns the cells along the last axis, and what the second of them holds in step 0.
func (c *cube) line(x, y int) (cells []float64, first int) {
	global := func(axis, at int) int { return (c.coords[axis]*c.n + at - 1 + c.dims[axis]*c.n) % (c.dims[axis] * c.n) }
	return c.cells[(x*(c.n+2)+y)*(c.n+2):][:c.n+2], (global(0, x)*c.dims[1]*c.n+global(1, y))*c.dims[2]*c.n + c.coords[2]*c.n
}

func (c *cube) write(i int) {
	for x := 1; x <= c.n; x++ {
		for y := 1; y <= c.n; y++ {
			cells, first := c.line(x, y)
			for z := range cells[1 : c.n+1] {
				cells[z+1] = float64(i + first + z)
			}
		}
	}
}

func (c *cube) checkHalo(i int) error {
	own, all := c.coords[2]*c.n, c.dims[2]*c.n
	before, after := (own+all-1)%all-own, (own+c.n)%all-own
	for x := range c.n + 2 {
		for y := range c.n + 2 {
			cells, first := c.line(x, y)
			wrong := cells[0] != float64(i+first+before) || cells[c.n+1] != float64(i+first+after)
			for z := 0; z < c.n && (min(x, y) == 0 || max(x, y) > c.n); z++ {
				wrong = wrong || cells[z+1] != float64(i+first+z)
			}
			if wrong {
				return errWrongData
			}
		}
	}
	return nil
}

// halo3d rewrites a cube, and swaps its faces, edges and corners with 26 neighbours. The case's size is that of a face.
func halo3d(t *trial, watch *stopwatch) (func(int) error, error) {
	c := &cube{n: edge(t.bytes), dims: make([]int, 3)}
	if (c.n+2)*(c.n+2)*(c.n+2) > maxBytes/8 {
		return nil, fmt.Errorf("the array would pass %d bytes: give a smaller size", maxBytes)
	}
	err := mpi.DimsCreate(t.ranks, c.dims)
	c.coords, c.cells = []int{t.rank / c.dims[2] / c.dims[1], t.rank / c.dims[2] % c.dims[1], t.rank % c.dims[2]}, buffer[float64]((c.n+2)*(c.n+2)*(c.n+2))
	var peers [directions]int
	var borders, halos [directions]mpi.Option
	for d := range directions {
		var lengths, border, halo [3]int
		for axis, side := range [3]int{d / 9, d / 3 % 3, d % 3} {
			lengths[axis], border[axis], halo[axis] = [3]int{1, c.n, 1}[side], [3]int{1, 1, c.n}[side], [3]int{0, 1, c.n + 1}[side]
			peers[d] = peers[d]*c.dims[axis] + (c.coords[axis]+side-1+c.dims[axis])%c.dims[axis]
		}
		part := func(starts [3]int) mpi.Option {
			datatype, failure := mpi.TypeCreateSubarray([]int{c.n + 2, c.n + 2, c.n + 2}, lengths[:], starts[:], mpi.TypeOf[float64]())
			err = errors.Join(err, failure)
			return mpi.As(datatype, 1)
		}
		borders[d], halos[d] = part(border), part(halo)
	}
	requests := make([]*mpi.Request, 0, 2*directions)
	return func(i int) error {
		c.write(i)
		watch.start()
		requests = requests[:0]
		for d, peer := range peers {
			if d != directions/2 {
				requests = append(requests, mpi.Irecv(t.world, c.cells, peer, directions-1-d, halos[d]))
			}
		}
		for d, peer := range peers {
			if d != directions/2 {
				requests = append(requests, mpi.Isend(t.world, c.cells, peer, d, borders[d]))
			}
		}
		err := mpi.WaitAll(requests...)
		if watch.stop(); err != nil {
			return err
		}
		return c.checkHalo(i)
	}, err
}
