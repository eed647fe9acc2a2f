package shmem_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

func TestEveryTicketIsDrawnOnce(t *testing.T) {
	const np, workers, draws = 4, 3, 60
	onEveryDevice(t, np, func(pe *shmem.PE) {
		counter := must(shmem.Alloc[int64](pe, 1))
		mine := make([]int64, workers*draws)
		var wg sync.WaitGroup
		for w := range workers {
			wg.Go(func() {
				for i := range draws {
					ticket, err := shmem.FetchInc(counter, 0, 0)
					if mine[w*draws+i] = ticket; err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		all := make([]int64, np*len(mine))
		check(shmem.FCollect(pe.World(), mine, all))
		slices.Sort(all)
		same(all, series(0, len(all))...)
	})
}

func neighboursInAWord[T shmem.Integer](pe *shmem.PE) {
	const rounds = 300
	a := must(shmem.Alloc[T](pe, pe.Size()+1))
	for range rounds {
		check(shmem.Add(a, 1, pe.Rank(), T(pe.Rank()+1)))
		check(shmem.Add(a, 1, pe.Size(), ^T(0)))
	}
	check(pe.Barrier())
	equal(must(shmem.Fetch(a, 1, pe.Rank())), T(rounds*(pe.Rank()+1)))
	equal(must(shmem.Fetch(a, 1, pe.Size())), T(-rounds*pe.Size()))
	check(shmem.Set(a, 1, pe.Rank(), ^T(1)))
	check(pe.Fence())
	equal(must(shmem.CompareSwap(a, 1, pe.Rank(), ^T(1), 3)), ^T(1))
	equal(must(shmem.Fetch(a, 1, pe.Rank())), 3)
}

func TestAtomicsOfEveryWidth(t *testing.T) {
	onEveryDevice(t, 4, func(pe *shmem.PE) {
		neighboursInAWord[int8](pe)
		neighboursInAWord[uint16](pe)
		neighboursInAWord[int32](pe)
		floats := must(shmem.Alloc[float32](pe, 4))
		equal(must(shmem.Swap(floats, 3, pe.Rank(), -1.5)), 0)
		equal(must(shmem.Fetch(floats, 3, pe.Rank())), -1.5)
	})
}

func TestLocksExclude(t *testing.T) {
	const np, rounds = 4, 40
	onEveryDevice(t, np, func(pe *shmem.PE) {
		locks, counts := must(shmem.NewLocks(pe, 2)), must(shmem.Alloc[int](pe, 2))
		for round := range rounds {
			i := round % 2
			if round%3 != 0 || !must(locks.TryLock(i)) {
				check(locks.Lock(i))
			}
			// The counts live away from the locks, so only Unlock's Quiet orders them.
			check(counts.PutOne(3, i, must(counts.GetOne(3, i))+1))
			check(locks.Unlock(i))
		}
		check(pe.Barrier())
		equal(must(counts.GetOne(3, 0))+must(counts.GetOne(3, 1)), np*rounds)

		if pe.Rank() == 2 {
			check(locks.Lock(0))
		}
		check(pe.Barrier())
		equal(must(locks.TryLock(0)), false)
		if pe.Rank() != 2 {
			fails(locks.Unlock(0), shmem.ErrSync, "does not hold")
		}
		fails(locks.Lock(2), shmem.ErrRange, "lock 2 of 2")
	})
}

func TestASignalFollowsItsData(t *testing.T) {
	onEveryDevice(t, 3, func(pe *shmem.PE) {
		data, signal := must(shmem.Alloc[int64](pe, 1<<17)), must(shmem.Alloc[uint64](pe, 2))
		next, previous := (pe.Rank()+1)%3, (pe.Rank()+2)%3
		for i, n := range []int{1, 100, 2000, 1 << 17, 5, 1 << 15, 1 << 17, 1 << 17} {
			round := uint64(i + 1)
			if i%2 == 0 {
				check(data.PutNBI(next, 0, series(i, n)))
				check(pe.Fence())
				check(signal.PutOne(next, 0, round))
			} else {
				check(data.PutSignal(next, 0, series(i, n), signal, 0, shmem.SignalSet, round))
			}
			equal(must(shmem.WaitUntil(signal, 0, shmem.GE, round)), round)
			same(data.Local()[:n], series(i, n)...)
			check(shmem.Inc(signal, previous, 1))
			must(shmem.WaitUntil(signal, 1, shmem.EQ, round))
		}
	})
}

// Two goroutines share a context, and each one's Quiet must cover its own puts.
func TestQuietFromSeveralGoroutines(t *testing.T) {
	onEveryDevice(t, 2, func(pe *shmem.PE) {
		a := must(shmem.Alloc[int64](pe, 2*2000))
		var wg sync.WaitGroup
		for w := range 2 {
			wg.Go(func() {
				got := make([]int64, 2000)
				for i := range 30 {
					for _, err := range []error{a.PutNBI(1-pe.Rank(), w*2000, series(i, 2000)), pe.Quiet(), a.GetNBI(1-pe.Rank(), w*2000, got), pe.Quiet()} {
						if err != nil {
							t.Error(err)
						}
					}
					if !slices.Equal(got, series(i, 2000)) {
						t.Errorf("round %d read %d", i, got[0])
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestMoreNonBlockingGetsThanMayBePending(t *testing.T) {
	const n = 1100
	onEveryDevice(t, 2, func(pe *shmem.PE) {
		a, got := must(shmem.Alloc[int64](pe, n)), make([]int64, n)
		copy(a.Local(), series(1, n))
		check(pe.Barrier())
		for i := range n {
			check(a.GetNBI(1-pe.Rank(), i, got[i:i+1]))
		}
		check(pe.Quiet())
		same(got, series(1, n)...)
	})
}

// Goroutines share what is gathered for a target, over many messages' worth.
func TestStreamsFromSeveralGoroutines(t *testing.T) {
	const workers, n = 3, 5000
	onEveryDevice(t, 2, func(pe *shmem.PE) {
		a, total := must(shmem.Alloc[int64](pe, workers*n)), must(shmem.Alloc[int](pe, 1))
		var wg sync.WaitGroup
		for w := range workers {
			wg.Go(func() {
				c := pe.World().NewContext()
				mine, sum := a.On(c), total.On(c)
				for i := w * n; i < (w+1)*n; i++ {
					check(mine.PutOne(1-pe.Rank(), i, -1))
					check(c.Fence())
					check(mine.PutOne(1-pe.Rank(), i, int64(i)))
					check(shmem.Inc(sum, 0, 0))
				}
				check(c.Free())
			})
		}
		wg.Wait()
		check(pe.Sync())
		same(a.Local(), series(0, workers*n)...)
		equal(must(shmem.Fetch(total, 0, 0)), 2*workers*n)
	})
}

// The target makes no call until the origin is done, and the origin none after its last put.
func TestNeitherSideNeedsToCall(t *testing.T) {
	eachDevice(t, 2, func(t *testing.T, cfg mpi.Config) {
		var done, seen atomic.Bool
		idle := func(until *atomic.Bool) {
			for !until.Load() && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}
		mpitest.RunConfig(t, cfg, asPE(func(pe *shmem.PE) {
			a, locks := must(shmem.Alloc[int64](pe, 1<<16)), must(shmem.NewLocks(pe, 1))
			if pe.Rank() == 0 {
				idle(&done)
				must(shmem.WaitUntil(a, 0, shmem.EQ, 9))
				seen.Store(true)
				return
			}
			defer done.Store(true)
			check(locks.Lock(0))
			check(a.Put(0, 0, series(0, 1<<16)))
			check(locks.Unlock(0))
			equal(must(shmem.FetchAdd(a, 0, 77, 1)), 77)
			for i := range int64(10) {
				check(a.PutOne(0, 0, i))
			}
			done.Store(true)
			idle(&seen)
		}))
	})
}
