package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// onWindows runs body with a window of n elements on each rank, on every device,
// once as usual and once with every message a rendezvous.
func onWindows(t *testing.T, np, n int, body func(world *mpi.Comm, win *mpi.Win[int]) error) {
	t.Helper()
	for _, eager := range []int{0, -1} {
		withConfig(t, mpi.Config{NP: np, EagerLimit: eager}, func(world *mpi.Comm) (err error) {
			var win *mpi.Win[int]
			if eager == 0 {
				win, err = mpi.WinCreate(world, make([]int, n))
			} else {
				win, err = mpi.WinAllocate[int](world, n)
			}
			if err == nil {
				err = body(world, win)
			}
			if err != nil {
				return err
			}
			return win.Free()
		})
	}
}

// A winStep is one operation. Each side is blocks of Block elements, with gaps between them.
type winStep struct {
	Kind, Op, Target, Index, Blocks, Block, OwnGap, TargetGap, First int
}

const winLane = 30000

var winSteps = rapid.Custom(func(t *rapid.T) winStep {
	upTo := func(n int) int { return rapid.IntRange(0, n).Draw(t, "") }
	return winStep{
		upTo(5), upTo(3), upTo(2), upTo(9), rapid.SampledFrom([]int{0, 1, 3, 700, 5900}).Draw(t, ""),
		1 + upTo(2), upTo(1), upTo(2), upTo(1000),
	}
})

func (s winStep) run(win *mpi.Win[int], base int, model []int) error {
	own, err1 := mpi.TypeVector(s.Blocks, s.Block, s.Block+s.OwnGap, mpi.TypeOf[int]())
	far, err2 := mpi.TypeVector(s.Blocks, s.Block, s.Block+s.TargetGap, mpi.TypeOf[int]())
	var opts []mpi.Option
	if s.OwnGap > 0 {
		opts = append(opts, mpi.As(own, 1))
	}
	if s.TargetGap > 0 {
		opts = append(opts, mpi.TargetAs(far, 1))
	}
	op := []mpi.Op[int]{mpi.Sum[int], mpi.Max[int], mpi.BXor[int], mpi.Replace[int]}[s.Op]
	combine := func(a, b int) int { return []int{a + b, max(a, b), a ^ b, b}[s.Op] }
	src := series(s.First, s.Blocks*(s.Block+s.OwnGap))
	got, want := make([]int, len(src)), make([]int, len(src))
	each := func(f func(own int, far *int)) {
		for i := range s.Blocks * s.Block {
			f(i+i/s.Block*s.OwnGap, &model[s.Index+i+i/s.Block*s.TargetGap])
		}
	}
	var err error
	switch at := base + s.Index; s.Kind {
	case 0:
		err = cmp.Or(win.Put(s.Target, at, src, opts...), win.Flush(s.Target))
		each(func(i int, far *int) { *far = src[i] })
	case 1:
		err = cmp.Or(win.Get(s.Target, at, got, opts...), win.FlushLocal(s.Target))
		each(func(i int, far *int) { want[i] = *far })
	case 2: // the next accumulate follows it without a Flush
		err = win.Accumulate(s.Target, at, src, op, opts...)
		each(func(i int, far *int) { *far = combine(*far, src[i]) })
		fallthrough
	case 3:
		err = cmp.Or(err, win.GetAccumulate(s.Target, at, nil, got, mpi.NoOp, opts...), win.FlushAll())
		each(func(i int, far *int) { want[i] = *far })
	case 4:
		err = cmp.Or(win.GetAccumulate(s.Target, at, src, got, op, opts...), win.FlushLocalAll())
		each(func(i int, far *int) { want[i], *far = *far, combine(*far, src[i]) })
	case 5:
		old := model[s.Index]
		next := combine(old, s.First)
		got, want = make([]int, 3), []int{old, next, next}
		var missed, hit error
		got[0], err = win.FetchAndOp(s.Target, at, s.First, op)
		got[1], missed = win.CompareAndSwap(s.Target, at, next+1, 5)
		got[2], hit = win.CompareAndSwap(s.Target, at, next, -s.First)
		model[s.Index], err = -s.First, cmp.Or(err, missed, hit)
	}
	return wantSlice(fmt.Sprintf("%+v", s), cmp.Or(err1, err2, err), got, want)
}

