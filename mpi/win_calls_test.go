package mpi_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func TestDynamicWindow(t *testing.T) {
	onEveryDevice(t, 3, checked(func(c *mpi.Comm) {
		const n = 3000
		me, next := c.Rank(), (c.Rank()+1)%3
		win, small, large := valueOf(mpi.WinCreateDynamic[int](c)), make([]int, 1+me), make([]int, n)
		own, there := []int{valueOf(win.Attach(small)), valueOf(win.Attach(large))}, make([]int, 6)
		noError(mpi.Allgather(c, own, there))
		there = there[2*next:]
		strided, got := valueOf(mpi.TypeVector(2, 1, 2, mpi.TypeOf[int]())), make([]int, 2)
		noError(errors.Join(win.LockAll(), win.Put(next, there[0]+next, []int{7}), win.Put(next, there[1], series(me, n)), win.FlushAll(),
			win.Accumulate(next, there[1], []int{10, 10}, mpi.Sum, mpi.TargetAs(strided, 1)), win.FlushAll(),
			win.Get(next, there[1], got, mpi.TargetAs(strided, 1)), win.FlushAll()))
		noError(wantSlice("Get", nil, got, []int{me + 10, me + 12}))
		expect(valueOf(win.FetchAndOp(next, there[0]+next, 1, mpi.Sum)), 7)
		outside := func(what string, err error) { noError(wantError(what, errors.Join(err, win.FlushAll()), mpi.ErrRange)) }
		outside("past a slice's end", win.Put(next, there[0]+next, got))
		outside("a datatype past its end", win.Get(next, there[1]+n-2, got, mpi.TargetAs(strided, 1)))
		noError(c.Barrier())
		expect(small[me], 8)
		expect(large[n-1], (me+2)%3+n-1)

		_, twice := win.Attach(large[5:])
		noError(errors.Join(wantError("attached twice", twice, mpi.ErrArg), wantError("half a slice", win.Detach(large[:5]), mpi.ErrArg)))
		noError(errors.Join(win.Detach(large), c.Barrier()))
		outside("after Detach", win.Accumulate(next, there[1], got, mpi.Sum))
		noError(errors.Join(win.UnlockAll(), win.Free()))
		_, static := valueOf(mpi.WinAllocate[int](c, 1)).Attach(large)
		noError(wantError("Attach to another kind of window", static, mpi.ErrArg))
	}))
}

func TestWindowRequests(t *testing.T) {
	const n = 40000
	onWindows(t, 2, n, checkedWindow(func(c *mpi.Comm, win *mpi.Win[int]) {
		other, buf, old := 1-c.Rank(), series(1, n), make([]int, n)
		_, err := win.Rget(other, 0, buf).Wait()
		noError(errors.Join(wantError("Rget without a lock", err, mpi.ErrSync), win.LockAll()))
		valueOf(win.Rput(other, 0, buf).Wait())
		clear(buf)
		noError(win.Flush(other))
		valueOf(win.Rget(other, 0, buf).Wait())
		noError(wantSlice("Rget", nil, buf, series(1, n)))
		valueOf(win.Raccumulate(other, 0, buf, mpi.Replace).Wait())
		<-win.RgetAccumulate(other, 0, buf, old, mpi.Sum).Done()
		noError(wantSlice("RgetAccumulate", nil, old, series(1, n)))
		valueOf(win.Rput(mpi.ProcNull, 0, buf).Wait())
		_, err = win.Rput(other, 1, buf).Wait()
		noError(errors.Join(wantError("Rput past the end", err, mpi.ErrRange), win.UnlockAll(), c.Barrier()))
		expect(win.Local()[n-1], 2*n)
	}))
}

func checkedWindow(body func(*mpi.Comm, *mpi.Win[int])) func(*mpi.Comm, *mpi.Win[int]) error {
	return func(c *mpi.Comm, win *mpi.Win[int]) error { return checked(func(c *mpi.Comm) { body(c, win) })(c) }
}

// Rank 0 can take the second lock only if LockAll gives it back while it waits for the first.
func TestLockAllHoldsNoLaterLockWhileItWaits(t *testing.T) {
	onWindows(t, 3, 1, checkedWindow(func(c *mpi.Comm, win *mpi.Win[int]) {
		if c.Rank() == 0 {
			noError(errors.Join(win.Lock(mpi.LockExclusive, 1), c.Barrier()))
			time.Sleep(10 * time.Millisecond)
			noError(errors.Join(win.Lock(mpi.LockExclusive, 2), win.Put(2, 0, []int{5}), win.Unlock(2), win.Unlock(1)))
			return
		}
		got := []int{0}
		noError(errors.Join(c.Barrier(), win.LockAll(), win.Get(2, 0, got), win.UnlockAll()))
		expect(got[0], 5)
	}))
}

func TestTheCheckSeesABufferChangedBeforeItsFlush(t *testing.T) {
	for _, instances := range []int{1, 2} {
		for name, start := range map[string]func(*mpi.Win[int], []int) error{
			"Win.Put":        func(w *mpi.Win[int], buf []int) error { return w.Put(1, 0, buf) },
			"Win.Accumulate": func(w *mpi.Win[int], buf []int) error { return w.Accumulate(1, 0, buf, mpi.Sum) },
		} {
			for _, flushed := range []int{0, 1} {
				err := mpi.Run(t.Context(), mpi.Config{NP: 2, Instances: instances, Check: true}, func(c *mpi.Comm) error {
					win, err := mpi.WinAllocate[int](c, 1)
					if err != nil {
						return err
					}
					buf := []int{1}
					err = errors.Join(win.LockAll(), start(win, buf), win.FlushLocal(flushed))
					buf[0]++
					return errors.Join(err, win.UnlockAll(), win.Free())
				})
				found := errors.Is(err, mpi.ErrBuffer) && strings.Contains(err.Error(), name+" to rank 1 at ") && strings.Contains(err.Error(), "_test.go:")
				if flushed == 0 && !found || flushed == 1 && err != nil {
					t.Errorf("%s to rank 1, and a flush of rank %d: got %v", name, flushed, err)
				}
			}
		}
	}
}

func TestSplitHost(t *testing.T) {
	body := checked(func(c *mpi.Comm) {
		host := valueOf(c.SplitHost(-c.Rank()))
		expect(host.Size(), c.Size())
		expect(host.Rank(), c.Size()-1-c.Rank())
	})
	onEveryDevice(t, 4, body)
	mpitest.RunConfig(t, mpi.Config{NP: 4, Instances: 2, NoSharedMemory: true}, body)
}

func TestInstancesShareAllocatedMemory(t *testing.T) {
	for _, private := range []bool{false, true} {
		mpitest.RunConfig(t, mpi.Config{NP: 3, Instances: 2, NoSharedMemory: private}, checked(func(c *mpi.Comm) {
			far := 2 - c.Rank()/2*2
			win, given := valueOf(mpi.WinAllocate[int](c, 1+c.Rank())), valueOf(mpi.WinCreate(c, []int{1}))
			win.Local()[0] = c.Rank() + 1
			noError(win.Fence())
			want := "[]"
			if !private && runtime.GOOS == "linux" {
				want = fmt.Sprint(append([]int{far + 1}, make([]int, far)...))
			}
			expect(fmt.Sprint(win.Shared(far), given.Shared(far)), want+" []")
			noError(errors.Join(win.Free(), given.Free()))
		}))
	}
}
