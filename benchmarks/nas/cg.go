package main

import (
	"math"

	"github.com/mpjgo/mpj/mpi"
)

const (
	cgIterations = 15
	cgSteps      = 25
)

// cg estimates an eigenvalue of a sparse symmetric matrix by inverse iteration,
// solving each system by conjugate gradients. A rank holds a block of rows and
// the same block of each vector, so a product begins with an all-gather.
type cg struct {
	n, nonzeros int
	shift, zeta float64
}

// A cgSolver is one rank's state. Its vectors are equally long on all ranks:
// the last ones pad theirs with zeros.
type cgSolver struct {
	c             *mpi.Comm
	a             sparse
	x, z, r, p, q []float64
	whole         []float64
}

func (p cg) run(c *mpi.Comm) (float64, error) {
	block := (p.n + c.Size() - 1) / c.Size()
	lo := min(block*c.Rank(), p.n)
	hi := min(lo+block, p.n)
	s := &cgSolver{c: c, a: p.matrix(lo, hi), whole: make([]float64, block*c.Size())}
	for _, v := range []*[]float64{&s.x, &s.z, &s.r, &s.p, &s.q} {
		*v = make([]float64, block)
	}
	var xz float64
	iterate := func(times int) (err error) {
		for i := range hi - lo {
			s.x[i] = 1
		}
		for i := 0; i < times && err == nil; i++ {
			xz, err = s.iterate()
		}
		return err
	}
	if err := iterate(1); err != nil { // untimed, to touch the memory
		return 0, err
	}
	seconds, err := timed(c, func() error { return iterate(cgIterations) })
	if err != nil {
		return 0, err
	}
	return seconds, verify("zeta", p.shift+1/xz, p.zeta, 1e-10)
}

// iterate solves A·z = x, returns x·z, and replaces x by z at unit length.
func (s *cgSolver) iterate() (float64, error) {
	if err := s.solve(); err != nil {
		return 0, err
	}
	// The norm of the true residual is part of the specified work, though no result depends on it.
	if err := s.multiply(s.z); err != nil {
		return 0, err
	}
	addScaled(s.r, s.x, -1, s.q)
	sums := []float64{dot(s.x, s.z), dot(s.z, s.z), dot(s.r, s.r)}
	if err := mpi.Allreduce(s.c, sums, sums, mpi.Sum); err != nil {
		return 0, err
	}
	scale := 1 / math.Sqrt(sums[1])
	for i, v := range s.z {
		s.x[i] = scale * v
	}
	return sums[0], nil
}

func (s *cgSolver) solve() error {
	clear(s.z)
	copy(s.r, s.x)
	copy(s.p, s.x)
	rho, err := mpi.AllreduceOne(s.c, dot(s.r, s.r), mpi.Sum)
	if err != nil {
		return err
	}
	for range cgSteps {
		if err := s.multiply(s.p); err != nil {
			return err
		}
		pq, err := mpi.AllreduceOne(s.c, dot(s.p, s.q), mpi.Sum)
		if err != nil {
			return err
		}
		addScaled(s.z, s.z, rho/pq, s.p)
		addScaled(s.r, s.r, -rho/pq, s.q)
		previous := rho
		if rho, err = mpi.AllreduceOne(s.c, dot(s.r, s.r), mpi.Sum); err != nil {
			return err
		}
		addScaled(s.p, s.r, rho/previous, s.p)
	}
	return nil
}

// multiply sets q to this rank's block of A·v.
func (s *cgSolver) multiply(v []float64) error {
	if err := mpi.Allgather(s.c, v, s.whole); err != nil {
		return err
	}
	s.a.multiply(s.q, s.whole)
	return nil
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// addScaled sets dst to a + scale·b.
func addScaled(dst, a []float64, scale float64, b []float64) {
	for i := range dst {
		dst[i] = a[i] + scale*b[i]
	}
}
