package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func expectDeep[T any](got, want T) { noError(wantValue("value", nil, got, want)) }

// sliceOf returns a slice whose length differs from rank to rank.
func sliceOf(rank int) []int { return series(rank, sizes[rank%len(sizes)]) }

// twoGroups returns an intercommunicator between the world's first two ranks and the rest.
func twoGroups(world *mpi.Comm) *mpi.Comm {
	side := min(world.Rank()/2, 1)
	return valueOf(valueOf(world.Split(side, 0)).IntercommCreate(0, world, 2-2*side, 0))
}

func TestSlicesOfUnknownLengths(t *testing.T) {
	onRanks(t, 5, func(c *mpi.Comm) {
		mine := sliceOf(c.Rank())
		var all [][]int
		for root := range c.Size() {
			all = append(all, sliceOf(root))
			expectAll(valueOf(mpi.BcastSlice(c, mine, root)), all[root]...)
		}
		if got := valueOf(mpi.GatherSlices(c, mine, 2)); c.Rank() == 2 {
			expectDeep(got, all)
		} else {
			expect(got == nil, true)
		}
		got := valueOf(mpi.AllgatherSlices(c, mine))
		_ = append(got[1], untouched)
		expectDeep(got, all)

		left, right := cycle(c)
		theirs, status, err := mpi.SendrecvSlice(c, mine, right, 3, mpi.AnySource, 3)
		noError(wantSlice("SendrecvSlice", err, theirs, all[left]))
		expect(status, mpi.Status{Source: left, Tag: 3, Count: len(theirs)})

		expectError(errorOf(mpi.BcastSlice(c, []string{""}, 0)), mpi.ErrType)
		expectError(errorOf(mpi.GatherSlices(c, mine, 5)), mpi.ErrRank)
		inter := twoGroups(c)
		expectDeep(valueOf(mpi.AllgatherSlices(inter, sliceOf(inter.Rank()))), all[:inter.RemoteSize()])
	})
}

func TestWrongAllgatherSizeNamesTheRemedy(t *testing.T) {
	noError(runJob(mpi.Config{NP: 2}, checked(func(c *mpi.Comm) {
		err := mpi.Allgather(c, blank(3), blank(5))
		expectError(err, mpi.ErrCount)
		expectText(err, "send has 3 elements and recv has 5", "AllgatherSlices")
	})))
	for instances := 1; instances <= 2; instances++ {
		err := runJob(mpi.Config{NP: 2, Instances: instances}, func(c *mpi.Comm) error {
			if err := mpi.Allgather(c, blank(3+c.Rank()), blank(6+2*c.Rank())); !errors.Is(err, mpi.ErrRevoked) {
				return err
			}
			return nil
		})
		expectText(err, " 3", " 4", "AllgatherSlices")
	}
}

func TestAlltoallSparse(t *testing.T) {
	// Every rank can work out what any other sends in a round.
	sends := func(round, rank, peers int) map[int][]int {
		random, send := rand.New(rand.NewPCG(uint64(round), uint64(rank))), map[int][]int{}
		for range random.IntN(4) {
			send[random.IntN(peers)] = series(random.IntN(999), sizes[random.IntN(len(sizes))])
		}
		return send
	}
	rounds := func(c *mpi.Comm, peers int) {
		for round := range 12 {
			want := map[int][]int{}
			for rank := range peers {
				if block, ok := sends(round, rank, c.Size())[c.Rank()]; ok {
					want[rank] = block
				}
			}
			send := sends(round, c.Rank(), peers)
			send[mpi.ProcNull] = blank(1)
			expectDeep(valueOf(mpi.AlltoallSparse(c, send)), want)
		}
	}
	body := func(c *mpi.Comm) {
		stray := mpi.Irecv(c, blank(1), mpi.AnySource, mpi.AnyTag)
		rounds(c, c.Size())
		inter := twoGroups(c)
		rounds(inter, inter.RemoteSize())
		stray.Cancel()
		expectError(errorOf(stray.Wait()), mpi.ErrCancelled)
	}
	onRanks(t, 5, body)
	noError(runJob(mpi.Config{NP: 5, Check: true}, checked(body)))
}

