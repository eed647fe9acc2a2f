package mpi_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpi"
)

// A form pairs a persistent collective with its blocking twin, on the same slice to send.
type form struct {
	request        *mpi.Request
	blocking       func() error
	got, reference []int
}

// everyForm has each persistent collective on a ring c, whose blocks have n elements. send has at least two.
func everyForm(c *mpi.Comm, send []int, n int) (forms []form) {
	size, root, sum := c.Size(), c.Size()-1, mpi.Op[int](mpi.Sum[int])
	one, two, all := send[:n], send[:2*n], send[:size*n]
	counts, types := slices.Repeat([]int{n}, size), slices.Repeat([]mpi.Datatype{mpi.TypeOf[int]()}, size)
	displs := make([]int, size)
	for i := range displs {
		displs[i] = i * n
	}
	at, near := []mpi.Option{mpi.SendDispls(displs), mpi.RecvDispls(displs)}, []mpi.Option{mpi.SendDispls(displs[:2]), mpi.RecvDispls(displs[:2])}
	add := func(blocks int, init func([]int) *mpi.Request, blocking func([]int) error) {
		got, reference := blank(blocks*n), blank(blocks*n)
		forms = append(forms, form{init(got), func() error { return blocking(reference) }, got, reference})
	}
	type r = *mpi.Request
	rootSends := func(b []int) []int { return map[bool][]int{true: one, false: b}[c.Rank() == root] }
	add(0, func([]int) r { return c.BarrierInit() }, func([]int) error { return c.Barrier() })
	add(1, func(b []int) r { return mpi.BcastInit(c, rootSends(b), root) }, func(b []int) error { return mpi.Bcast(c, rootSends(b), root) })
	add(1, func(b []int) r { return mpi.ReduceInit(c, one, b, sum, root) }, func(b []int) error { return mpi.Reduce(c, one, b, sum, root) })
	add(1, func(b []int) r { return mpi.AllreduceInit(c, one, b, sum) }, func(b []int) error { return mpi.Allreduce(c, one, b, sum) })
	add(1, func(b []int) r { return mpi.ScanInit(c, one, b, sum) }, func(b []int) error { return mpi.Scan(c, one, b, sum) })
	add(1, func(b []int) r { return mpi.ExscanInit(c, one, b, sum) }, func(b []int) error { return mpi.Exscan(c, one, b, sum) })
	add(1, func(b []int) r { return mpi.ReduceScatterInit(c, all, b, counts, sum) }, func(b []int) error { return mpi.ReduceScatter(c, all, b, counts, sum) })
	add(1, func(b []int) r { return mpi.ReduceScatterBlockInit(c, all, b, sum) }, func(b []int) error { return mpi.ReduceScatterBlock(c, all, b, sum) })
	add(size, func(b []int) r { return mpi.GatherInit(c, one, b, root) }, func(b []int) error { return mpi.Gather(c, one, b, root) })
	add(size, func(b []int) r { return mpi.GathervInit(c, one, b, counts, root) }, func(b []int) error { return mpi.Gatherv(c, one, b, counts, root) })
	add(1, func(b []int) r { return mpi.ScatterInit(c, all, b, root) }, func(b []int) error { return mpi.Scatter(c, all, b, root) })
	add(1, func(b []int) r { return mpi.ScattervInit(c, all, counts, b, root) }, func(b []int) error { return mpi.Scatterv(c, all, counts, b, root) })
	add(size, func(b []int) r { return mpi.AllgatherInit(c, one, b) }, func(b []int) error { return mpi.Allgather(c, one, b) })
	add(size, func(b []int) r { return mpi.AllgathervInit(c, one, b, counts) }, func(b []int) error { return mpi.Allgatherv(c, one, b, counts) })
	add(size, func(b []int) r { return mpi.AlltoallInit(c, all, b) }, func(b []int) error { return mpi.Alltoall(c, all, b) })
	add(size, func(b []int) r { return mpi.AlltoallvInit(c, all, counts, b, counts) }, func(b []int) error { return mpi.Alltoallv(c, all, counts, b, counts) })
	add(size, func(b []int) r { return mpi.AlltoallwInit(c, all, counts, types, b, counts, types, at...) },
		func(b []int) error { return mpi.Alltoallw(c, all, counts, types, b, counts, types, at...) })
	add(2, func(b []int) r { return mpi.NeighborAllgatherInit(c, one, b) }, func(b []int) error { return mpi.NeighborAllgather(c, one, b) })
	add(2, func(b []int) r { return mpi.NeighborAllgathervInit(c, one, b, counts[:2]) }, func(b []int) error { return mpi.NeighborAllgatherv(c, one, b, counts[:2]) })
	add(2, func(b []int) r { return mpi.NeighborAlltoallInit(c, two, b) }, func(b []int) error { return mpi.NeighborAlltoall(c, two, b) })
	add(2, func(b []int) r { return mpi.NeighborAlltoallvInit(c, two, counts[:2], b, counts[:2]) },
		func(b []int) error { return mpi.NeighborAlltoallv(c, two, counts[:2], b, counts[:2]) })
	add(2, func(b []int) r {
		return mpi.NeighborAlltoallwInit(c, two, counts[:2], types[:2], b, counts[:2], types[:2], near...)
	},
		func(b []int) error {
			return mpi.NeighborAlltoallw(c, two, counts[:2], types[:2], b, counts[:2], types[:2], near...)
		})
	return forms
}

