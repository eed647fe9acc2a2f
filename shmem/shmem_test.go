package shmem_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

func TestHeap(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	onEveryDevice(t, 3, func(pe *shmem.PE) {
		small := must(shmem.Alloc[byte](pe, 1))
		a := must(shmem.AllocAligned[int64](pe, 5000, 4096))
		equal(reflect.ValueOf(a.Local()).Pointer()%4096, 0)
		check(a.Put((pe.Rank()+1)%3, 0, series(1, 5000)))

		// Two of these would not fit, so it has to grow where it is.
		grown := must(a.Realloc(7000))
		same(grown.Local(), append(series(1, 5000), make([]int64, 2000)...)...)
		fails(errOf(grown.Realloc(9000)), shmem.ErrNoMem, "SHMEM_SYMMETRIC_SIZE")
		fails(errOf(shmem.Alloc[int64](pe, 2000)), shmem.ErrNoMem, "which has 65536 bytes")
		equal(must(grown.GetOne(0, 4999)), 5000)

		stale := grown.Local()
		check(grown.Free())
		check(small.Free())
		equal(grown.Local() == nil && grown.Direct(pe.Rank()) == nil, true)
		stale[len(stale)-1] = 1 // it stays mapped
		whole := must(shmem.Alloc[byte](pe, 64<<10))
		same(whole.Local(), make([]byte, 64<<10)...)
		check(whole.Free())

		first, _ := must(shmem.Alloc[int64](pe, 8)), must(shmem.Alloc[int64](pe, 8))
		copy(first.Local(), series(1, 8))
		moved := must(first.Realloc(9))
		same(moved.Local(), append(series(1, 8), 0)...)
		equal(must(moved.Realloc(0)).Len(), 0)
	})
}

func TestErrors(t *testing.T) {
	onEveryDevice(t, 3, func(pe *shmem.PE) {
		a := must(shmem.Alloc[int64](pe, 10))
		fails(a.Put(2, 8, make([]int64, 3)), shmem.ErrRange, "Put at PE 2: index out of range: 3 elements from index 8, and the array has 10")
		fails(a.Get(2, -1, nil), shmem.ErrRange, "")
		fails(a.PutOne(2, 10, 0), shmem.ErrRange, "")
		fails(a.GetNBI(2, math.MaxInt, make([]int64, 1)), shmem.ErrRange, "")
		fails(errOf(shmem.FetchAdd(a, 2, 10, 1)), shmem.ErrRange, "FetchAdd")
		fails(errOf(shmem.WaitUntil(a, 10, shmem.EQ, 1)), shmem.ErrRange, "")
		fails(errOf(shmem.WaitUntil(a, 0, 9, 1)), shmem.ErrArg, "comparison")
		fails(shmem.WaitUntilAll(a, 0, 3, nil, shmem.EQ, 1, 2), shmem.ErrCount, "2 values for 3")
		fails(a.Put(3, 0, nil), shmem.ErrRank, "3 is not in 0 to 2")
		fails(shmem.Inc(a, -1, 0), shmem.ErrRank, "")
		fails(a.PutStrided(2, 1, 3, make([]int64, 4), 1, 4), shmem.ErrRange, "3 apart")
		fails(a.PutStrided(2, 0, math.MaxInt, make([]int64, 4), 1, 4), shmem.ErrRange, "")
		fails(a.GetStrided(2, 0, 1, make([]int64, 4), 2, 3), shmem.ErrCount, "")
		fails(a.GetStrided(2, 0, 0, make([]int64, 4), 1, 3), shmem.ErrArg, "")
		fails(a.PutSignal(2, 0, nil, nil, 0, shmem.SignalSet, 1), shmem.ErrArg, "")
		fails(a.On(nil).PutOne(0, 0, 1), shmem.ErrArg, "On")
		check(a.Put(2, 10, nil))

		// Each of these fails on every PE, and leaves the heaps alike.
		fails(errOf(shmem.Alloc[int64](pe, 4+pe.Rank()/2)), shmem.ErrMismatch, "the length is 4 on PE 0 and 5 on PE 2")
		fails(errOf(shmem.Alloc[int64](pe, math.MaxInt)), shmem.ErrNoMem, "")
		fails(errOf(shmem.Alloc[int64](pe, -1)), shmem.ErrCount, "")
		fails(errOf(shmem.Alloc[string](pe, 1)), shmem.ErrType, "")
		fails(errOf(shmem.AllocAligned[int64](pe, 1, 24)), shmem.ErrArg, "power of two")
		if pe.Rank() == 1 {
			fails(errOf(shmem.Alloc[float64](pe, 1)), shmem.ErrMismatch, "kind")
			fails(a.Free(), shmem.ErrMismatch, "PE 0 called Alloc and PE 1 Free")
		} else {
			fails(errOf(shmem.Alloc[int64](pe, 1)), shmem.ErrMismatch, "kind")
			fails(errOf(shmem.Alloc[int64](pe, 1)), shmem.ErrMismatch, "PE 0 called Alloc and PE 1 Free")
		}
		b := must(shmem.Alloc[int64](pe, 3))
		check(b.PutOne(0, pe.Rank(), int64(pe.Rank()+1)))
		check(pe.Barrier())
		equal(must(b.GetOne(0, 1)), 2)

		check(a.Free())
		fails(a.Put(0, 0, nil), shmem.ErrFreed, "array")
		fails(errOf(shmem.Fetch(a, 0, 0)), shmem.ErrFreed, "")
		fails(a.Free(), shmem.ErrFreed, "")
		fails(errOf(a.Realloc(1)), shmem.ErrFreed, "")
	})
}

