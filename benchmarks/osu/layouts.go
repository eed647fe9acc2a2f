package main

import (
	"fmt"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

// A shape says which float64s a datatype selects from an array of count*stride:
// the first length of every stride.
type shape struct{ count, length, stride int }

func (s shape) write(array []float64, i int) {
	for run := range s.count {
		for at := run * s.stride; at < run*s.stride+s.length; at++ {
			array[at] = float64(i + at)
		}
	}
}

func (s shape) check(array []float64, i int) error {
	for run := range s.count {
		for at := run * s.stride; at < run*s.stride+s.length; at++ {
			if array[at] != float64(i+at) {
				return errWrongData
			}
		}
	}
	return nil
}

// column bounces one column of a square matrix.
func column(t *trial) (float64, error) {
	n := max(t.bytes/8, 1)
	return vector(t, shape{n, 1, n}, false)
}

// strided bounces every other 64 bytes of an array.
func strided(t *trial) (float64, error) { return vector(t, shape{t.bytes / 64, 8, 16}, false) }

// pack is strided with Pack and Unpack called by the program.
func pack(t *trial) (float64, error) { return vector(t, shape{t.bytes / 64, 8, 16}, true) }

func vector(t *trial, s shape, packs bool) (float64, error) {
	datatype, err := mpi.TypeVector(s.count, s.length, s.stride, mpi.TypeOf[float64]())
	if err != nil {
		return 0, err
	}
	return bounceShape(t, s, datatype, packs)
}

// xface bounces the face of a cube whose elements lie apart.
func xface(t *trial) (float64, error) {
	n := edge(t.bytes)
	return face(t, shape{n * n, 1, n}, []int{n, n, 1})
}

// yface bounces the face of a cube that is made of rows.
func yface(t *trial) (float64, error) {
	n := edge(t.bytes)
	return face(t, shape{n, n, n * n}, []int{n, 1, n})
}

func edge(bytes int) int { return max(int(math.Sqrt(float64(bytes/8))), 1) }

func face(t *trial, s shape, subsizes []int) (float64, error) {
	n := subsizes[0]
	datatype, err := mpi.TypeCreateSubarray([]int{n, n, n}, subsizes, []int{0, 0, 0}, mpi.TypeOf[float64]())
	if err != nil {
		return 0, err
	}
	return bounceShape(t, s, datatype, false)
}

func bounceShape(t *trial, s shape, datatype mpi.Datatype, packs bool) (float64, error) {
	if s.count*s.stride > maxBytes/8 {
		return 0, fmt.Errorf("the array would pass %d bytes: give a smaller size", maxBytes)
	}
	peer, _ := t.partner()
	out, in := buffer[float64](s.count*s.stride), buffer[float64](s.count*s.stride)
	as := mpi.As(datatype, 1)
	var packed []mpi.Packed
	if packs {
		var err error
		if packed, err = mpi.Pack(nil, out, as); err != nil {
			return 0, err
		}
	}
	return t.timeBounce(func(i int, touch bool) (err error) {
		if touch {
			s.write(out, i)
		}
		if !packs {
			return mpi.Send(t.world, out, peer, 0, as)
		}
		if packed, err = mpi.Pack(packed[:0], out, as); err != nil {
			return err
		}
		return mpi.Send(t.world, packed, peer, 0)
	}, func(i int, touch bool) (err error) {
		if !packs {
			_, err = mpi.Recv(t.world, in, peer, 0, as)
		} else if _, err = mpi.Recv(t.world, packed, peer, 0); err == nil {
			_, err = mpi.Unpack(packed, in, as)
		}
		if err != nil || !touch {
			return err
		}
		return s.check(in, i)
	})
}
