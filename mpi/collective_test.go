package mpi_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestEveryCollective(t *testing.T) {
	for _, np := range []int{1, 2, 5} {
		onRanks(t, np, func(c *mpi.Comm) {
			for i, m := range collModels {
				for j, n := range sizes {
					n /= blocks(m.manyIn || m.manyOut, np)
					m.verify(c, n, (i+j)%np, true)
					m.verify(c, n, (i+j+1)%np, false)
				}
			}
			noError(mpi.WaitAll(c.Ibarrier()))
		})
	}
}

func TestCollectivesInPlace(t *testing.T) {
	onRanks(t, 4, func(c *mpi.Comm) {
		for i, m := range collModels[1:] {
			for j, n := range []int{1, 300, 5000, 2, 5001} {
				root := (i + j) % c.Size()
				a, want := m.prepare(c, n, root, 0)
				switch {
				case m.rooted && c.Rank() != root || m.name == "Exscan" && c.Rank() == 0:
				case m.manyIn && !m.manyOut:
					own := blockOf(a.recv, c.Rank(), c.Size())
					copy(own, a.send)
					a.send = own
				case m.manyOut && m.rooted:
					a.recv = blockOf(a.send, c.Rank(), c.Size())
				default:
					a.recv = a.send
				}
				noError(wantSlice(m.name, m.call(a, j < 3), a.recv[:len(want)], want))
			}
		}
	})
}

func TestCollectivesOfNothing(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		nothing := mpi.As(valueOf(mpi.TypeContiguous(0, mpi.TypeOf[int]())), 2)
		for _, m := range collModels {
			a, _ := m.prepare(c, 0, 1, 0)
			a.send, a.recv = nil, nil
			noError(m.run(a))
			a, _ = m.prepare(c, 2, 1, 0)
			a.opts = []mpi.Option{nothing}
			noError(wantSlice(m.name, m.run(a), a.recv, blank(len(a.recv))))
			m.verify(c, 1, 1, true)
		}
	})
}

func TestOnlyTheRootNeedsItsBuffer(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		for _, m := range collModels[1:] {
			a, want := m.prepare(c, 2, 1, 0)
			if m.rooted && c.Rank() != 1 || m.name == "Exscan" && c.Rank() == 0 {
				if a.counts = nil; m.manyOut {
					a.send = nil
				} else {
					a.recv, want = nil, nil
				}
			}
			noError(wantSlice(m.name, m.run(a), a.recv, want))
		}
	})
}

func TestVaryingCountsAndDisplacements(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		me, counts, displs := c.Rank(), []int{2, 0, 3}, []int{4, 99, 0}
		mine, spread := series(10*me, counts[me]), []int{20, 21, 22, untouched, 0, 1}
		got := blank(6)
		if noError(mpi.Gatherv(c, mine, got, counts, 1, mpi.RecvDispls(displs))); me == 1 {
			expectAll(got, spread...)
		}
		got = blank(6)
		noError(mpi.Allgatherv(c, mine, got, counts, mpi.RecvDispls(displs)))
		expectAll(got, spread...)
		got = blank(counts[me])
		noError(mpi.Scatterv(c, spread, counts, got, 2, mpi.SendDispls(displs)))
		expectAll(got, mine...)
		noError(mpi.ReduceScatter(c, series(me, 5), got, counts, mpi.Max))
		expectAll(got, [][]int{{2, 3}, {}, {4, 5, 6}}[me]...)

		// Every rank sends the same elements to all.
		got = blank(6)
		noError(mpi.Alltoallv(c, mine, slices.Repeat([]int{len(mine)}, 3), got, counts, mpi.SendDispls([]int{0, 0, 0}), mpi.RecvDispls(displs)))
		expectAll(got, spread...)

		send := [][]int{series(me, me), nil, series(me, 20000)}
		for from, s := range valueOf(mpi.AlltoallSlices(c, send)) {
			expectAll(s, series(from, []int{from, 0, 20000}[me])...)
		}
	})
}

func TestAlltoallwSendsColumnsAsRows(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		ints, ones := mpi.TypeOf[int](), []int{1, 1, 1}
		columns := slices.Repeat([]mpi.Datatype{valueOf(mpi.TypeVector(2, 1, 3, ints))}, 3)
		rows := []mpi.Datatype{ints, valueOf(mpi.TypeContiguous(2, ints)), ints}
		from, to, me := mpi.SendDispls([]int{0, 1, 2}), mpi.RecvDispls([]int{0, 2, 4}), c.Rank()
		first, second := blank(6), blank(6)
		r := mpi.Ialltoallw(c, series(10*me, 6), ones, columns, first, []int{2, 1, 2}, rows, from, to)
		noError(mpi.Alltoallw(c, series(10*me, 6), ones, columns, second, []int{2, 1, 2}, rows, from, to))
		valueOf(r.Wait())
		expectAll(first, me, me+3, me+10, me+13, me+20, me+23)
		expectAll(second, first...)
		expectError(mpi.Alltoallw(c, first, ones, columns, second, ones, rows), mpi.ErrBuffer)
		expectError(mpi.Alltoallw(c, first, ones, nil, second, ones, rows, to), mpi.ErrCount)
		expectError(mpi.Alltoallw(c, first, ones, make([]mpi.Datatype, 3), second, ones, rows, to), mpi.ErrType)
	})
}

