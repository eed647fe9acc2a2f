package main

import (
	"errors"
	"math"

	"github.com/mpjgo/mpj/mpi"
)

const (
	solverRows    = 8 // on each rank
	maxIterations = 100_000
)

// A poisson is one rank's rows of a five-point Poisson problem. Each array has a
// border: zeros at the edge of the grid, and elsewhere the halo from a neighbour.
type poisson struct {
	*trial
	stride, up, down     int
	exact, b, x, r, p, q []float64
	term, sum            []float64
	watch                *stopwatch
}

// solver returns the time of a solve by conjugate gradients. The case's size is that of a row.
func solver(t *trial) (float64, error) {
	s := newPoisson(t)
	return t.time(func(int, bool) error { return s.solve() })
}

// solverCommunication returns the part of that time which a rank spends in MPI, on average.
func solverCommunication(t *trial) (float64, error) {
	s := newPoisson(t)
	return t.timeCommunication(s.watch, func(int) error { return s.solve() })
}

// newPoisson chooses the solution, and derives the right-hand side from it.
func newPoisson(t *trial) *poisson {
	s := &poisson{trial: t, stride: max(t.bytes/8, 1) + 2, up: t.rank - 1, down: t.rank + 1, watch: newStopwatch()}
	if s.up < 0 {
		s.up = mpi.ProcNull
	}
	if s.down == t.ranks {
		s.down = mpi.ProcNull
	}
	for _, array := range []*[]float64{&s.exact, &s.b, &s.x, &s.r, &s.p, &s.q} {
		*array = buffer[float64]((solverRows + 2) * s.stride)
	}
	s.term, s.sum = buffer[float64](1), buffer[float64](1)
	for i := range solverRows + 2 {
		row := t.rank*solverRows + i
		for j := 1; row > 0 && row <= t.ranks*solverRows && j < s.stride-1; j++ {
			s.exact[i*s.stride+j] = float64((7*row + 13*j) % 10)
		}
	}
	s.multiply(s.b, s.exact)
	return s
}

// row returns row i of an array, without the border.
func (s *poisson) row(array []float64, i int) []float64 { return array[i*s.stride+1:][:s.stride-2] }

// own returns the rows of an array that are not halos.
func (s *poisson) own(array []float64) []float64 { return array[s.stride:][:solverRows*s.stride] }

// multiply sets q to A times p, and returns this rank's share of p·q.
func (s *poisson) multiply(q, p []float64) (pq float64) {
	for i := 1; i <= solverRows; i++ {
		out, at := s.row(q, i), i*s.stride+1
		n := len(out)
		above, below, left, right, centre := p[at-s.stride:][:n], p[at+s.stride:][:n], p[at-1:][:n], p[at+1:][:n], p[at:][:n]
		for j := range out {
			v := 4*centre[j] - above[j] - below[j] - left[j] - right[j]
			out[j] = v
			pq += v * centre[j]
		}
	}
	return pq
}

func (s *poisson) exchange() error {
	c := s.world
	s.watch.start()
	err := mpi.WaitAll(mpi.Irecv(c, s.row(s.p, 0), s.up, 0), mpi.Irecv(c, s.row(s.p, solverRows+1), s.down, 0),
		mpi.Isend(c, s.row(s.p, 1), s.up, 0), mpi.Isend(c, s.row(s.p, solverRows), s.down, 0))
	s.watch.stop()
	return err
}

func (s *poisson) total(term float64) (float64, error) {
	s.watch.start()
	s.term[0] = term
	err := mpi.Allreduce(s.world, s.term, s.sum, mpi.Sum)
	s.watch.stop()
	return s.sum[0], err
}

// solve starts from zero, reduces the residual by ten digits, and checks the solution.
func (s *poisson) solve() error {
	x := s.own(s.x)
	r, p, q := s.own(s.r)[:len(x)], s.own(s.p)[:len(x)], s.own(s.q)[:len(x)]
	mine := 0.0
	for j, b := range s.own(s.b) {
		x[j], r[j], p[j] = 0, b, b
		mine += b * b
	}
	rr, err := s.total(mine)
	if err != nil {
		return err
	}
	for i, goal := 0, rr*1e-20; rr > goal && i < maxIterations; i++ {
		if err := s.exchange(); err != nil {
			return err
		}
		pq, err := s.total(s.multiply(s.q, s.p))
		if err != nil {
			return err
		}
		alpha, mine := rr/pq, 0.0
		for j := range x {
			x[j] += alpha * p[j]
			r[j] -= alpha * q[j]
			mine += r[j] * r[j]
		}
		next, err := s.total(mine)
		if err != nil {
			return err
		}
		beta := next / rr
		for j := range p {
			p[j] = r[j] + beta*p[j]
		}
		rr = next
	}
	for j, want := range s.own(s.exact) {
		if !(math.Abs(x[j]-want) < 1e-5) {
			return errors.New("the solution is wrong")
		}
	}
	return nil
}