func TestAlltoallSparseFailures(t *testing.T) {
	onRanks(t, 3, func(world *mpi.Comm) {
		expectError(errorOf(mpi.AlltoallSparse(world, map[int][]int{3: nil})), mpi.ErrRank)
		if c := valueOf(world.Dup()); c.Rank() == 0 {
			expectError(errorOf(mpi.AlltoallSparse(c, map[int][]float64{})), mpi.ErrType)
		} else {
			expectError(errorOf(mpi.AlltoallSparse(c, map[int][]int{0: {1}})), mpi.ErrRevoked)
		}
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		if c := valueOf(world.Dup()); c.Rank() == 0 {
			expectError(errorOf(mpi.AlltoallSparse(c.WithContext(ctx), map[int][]int{2: {1}})), context.Canceled)
		} else if c.Rank() == 1 {
			expectError(errorOf(mpi.AlltoallSparse(c, map[int][]int{2: {1}})), mpi.ErrRevoked)
		}
		noError(world.Barrier())
	})
}

func TestDeathEndsASparseExchange(t *testing.T) {
	surviving(t, 4, func(world *mpi.Comm) error {
		if world.Rank() == 3 {
			return errDies
		}
		_, right := cycle(world)
		return wantError("AlltoallSparse", errorOf(mpi.AlltoallSparse(world, map[int][]int{right: blank(1 << 15)})), mpi.ErrProcFailed)
	})
}

func TestDistGraphCreateOfARingNeedsNoTables(t *testing.T) {
	const np = 1000
	var before, after runtime.MemStats
	noError(runJob(mpi.Config{NP: np}, checked(func(c *mpi.Comm) {
		note := func(stats *runtime.MemStats) {
			if noError(c.Barrier()); c.Rank() == 0 {
				runtime.ReadMemStats(stats)
			}
			noError(c.Barrier())
		}
		left, right := cycle(c)
		note(&before)
		ring := valueOf(c.DistGraphCreate([]int{c.Rank()}, []int{1}, []int{right}, nil, false))
		note(&after)
		sources, _, err := ring.DistGraphNeighbors()
		noError(wantSlice("sources", err, sources, []int{left}))
	})))
	if each := (after.TotalAlloc - before.TotalAlloc) / np; each > 24*np {
		t.Errorf("each rank allocated %d bytes, which is more than a slice for every rank", each)
	}
}

func BenchmarkTwoPartnersAmong1024(b *testing.B) {
	for name, call := range inOrder(map[string]func(c *mpi.Comm, left, right int) error{
		"AlltoallSparse": func(c *mpi.Comm, left, right int) error {
			return errorOf(mpi.AlltoallSparse(c, map[int][]int{left: {1}, right: {2}}))
		},
		"AlltoallSlices": func(c *mpi.Comm, left, right int) error {
			send := make([][]int, c.Size())
			send[left], send[right] = []int{1}, []int{2}
			return errorOf(mpi.AlltoallSlices(c, send))
		},
	}) {
		b.Run(name, func(b *testing.B) {
			noError(runJob(mpi.Config{NP: 1024}, checked(func(c *mpi.Comm) {
				if noError(c.Barrier()); c.Rank() == 0 {
					b.ResetTimer()
				}
				left, right := cycle(c)
				for range b.N {
					noError(call(c, left, right))
				}
			})))
		})
	}
}

func TestFlat(t *testing.T) {
	type metres float64
	type point struct {
		X  metres
		YZ [2]float64
	}
	points := []point{{1, [2]float64{2, 3}}, {4, [2]float64{5, 6}}}
	flat := valueOf(mpi.Flat[float64](points))
	expectAll(flat, 1, 2, 3, 4, 5, 6)
	flat[5] = 7
	expect(points[1].YZ[1], 7)
	expectAll(valueOf(mpi.Flat[[2]int8]([][4]int8{{1, 2, 3, 4}})), [2]int8{1, 2}, [2]int8{3, 4})
	expectAll(valueOf(mpi.Flat[int]([][3]int(nil))))
	type mixed struct {
		F float64
		I int64
	}
	type padded struct {
		_ [0]int32
		A [3]int8
	}
	for i, err := range []error{
		errorOf(mpi.Flat[float64]([]mixed{})), errorOf(mpi.Flat[byte](flat)), errorOf(mpi.Flat[[2]float64](points)),
		errorOf(mpi.Flat[int8]([]padded{})), errorOf(mpi.Flat[*int]([][2]*int{})), errorOf(mpi.Flat[point](flat)),
	} {
		noError(wantError(fmt.Sprint("case ", i), err, mpi.ErrType))
	}
	expectAll(valueOf(mpi.Flat[mixed]([][2]mixed{{{1, 2}, {3, 4}}})), mixed{1, 2}, mixed{3, 4})
}