func TestPersistentAlltoallwKeepsItsArguments(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		ints, me := mpi.TypeOf[int](), c.Rank()
		counts, displs, types, got := []int{1, 1}, []int{0, 1}, []mpi.Datatype{ints, ints}, blank(2)
		r := mpi.AlltoallwInit(c, series(10*me, 2), counts, types, got, counts, types, mpi.SendDispls(displs), mpi.RecvDispls(displs))
		clear(counts)
		clear(displs)
		clear(types)
		noError(r.Start())
		valueOf(r.Wait())
		expectAll(got, me, 10+me)
	})
}

func TestReduceScatterFollowsCountsOfTheSameSum(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		counts := make([]int, 2)
		for _, first := range []int{1, 1, 3, 0, 1} {
			counts[0], counts[1] = first, 4-first
			got := blank(counts[c.Rank()])
			noError(mpi.ReduceScatter(c, series(c.Rank(), 4), got, counts, mpi.Max))
			expectAll(got, series(1+first*c.Rank(), len(got))...)
		}
	})
	// Rank 1's share keeps its size, and only its place changes.
	onRanks(t, 3, func(c *mpi.Comm) {
		for _, counts := range [][]int{{1, 1, 2}, {2, 1, 1}} {
			got := blank(counts[c.Rank()])
			noError(mpi.ReduceScatter(c, series(c.Rank(), 4), got, counts, mpi.Max))
			expectAll(got, series(2+[]int{0, counts[0], counts[0] + 1}[c.Rank()], len(got))...)
		}
	})
}

func TestOutstandingCollectivesDoNotCross(t *testing.T) {
	onRanks(t, 4, func(c *mpi.Comm) {
		var checks []func()
		for i := range 2 * len(collModels) {
			m := collModels[i/2]
			a, want := m.prepare(c, 1+i%3*3000, i%4, i)
			r := m.start(a)
			checks = append(checks, func() { noError(wantSlice(m.name, errorOf(r.Wait()), a.recv, want)) })
		}
		verifyAll(c)
		for _, i := range rand.New(rand.NewPCG(uint64(c.Rank()), 0)).Perm(len(checks)) {
			checks[i]()
		}
	})
}

func TestCollectivesProgressWhileARankComputes(t *testing.T) {
	for _, d := range devices {
		d.NP = 4
		finished := make(chan struct{})
		noError(runJob(d, checked(func(c *mpi.Comm) {
			a, want := modelNamed("Allreduce").prepare(c, 50000, 0, 0)
			r := mpi.Iallreduce(c, a.send, a.recv, mpi.Sum)
			if c.Rank() > 0 {
				<-finished // no call until rank 0 has its result
			}
			if valueOf(r.Wait()); c.Rank() == 0 {
				close(finished)
			}
			expectAll(a.recv, want...)
		})))
	}
}

func TestCollectiveArgumentErrors(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		for _, m := range collModels {
			broken := func(cause error, change func(a *collArgs)) {
				a, _ := m.prepare(c, 2, c.Rank(), 0)
				change(&a)
				noError(wantError(m.name, m.call(a, true), cause))
				noError(wantError(m.name, m.call(a, false), cause))
			}
			broken(mpi.ErrType, func(a *collArgs) { a.opts = []mpi.Option{mpi.As(nil, 1)} })
			broken(mpi.ErrArg, func(a *collArgs) { a.opts = []mpi.Option{{}} })
			if m.rooted {
				for _, root := range []int{-1, 2, mpi.ProcNull, mpi.Root, mpi.AnySource} {
					broken(mpi.ErrRank, func(a *collArgs) { a.root = root })
				}
			}
			if m.reducing {
				broken(mpi.ErrArg, func(a *collArgs) { a.op = mpi.NewOp[int](nil, true) })
			}
			if strings.HasSuffix(m.name, "v") || m.name == "ReduceScatter" {
				broken(mpi.ErrCount, func(a *collArgs) { a.counts = a.counts[:1] })
				broken(mpi.ErrCount, func(a *collArgs) { a.counts[0] = -1 })
				broken(mpi.ErrCount, func(a *collArgs) { a.counts = []int{1 << 62, 1 << 62} })
			}
			if m.name == "Bcast" || m.name == "Exscan" {
				continue
			}
			broken(mpi.ErrComm, func(a *collArgs) { a.c = nil })
			broken(mpi.ErrCount, func(a *collArgs) { a.recv = a.recv[1:] })
			broken(mpi.ErrBuffer, func(a *collArgs) {
				both := blank(9)
				a.send, a.recv = both[:len(a.send)], both[1:1+len(a.recv)]
			})
		}
		expectError(mpi.Allgatherv(c, blank(2), blank(4), []int{2, 2}, mpi.RecvDispls([]int{0, 1})), mpi.ErrBuffer)
		expectError(mpi.Bcast(c, []*int{nil}, 0), mpi.ErrType)
		expectError(errorOf(mpi.AlltoallSlices(c, [][]int{nil})), mpi.ErrCount)
		verifyAll(c)
	})
}