func TestAfterClose(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		pe := must(shmem.New(world))
		a := must(shmem.Alloc[int](pe, 1))
		local := a.Local()
		check(pe.Close())
		local[0]++ // it stays mapped
		for _, err := range []error{a.PutOne(0, 0, 1), pe.Barrier(), pe.Quiet(), a.Free(), errOf(shmem.Alloc[int](pe, 1)), pe.Close()} {
			fails(err, shmem.ErrFreed, "Close")
		}
		return world.Barrier()
	})
}

func TestSettings(t *testing.T) {
	start := func(world *mpi.Comm) error { return errOf(shmem.New(world)) }
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "lots")
	programs.Fails(t, start, `SHMEM_SYMMETRIC_SIZE is "lots"`)
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "900000T")
	programs.Fails(t, start, "out of memory")
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "1M")
	t.Setenv("MPJ_PRECONNECT", "perhaps")
	programs.Fails(t, start, "MPJ_PRECONNECT")
	t.Setenv("MPJ_PRECONNECT", "1")
	t.Setenv("SHMEM_INFO", "1")
	t.Setenv("SHMEM_VERSION", "1")
	programs.OnEveryDevice(t, 3, start, "OpenSHMEM 1.5", "(now 1048576)")
}

func TestWaitsAndTests(t *testing.T) {
	onEveryDevice(t, 4, func(pe *shmem.PE) {
		flags := must(shmem.Alloc[int32](pe, 5)) // PE p sets element p+1 of PE 0 to -p
		others := []bool{true, false, false, false}
		if pe.Rank() == 0 {
			equal(must(shmem.TestAny(flags, 1, 4, nil, shmem.LT, 0)), -1)
			same(must(shmem.TestSome(flags, 1, 4, nil, shmem.NE, 0)))
			equal(must(shmem.TestAll(flags, 1, 4, others, shmem.LT, 0)), false)
			equal(must(shmem.WaitUntilAny(flags, 1, 1, others[:1], shmem.LT, 0)), -1)
			equal(must(shmem.WaitUntilAny(flags, 1, 0, nil, shmem.LT, 0)), -1)
		}
		check(pe.Sync())
		if pe.Rank() != 0 {
			check(shmem.Set(flags, 0, pe.Rank()+1, int32(-pe.Rank())))
			return
		}
		equal(must(shmem.WaitUntilAny(flags, 1, 4, nil, shmem.LT, 0)) > 1, true)
		same(must(shmem.WaitUntilSome(flags, 1, 4, nil, shmem.LE, -3)), 4)
		check(shmem.WaitUntilAll(flags, 1, 4, others, shmem.EQ, 9, -1, -2, -3))
		same(must(shmem.TestSome(flags, 1, 4, others, shmem.GT, -3)), 2, 3)
		equal(must(shmem.Test(flags, 2, shmem.GE, 0)), false)
		equal(must(shmem.Test(flags, 2, shmem.GE, -1)), true)
		sum := 0
		for range 3 {
			sum += must(shmem.TestAny(flags, 1, 4, nil, shmem.LT, 0))
		}
		equal(sum, 2+3+4)
	})
}