func ring(c *mpi.Comm) *mpi.Comm { return valueOf(c.CartCreate([]int{c.Size()}, []bool{true}, false)) }

func requestsOf(forms []form) (requests []*mpi.Request) {
	for _, f := range forms {
		requests = append(requests, f.request)
	}
	return requests
}

func TestPersistentCollectivesStartInAnyOrder(t *testing.T) {
	body := checked(func(world *mpi.Comm) {
		c := ring(world)
		for _, n := range []int{2, 3000} {
			send := make([]int, c.Size()*n)
			forms := everyForm(c, send, n)
			requests := requestsOf(forms)
			if c.Rank()%2 == 1 {
				slices.Reverse(requests)
			}
			for round := range 3 {
				copy(send, series(1000*c.Rank()+round, len(send)))
				noError(mpi.StartAll(requests...))
				noError(mpi.WaitAll(requests...))
				for _, f := range forms {
					noError(wantSlice("persistent", f.blocking(), f.got, f.reference))
				}
			}
		}
	})
	withConfig(t, mpi.Config{NP: 5}, body)
	withConfig(t, mpi.Config{NP: 2, Check: true}, body)
}

// A rank keeps fewer schedules than this, so some leave its cache while a call still has them.
func TestManyCollectivesOfDifferentSizesAtOnce(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		for _, persistent := range []bool{true, false} {
			var sums [24][]int
			var requests []*mpi.Request
			for i := range sums {
				mine := slices.Repeat([]int{c.Rank() + i}, len(sums)-i)
				if sums[i] = blank(len(mine)); persistent {
					requests = append(requests, mpi.AllreduceInit(c, mine, sums[i], mpi.Sum))
				} else {
					requests = append(requests, mpi.Iallreduce(c, mine, sums[i], mpi.Sum))
				}
			}
			if persistent {
				noError(mpi.StartAll(requests...))
			}
			noError(mpi.WaitAll(requests...))
			for i, sum := range sums {
				expectAll(sum, slices.Repeat([]int{3 + 3*i}, len(sum))...)
			}
		}
	})
}

func TestPersistentAlltoallvInPlaceSendsTheLatestData(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		data, counts := make([]int, 3), []int{1, 1, 1}
		r := mpi.AlltoallvInit(c, data, counts, data, counts)
		clear(counts) // the request has its own
		for round := range 2 {
			copy(data, series(100*round+10*c.Rank(), 3))
			noError(errors.Join(r.Start(), mpi.WaitAll(r)))
			at := 100*round + c.Rank()
			expectAll(data, at, at+10, at+20)
		}
		invalid := mpi.BcastInit(c, data, 3)
		expectError(invalid.Start(), mpi.ErrRank)
	})
}

func TestRestartingACollectiveAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector turns the pools off")
	}
	const rounds = 200
	for _, cfg := range []mpi.Config{{NP: 2}, {NP: 2, Instances: 2}} {
		var before, after runtime.MemStats
		started := 0
		noError(runJob(cfg, checked(func(world *mpi.Comm) {
			requests := requestsOf(everyForm(ring(world), make([]int, 8), 4))
			for _, stats := range []*runtime.MemStats{&before, &after} {
				for range rounds {
					for _, r := range requests {
						noError(r.Start())
						valueOf(r.Wait())
					}
				}
				if world.Rank() == 0 {
					runtime.ReadMemStats(stats)
					started = rounds * len(requests)
				}
			}
		})))
		// A rank that has to park leaves the next steps to a goroutine, which is an allocation or two.
		if got := int(after.Mallocs - before.Mallocs); got > started/8 && runtime.GOMAXPROCS(0) > 1 {
			t.Errorf("%+v: %d allocations in %d starts", cfg, got, started)
		}
	}
}
