package app

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/cmd/internal/vet/testdata/helper"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func right(t *testing.T) {
	var done atomic.Int64
	var once sync.Once
	var result int
	results, rows := make([]int, 4), make([][]int, 4)
	total = 0 // no rank runs yet
	mpitest.Run(t, 4, func(world *mpi.Comm) error {
		me, own, total := world.Rank(), new(solver), 0
		add := func() { total++ }
		add()
		set(&total)
		done.Add(1)
		once.Do(func() { result = 1 })
		results[me] = helper.Cached(me) + counter.Next()
		rows[me][0] = 1
		put(results, me)
		for i := 2 * me; i < 2*me+2; i++ {
			grid[i] = 1
		}
		clear(grid[2*me:][:2])
		mu.Lock()
		byRank[me] = 1
		helper.Count()
		mu.Unlock()
		if me == 0 {
			result = 2
		}
		if first := me == 0; first {
			result = 3
		}
		switch me {
		case 1:
			result = 4
		}
		result = 5 //mpjvet:ignore the job has one rank in each process
		//mpjvet:ignore likewise
		result = 6
		fresh(results)
		scale(table[2*me:][:2], 2)
		scale(matrix[me], 2)
		scale(make([]float64, 2), 2)
		double(table[0], table[1])
		cyclic(table, matrix, me, 4)
		block(table, 2*me, 2*me+2)
		mine := matrix[me]
		mine[0] = 1
		fmt.Println(result)
		defer world.Free()
		_ = world.Barrier()
		if err := mpi.Reduce(world, []int{1}, results[:1], mpi.Sum, 0); err != nil {
			return err
		}
		if err := mpi.Send(world, grid[:], 0, 0); err != nil || me > 0 {
			return err
		}
		result = 7
		return own.helper(world)
	})
	mpitest.Run(t, 1, func(*mpi.Comm) error { result = 8; return nil })
}

func (s *solver) helper(*mpi.Comm) error { s.step++; return nil }

func put(list []int, i int) { list[i] = 1 }

func cyclic(s []float64, rows [][]float64, me, size int) {
	for i := range s {
		if owner := i % size; owner != me {
			continue
		}
		s[i] = 0
	}
	for i, row := range rows {
		if i%size != me {
			continue
		}
		row[0] = 0
	}
}

func block(s []float64, lo, hi int) {
	for i := range s {
		if lo <= i && i < hi {
			s[i] = 0
		}
	}
	for i := range hi - lo {
		s[lo+i] = 0
	}
}

func fresh(list []int) {
	list = make([]int, 1)
	list[0] = 1
}

func neverCalled() { total++ }