func TestWindowAgainstSequentialModel(t *testing.T) {
	programs := rapid.SliceOfN(winSteps, 100, 100)
	onWindows(t, 3, 3*winLane, func(world *mpi.Comm, win *mpi.Win[int]) error {
		model, want := make([]int, 3*winLane), make([]int, 3*winLane)
		err := win.LockAll()
		for _, s := range programs.Example(world.Rank()) {
			err = cmp.Or(err, s.run(win, world.Rank()*winLane, model[s.Target*winLane:]))
		}
		if err != nil {
			return err
		}
		err = cmp.Or(win.UnlockAll(), mpi.Alltoall(world, model, want))
		return wantSlice("the window", err, win.Local(), want)
	})
}

func TestWindowFence(t *testing.T) {
	const n = 40000
	onWindows(t, 4, n+1, func(world *mpi.Comm, win *mpi.Win[int]) error {
		me, got := world.Rank(), make([]int, n)
		err := errors.Join(
			win.Fence(), win.Put((me+1)%4, 0, series(me, n)), win.Put(mpi.ProcNull, 0, got), win.Accumulate(2, n, []int{me}, mpi.Sum),
			win.Fence(), win.Get((me+2)%4, 0, got),
			win.Fence())
		if me == 2 {
			err = wantSlice("the sum", err, win.Local()[n:], []int{6})
		}
		return wantSlice("Get", wantSlice("Put", err, win.Local()[:n], series((me+3)%4, n)), got, series((me+1)%4, n))
	})
}

func TestWindowPostStartCompleteWait(t *testing.T) {
	onWindows(t, 4, 2, func(world *mpi.Comm, win *mpi.Win[int]) error {
		left, right := (world.Rank()+3)%4, (world.Rank()+1)%4
		both, err := win.Group().Incl(left, right)
		for round := 0; round < 10 && err == nil; round++ {
			v := []int{10*round + world.Rank()}
			err = errors.Join(win.Post(both), win.Start(both), win.Put(left, 1, v), win.Put(right, 0, v),
				wantError("a Put outside the group", win.Put(world.Rank(), 0, v), mpi.ErrSync), win.Complete())
			if round%2 == 0 {
				err = cmp.Or(err, win.Wait())
			}
			for done := round%2 == 0; !done && err == nil; {
				done, err = win.Test()
			}
			err = wantSlice("the halo", err, win.Local(), []int{10*round + left, 10*round + right})
		}
		return err
	})
}

func TestWindowContention(t *testing.T) {
	const np, rounds = 4, 25
	onWindows(t, np, 4, func(world *mpi.Comm, win *mpi.Win[int]) (err error) {
		pair, tickets := make([]int, 2), make([]int, rounds)
		for round := 0; round < rounds && err == nil; round++ {
			// Only the lock keeps the two elements equal.
			err = errors.Join(win.Lock(mpi.LockExclusive, 1), win.Get(1, 0, pair[:1]), win.Flush(1))
			pair[0]++
			err = errors.Join(err, win.Put(1, 0, pair[:1]), win.Flush(1), win.Put(1, 1, pair[:1]), win.Unlock(1),
				win.LockAll(), win.Get(1, 0, pair), win.Accumulate(1, 3, []int{2}, mpi.Sum))
			var fetchErr error
			tickets[round], fetchErr = win.FetchAndOp(1, 2, 1, mpi.Sum)
			err = wantSlice("the pair", errors.Join(err, fetchErr, win.UnlockAll()), pair[:1], pair[1:])
		}
		if err != nil {
			return err
		}
		all := make([]int, np*rounds)
		err = mpi.Allgather(world, tickets, all)
		if world.Rank() == 1 {
			err = wantSlice("the counts", err, win.Local(), []int{np * rounds, np * rounds, np * rounds, 2 * np * rounds})
		}
		slices.Sort(all)
		// A shared lock lets every rank in at once.
		return wantSlice("the tickets", errors.Join(err, win.Lock(mpi.LockShared, 0), world.Barrier(), win.Unlock(0)), all, series(0, np*rounds))
	})
}