func TestTeamsAndContexts(t *testing.T) {
	onEveryDevice(t, 5, func(pe *shmem.PE) {
		me, world, a := pe.Rank(), pe.World(), must(shmem.Alloc[int](pe, 1))
		row, column, err := world.Split2D(2)
		check(err)
		same([]int{row.Rank(), row.Size(), column.Rank(), column.Size()}, me%2, min(2, 5-me/2*2), me/2, 3-me%2)
		fails(errOf(world.SplitStrided(1, 2, 3)), shmem.ErrArg, "in a team of 5")
		fails(errOf(world.SplitStrided(0, 1, 1+me/4)), shmem.ErrMismatch, "the size")

		evens := must(world.SplitStrided(4, -2, 3))
		if me%2 == 1 {
			same([]int{evens.Rank(), evens.Size(), world.Translate(me, evens)}, -1, -1, -1)
			c := evens.NewContext()
			for _, err := range []error{evens.Sync(), c.Team().Free(), c.Fence(), c.Quiet(), c.Free(), a.On(c).PutOne(0, 0, 1)} {
				fails(err, shmem.ErrArg, "nil")
			}
		} else {
			same([]int{evens.Rank(), evens.Translate(0, world), world.Translate(1, evens), evens.Translate(0, column)}, 2-me/2, 4, -1, 2)
			c := evens.NewContext()
			check(a.On(c).PutOne((evens.Rank()+1)%3, 0, me+1))
			fails(a.On(c).PutOne(3, 0, 0), shmem.ErrRank, "0 to 2")
			check(c.Quiet())
			check(evens.Sync())
			equal(a.Local()[0], (me+2)%6+1)
			check(evens.Free())
			fails(a.On(c).PutOne(0, 0, 0), shmem.ErrFreed, "context")
			fails(evens.Sync(), shmem.ErrFreed, "team")
		}
		check(pe.Barrier())
		for target := range pe.Size() {
			direct := a.Direct(target)
			if equal(direct != nil, world.Translate(target, pe.Shared()) >= 0); direct != nil {
				equal(direct[0], must(a.GetOne(target, 0)))
			}
		}
	})
}

func TestCollectives(t *testing.T) {
	onEveryDevice(t, 3, func(pe *shmem.PE) {
		me, all, dst := pe.Rank(), pe.World(), make([]int64, 7)
		check(shmem.Broadcast(all, series(10*me, 2), dst, 1))
		same(dst[:3], 10, 11, 0)
		equal(must(shmem.Collect(all, series(10*me, me), dst)), 3)
		same(dst[:3], 10, 20, 21)
		fails(errOf(shmem.Collect(all, series(0, 2), dst[:7-me])), shmem.ErrCount, "has 5 elements, and needs 6")
		check(shmem.FCollect(all, series(10*me, 2), dst))
		same(dst, 0, 1, 10, 11, 20, 21, 0)
		check(shmem.Alltoall(all, series(10*me, 3), dst))
		same(dst[:3], int64(me), int64(10+me), int64(20+me))
		clear(dst)
		check(shmem.AlltoallStrided(all, series(10*me, 5), dst, 2, 3, 1))
		same(dst, int64(2*me), 0, 0, int64(10+2*me), 0, 0, int64(20+2*me))
		a := must(shmem.Alloc[int64](pe, 2))
		copy(a.Local(), series(me, 2))
		check(shmem.Reduce(all, a.Local(), a.Local(), mpi.Sum))
		same(a.Local(), 3, 6)
	})
}

func TestStructs(t *testing.T) {
	type particle struct {
		Position [40]float64
		Charge   int8
	}
	onEveryDevice(t, 2, func(pe *shmem.PE) {
		a, p := must(shmem.Alloc[particle](pe, 4)), particle{[40]float64{4: 2.5}, -1}
		check(a.PutOne(1-pe.Rank(), 0, p))
		check(a.PutStrided(1-pe.Rank(), 1, 2, []particle{p, p}, 1, 2))
		check(pe.Barrier())
		same(a.Local(), p, p, particle{}, p)
		equal(must(a.GetOne(1-pe.Rank(), 3)), p)
	})
}

func TestSmallOperationsDoNotAllocate(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	for _, device := range []string{"smpdev", "niodev"} {
		mpitest.RunConfig(t, mpi.Config{NP: 2, Device: device}, asPE(func(pe *shmem.PE) {
			a, locks := must(shmem.Alloc[int64](pe, 1)), must(shmem.NewLocks(pe, 2))
			if pe.Rank() != 0 {
				return
			}
			must(shmem.Fetch(a, 1, 0)) // connects
			equal(testing.AllocsPerRun(1000, func() {
				check(a.PutOne(1, 0, 1))
				check(shmem.Inc(a, 1, 0))
				must(shmem.WaitUntil(a, 0, shmem.EQ, 0))
				if device == "smpdev" { // a wait for the network would count what its reader allocates
					check(locks.Lock(1))
					must(shmem.FetchAdd(a, 1, 0, 1))
					check(locks.Unlock(1))
				}
			}), 0)
		}))
	}
}

func TestAnyStarvesNoElement(t *testing.T) {
	mpitest.Run(t, 1, asPE(func(pe *shmem.PE) {
		a, seen := must(shmem.Alloc[int](pe, 4)), make([]bool, 4)
		for range 100 {
			seen[must(shmem.TestAny(a, 0, 2, nil, shmem.EQ, 0))] = true
			seen[must(shmem.TestAny(a, 2, 2, nil, shmem.EQ, 0))] = true
		}
		same(seen, true, true, true, true)
		clear(seen)
		for range 4 {
			must(shmem.TestSome(a, 0, 4, nil, shmem.EQ, 0))
			seen[must(shmem.TestAny(a, 0, 4, nil, shmem.EQ, 0))] = true
		}
		same(seen, true, true, true, true)
	}))
}
