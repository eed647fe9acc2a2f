// Package app has a comment "want" wherever a report is due.
package app

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/cmd/internal/vet/testdata/helper"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

var (
	rank, total int
	grid        [8]float64
	byRank      = map[int]int{}
	options     = &struct{ steps int }{}
	counter     helper.Counter
	mu          sync.RWMutex
	random      = rand.New(rand.NewPCG(1, 2))
)

func direct() {
	var sum int
	var list []int
	bump := func() { sum++ } // want every rank writes the captured variable sum
	mpi.Main(func(world *mpi.Comm) error {
		rank = world.Rank()           // want every rank writes the package-level variable rank
		list = append(list, 1)        // want captured variable list
		byRank[world.Rank()] = 1      // want package-level variable byRank
		options.steps++               // want package-level variable options
		helper.Level = 1              // want package-level variable helper.Level
		delete(byRank, 0)             // want package-level variable byRank
		slices.Sort(table)            // want slices.Sort writes the package-level variable table
		flag.Parse()                  // want flag.CommandLine
		_ = random.Float64()          // want package-level variable random
		helper.Count()                // want helper.Count writes the package-level variable helper.calls
		helper.Fill(grid[:], 1)       // want helper.Fill writes the package-level variable grid
		counter.Add()                 // want Counter.Add writes the package-level variable counter
		set(&total)                   // want set writes the package-level variable total
		go func() { total = 2 }()     // want package-level variable total
		for total = range len(grid) { // want package-level variable total
		}
		for i := range grid {
			grid[i] = 0 // want package-level variable grid
		}
		mu.Lock()
		mu.Unlock()
		mu.RLock()
		total++ // want package-level variable total
		mu.RUnlock()
		bump()
		odd(3)
		if err := world.Barrier(); err != nil {
			sum = -1 // want captured variable sum
			return err
		}
		if len(list) == 0 {
			return nil
		}
		return mpi.Bcast(world, grid[:], 0) // want mpi.Bcast writes the package-level variable grid
	})
}

type field struct{ cells []float64 }

var (
	table  = make([]float64, 8)
	matrix = [][]float64{{1, 2}, {3, 4}}
	mesh   = field{make([]float64, 8)}
)

func throughParameters() {
	mpi.Main(func(*mpi.Comm) error {
		scale(table, 2)        // want scale writes the package-level variable table
		helper.Scale(table, 2) // want helper.Scale writes the package-level variable table
		backwards(table)       // want backwards writes the package-level variable table
		firstOf(table, 4)      // want firstOf writes the package-level variable table
		clamp(table, 1)        // want clamp writes the package-level variable table
		scaleRows(matrix)      // want scaleRows writes the package-level variable matrix
		double(table...)       // want double writes the package-level variable table
		mesh.relax()           // want field.relax writes the package-level variable mesh
		view := table[2:]
		view[0] = 1 // want package-level variable table
		return nil
	})
}

func scale(s []float64, by float64) {
	for i := range s {
		s[i] *= by
	}
}

func backwards(s []float64) {
	for i := len(s) - 1; i > 0; i-- {
		s[i] = s[i-1]
	}
}

func firstOf(s []float64, n int) {
	s = s[:n]
	for i := range n {
		s[i] = 0
	}
}

func clamp(s []float64, most float64) {
	for i, x := range s {
		if x > most {
			s[i] = most
		}
	}
}

func scaleRows(rows [][]float64) {
	for _, row := range rows {
		scale(row, 2)
	}
}

func double(values ...float64) { scale(values, 2) }

func (f field) relax() {
	cells := f.cells
	for i := range cells {
		cells[i] /= 2
	}
}

func set(p *int) { *p = 1 }

func even(n int) {
	if total = n; n > 0 { // want package-level variable total
		odd(n - 1)
	}
}

func odd(n int) { even(n - 1) }

func named(world *mpi.Comm) error {
	return mpi.Allreduce(world, make([]float64, 8), grid[:], mpi.Sum) // want mpi.Allreduce writes the package-level variable grid
}

type solver struct{ step int }

func (s *solver) run(*mpi.Comm) error {
	s.step++ // want captured variable s
	return nil
}

func maker() func(*mpi.Comm) error {
	steps := 0
	return func(*mpi.Comm) error {
		steps++ // want captured variable steps
		return nil
	}
}

func waysToStart(t *testing.T) error {
	n := 0
	stored := func(*mpi.Comm) error { n = 1; return nil } // want captured variable n
	mpitest.Run(t, 2, stored)
	mpitest.RunConfig(t, mpi.Config{NP: 2}, new(solver).run)
	mpi.Main(maker())
	mpi.Main(helper.Body)                                           // want helper.Body writes the package-level variable helper.calls
	shmem.Main(func(*shmem.PE) error { n = 2; return nil })         // want captured variable n
	helper.Launch("x", func(*mpi.Comm) error { n = 3; return nil }) // want captured variable n
	t.Log(n)
	return mpi.Run(context.Background(), mpi.Config{NP: 2}, named)
}

type adder interface{ add() }

func (s *solver) add() { s.step++ }

var (
	anAdder adder = new(solver)
	hooks         = struct{ done func() }{func() { total = 3 }} // want package-level variable total
)

func indirectly() {
	mpi.Main(func(*mpi.Comm) error {
		anAdder.add() // want adder.add writes the package-level variable anAdder
		hooks.done()
		return nil
	})
}

func fatally() {
	mpi.Main(mpi.ErrorsAreFatal(func(world *mpi.Comm) {
		rank, _ = mpi.AllreduceOne(world, 1, mpi.Sum) // want package-level variable rank
		world.Ibarrier()                              // want the request of Ibarrier is ignored
		world.Barrier()
		synchronize(world)
	}))
}

func synchronize(world *mpi.Comm) { world.Barrier() }

func careless(world *mpi.Comm, pe *shmem.PE, buf []int) int {
	world.Barrier()                         // want the error of Barrier is ignored
	pe.Quiet()                              // want the error of Quiet is ignored
	go mpi.Send(world, buf, 0, 0)           // want the error of Send is ignored
	mpi.Isend(world, buf, 0, 0)             // want the request of Isend is ignored
	_ = mpi.Irecv[int](world, buf, 0, 0)    // want the request of Irecv is ignored
	world.Ibarrier().Wait()                 // want the error of Wait is ignored
	status, _ := mpi.Recv(world, buf, 0, 0) // want the error of Recv is ignored
	return status.Count
}