func TestWindowErrors(t *testing.T) {
	onEveryDevice(t, 3, func(world *mpi.Comm) error {
		me, one := world.Rank(), []int{1}
		_, negative := mpi.WinAllocate[int](world, 1-me)
		_, huge := mpi.WinAllocate[byte](world, me/2*(math.MaxInt/4))
		_, pointers := mpi.WinAllocate[string](world, 1)
		win, err := mpi.WinAllocate[int](world, 4*me)
		if err != nil {
			return err
		}
		sparse, _ := mpi.TypeVector(2, 1, 8, mpi.TypeOf[int]())
		twice, _ := mpi.TypeVector(2, 1, 0, mpi.TypeOf[int]())
		_, sumErr := mpi.AllreduceOne(world, 1, mpi.Replace)
		_, testErr := win.Test()
		return errors.Join(
			wantError("a negative length on one rank", negative, mpi.ErrCount),
			wantError("too much on one rank", huge, mpi.ErrNoMem),
			wantError("strings", pointers, mpi.ErrType),
			wantError("Replace in a collective", sumErr, mpi.ErrArg),
			wantError("TargetAs in a send", mpi.Send(world, one, 0, 0, mpi.TargetAs(sparse, 1)), mpi.ErrArg),
			wantError("Put before any epoch", win.Put(2, 0, one), mpi.ErrSync),
			wantError("Unlock", win.Unlock(2), mpi.ErrSync),
			wantError("UnlockAll", win.UnlockAll(), mpi.ErrSync),
			wantError("Complete", win.Complete(), mpi.ErrSync),
			wantError("Wait", win.Wait(), mpi.ErrSync),
			wantError("Test", testErr, mpi.ErrSync),
			wantError("FlushAll", win.FlushAll(), mpi.ErrSync),
			win.Lock(mpi.LockShared, 2),
			wantError("Lock twice", win.Lock(mpi.LockShared, 2), mpi.ErrSync),
			wantError("Get from another target", win.Get(1, 0, one), mpi.ErrSync),
			wantError("Fence under Lock", win.Fence(), mpi.ErrSync),
			wantError("Free under Lock", win.Free(), mpi.ErrSync),
			win.Unlock(2),
			wantError("Put after Unlock", win.Put(2, 0, one), mpi.ErrSync),
			win.Fence(),
			wantError("Flush under Fence", win.Flush(2), mpi.ErrSync),
			wantError("no such rank", win.Put(3, 0, one), mpi.ErrRank),
			wantError("an empty part", win.Put(0, 0, one), mpi.ErrRange),
			wantError("past the end", win.Get(1, 4, one), mpi.ErrRange),
			wantError("a negative index", win.Get(1, -1, one), mpi.ErrRange),
			wantError("a datatype past the end", win.Put(2, 0, series(0, 2), mpi.TargetAs(sparse, 1)), mpi.ErrRange),
			wantError("an element twice", win.Put(2, 0, series(0, 2), mpi.TargetAs(twice, 1)), mpi.ErrBuffer),
			wantError("unequal sides", win.Put(2, 0, one, mpi.TargetAs(mpi.TypeOf[int](), 2)), mpi.ErrCount),
			wantError("another type", win.Put(2, 0, one, mpi.TargetAs(mpi.TypeOf[float64](), 1)), mpi.ErrType),
			wantError("a user's operation", win.Accumulate(2, 0, one, mpi.NewOp(func(_, _ []int) {}, true)), mpi.ErrArg),
			wantError("no operation", win.Accumulate(2, 0, one, nil), mpi.ErrArg),
			win.Put(2, me, one),
			wantError("Lock with Puts unfenced", win.LockAll(), mpi.ErrSync),
			wantError("Free with Puts unfenced", win.Free(), mpi.ErrSync),
			win.Fence(), win.Free(),
			wantError("Put after Free", win.Put(2, 0, one), mpi.ErrFreed),
			wantError("Fence after Free", win.Fence(), mpi.ErrFreed),
			wantError("Free twice", win.Free(), mpi.ErrFreed))
	})
}

