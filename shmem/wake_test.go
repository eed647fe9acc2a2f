package shmem_test

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

// letPark gives a wait the time to stop polling.
func letPark() { time.Sleep(10 * wait.Patience) }

func TestAPlainStoreEndsAWait(t *testing.T) {
	mpitest.RunConfig(t, mpi.Config{NP: 2}, asPE(func(pe *shmem.PE) {
		a := must(shmem.Alloc[int64](pe, 3))
		if pe.Rank() == 1 {
			equal(must(shmem.WaitUntilAny(a, 1, 2, nil, shmem.EQ, 1)), 2)
			return
		}
		woken := make(chan error)
		go func() { woken <- errOf(shmem.WaitUntil(a, 0, shmem.EQ, 1)) }()
		letPark()
		a.Local()[0], a.Direct(1)[2] = 1, 1
		check(<-woken)
	}))
}

// Looking out for plain stores must not pass for progress.
func TestAWaitForNothingIsADeadlock(t *testing.T) {
	t.Setenv("MPJ_DEADLOCK", "300ms")
	err := mpi.Run(t.Context(), mpi.Config{NP: 2, Check: true}, func(world *mpi.Comm) error {
		return errOf(shmem.WaitUntil(must(shmem.Alloc[int64](must(shmem.New(world)), 1)), 0, shmem.EQ, 1))
	})
	fails(err, mpi.ErrDeadlock, "WaitUntil at ")
}

func TestFreeAndCloseEndAWait(t *testing.T) {
	mpitest.RunConfig(t, mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		pe := must(shmem.New(world))
		a, b := must(shmem.Alloc[int64](pe, 1)), must(shmem.Alloc[int64](pe, 1))
		ended := make(chan error)
		go func() { ended <- errOf(shmem.WaitUntil(a, 0, shmem.EQ, 1)) }()
		go func() { ended <- shmem.WaitUntilAll(b, 0, 1, nil, shmem.EQ, 1) }()
		letPark()
		check(a.Free())
		fails(<-ended, shmem.ErrFreed, "the array")
		letPark()
		check(pe.Close())
		fails(<-ended, shmem.ErrFreed, "Close")
		return nil
	})
}

func TestCloseEndsALock(t *testing.T) {
	eachDevice(t, 2, func(t *testing.T, cfg mpi.Config) {
		mpitest.RunConfig(t, cfg, func(world *mpi.Comm) error {
			pe := must(shmem.New(world))
			locks, ended := must(shmem.NewLocks(pe, 2)), make(chan error)
			if pe.Rank() == 0 {
				return errors.Join(locks.Lock(0), locks.Lock(1), pe.Sync(), pe.Close())
			}
			check(pe.Sync())
			for i := range 2 {
				go func() { ended <- locks.Lock(i) }()
			}
			letPark()
			check(pe.Close())
			fails(<-ended, shmem.ErrFreed, "Close")
			fails(<-ended, shmem.ErrFreed, "Close")
			return nil
		})
	})
}

func TestTheCheckSeesAnIgnoredError(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 1, Check: true}, func(world *mpi.Comm) error {
		_ = must(shmem.Alloc[int64](must(shmem.New(world)), 1)).PutOne(0, 1, 7)
		return nil
	})
	fails(err, shmem.ErrRange, "wake_test.go:")
}

// Without making way, each turn would last until Go preempts the loop, about a million rounds.
func TestASpinLoopMakesWay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const turns, most = 50, 50_000
	mpitest.RunConfig(t, mpi.Config{NP: 2}, asPE(func(pe *shmem.PE) {
		a, win := must(shmem.Alloc[int](pe, 1)), must(mpi.WinAllocate[int](pe.World().Comm(), 1))
		check(win.LockAll())
		flag, got := must(shmem.Alloc[int](pe, 2)), make([]int, 1)
		afterGet := func(index, old, next, held int) (int, error) {
			if held != old {
				return held, nil
			}
			return held, flag.PutOne(0, index, next)
		}
		for _, swap := range []func(old, next int) (int, error){
			func(old, next int) (int, error) { return shmem.CompareSwap(a, 0, 0, old, next) },
			func(old, next int) (int, error) { return win.CompareAndSwap(0, 0, old, next) },
			func(old, next int) (int, error) { return afterGet(0, old, next, must(flag.GetOne(0, 0))) },
			func(old, next int) (int, error) { check(flag.Get(0, 1, got)); return afterGet(1, old, next, got[0]) },
		} {
			rounds := 0
			for turn := pe.Rank(); turn < 2*turns; turn += 2 {
				for must(swap(turn, turn+1)) != turn {
					rounds++
				}
			}
			equal(max(rounds/turns, most), most)
		}
		check(errors.Join(win.UnlockAll(), win.Free()))
	}))
}