func TestSharedWindow(t *testing.T) {
	onEveryDevice(t, 4, func(world *mpi.Comm) error {
		near, err := world.SplitShared(0)
		if err != nil {
			return err
		}
		// Only hybdev's processes share memory, which it shows on any allocated window.
		probe, err := mpi.WinAllocate[int](world, 1)
		if err != nil {
			return err
		}
		if probe.Shared(0) != nil && probe.Shared(3) != nil {
			near = world
		} else {
			_, err = mpi.WinAllocateShared[int](world, 1)
			err = wantError("ranks that share no memory", err, mpi.ErrComm)
		}
		win, winErr := mpi.WinAllocateShared[int](near, near.Rank()+1)
		if err := cmp.Or(err, winErr); err != nil {
			return err
		}
		me, total := near.Rank(), near.Size()*(near.Size()+1)/2
		copy(win.Local(), series(me*(me+1)/2, me+1))
		err = wantSlice("the parts end to end", win.Fence(), win.Shared(mpi.ProcNull), series(0, total))
		err = wantSlice("the last part", err, win.Shared(near.Size()-1), series(total-near.Size(), near.Size()))
		return cmp.Or(err, win.Sync(), win.Free(), probe.Free())
	})
}

func TestWindowOfStructs(t *testing.T) {
	type loc = mpi.Loc[float32]
	onEveryDevice(t, 3, func(world *mpi.Comm) error {
		win, err := mpi.WinAllocate[loc](world, 3000)
		if err != nil {
			return err
		}
		me, got := world.Rank(), make([]loc, 3000)
		value, _ := mpi.TypeCreateResized(mpi.TypeOf[float32](), 0, mpi.TypeOf[loc]().Size())
		err = errors.Join(
			win.Fence(), win.Accumulate(2, 0, slices.Repeat([]loc{{Value: float32(1 + me%2), Index: me}}, 3000), mpi.MaxLoc),
			wantError("an accumulate of fields", win.Accumulate(2, 0, got, mpi.Replace, mpi.As(value, 2), mpi.TargetAs(value, 2)), mpi.ErrType),
			win.Fence(), win.Get(2, 1, got[1:]), win.Get(2, 0, got[:1], mpi.As(value, 1), mpi.TargetAs(value, 1)),
			win.Fence(), win.Free())
		return wantSlice("MaxLoc", err, got, append([]loc{{Value: 2}}, slices.Repeat([]loc{{Value: 2, Index: 1}}, 2999)...))
	})
}

// The messages of Post and Complete are not requests that the program leaked.
func TestWindowEpochsPassTheCheck(t *testing.T) {
	withConfig(t, mpi.Config{NP: 2, Check: true, EagerLimit: -1}, func(world *mpi.Comm) error {
		win, err := mpi.WinAllocate[int](world, 2)
		if err != nil {
			return err
		}
		me, all := world.Rank(), win.Group()
		err = errors.Join(win.Post(all), win.Start(all), win.Put(1-me, 1, []int{me + 5}), win.Complete(), win.Wait())
		return errors.Join(wantSlice("Put", err, win.Local(), []int{0, 6 - me}), win.Free())
	})
}

func TestGetAccumulateInPlace(t *testing.T) {
	withConfig(t, mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		win, err := mpi.WinCreate(world, []int{1, 2})
		if err != nil {
			return err
		}
		other, v := 1-world.Rank(), []int{10, 20, 30}
		err = errors.Join(win.Fence(), win.GetAccumulate(other, 0, v[:2], v[:2], mpi.Sum), win.Fence(),
			wantError("a result that overlaps the operand", win.GetAccumulate(other, 0, v[:2], v[1:], mpi.Sum), mpi.ErrBuffer), win.Fence())
		err = wantSlice("the result", err, v, []int{1, 2, 30})
		return errors.Join(wantSlice("the window", err, win.Local(), []int{11, 22}), win.Free())
	})
}

// A swap that failed on padding alone would return a value equal to old, as one that succeeded does.
func TestWindowRefusesToComparePadding(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		return errors.Join(
			wantError("padding", swapZeros[[2]struct {
				A int8
				B int32
			}](world), mpi.ErrType),
			wantError("a blank field", swapZeros[struct{ A, _ int32 }](world), mpi.ErrType),
			swapZeros[[2]struct{ A, B int32 }](world))
	})
}

func swapZeros[T any](c *mpi.Comm) error {
	win, err := mpi.WinAllocate[T](c, 1)
	if err != nil {
		return err
	}
	var zero T
	err = win.Fence()
	_, swapErr := win.CompareAndSwap(0, 0, zero, zero)
	return errors.Join(err, swapErr, win.Fence(), win.Free())
}
