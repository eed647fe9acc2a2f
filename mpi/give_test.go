package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func TestGiveIsASendOnEveryDevice(t *testing.T) {
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		for _, n := range []int{0, 1, 600, 5000, 300_000} {
			if world.Rank() == 0 {
				noError(errors.Join(mpi.Give(world, series(1, n), 1, 0), mpi.Send(world, series(2, n), 1, 0), mpi.Give(world, series(3, n), 1, 0)))
				continue
			}
			for first := 1; first <= 3; first++ {
				got, status, err := make([]int, n), mpi.Status{}, error(nil)
				if first == 3 {
					status, err = mpi.Recv(world, got, 0, 0)
				} else {
					got, status, err = mpi.RecvSlice[int](world, mpi.AnySource, 0)
				}
				if err := wantSlice(fmt.Sprint("message ", first), err, got[:status.Count], series(first, n)); err != nil {
					return err
				}
			}
		}
		return mpi.Give(world, []int{1}, mpi.ProcNull, 0)
	})
}

// Whether the message waits, is stored or finds its receive.
func TestGiveHandsOverTheVerySlice(t *testing.T) {
	for _, cfg := range []mpi.Config{{NP: 2}, {NP: 2, EagerLimit: -1}, {NP: 2, Budget: 1 << 20}} {
		var given [][]int
		for _, n := range slices.Repeat([]int{1, 600, 300_000}, 10) {
			given = append(given, series(n, n+1)[:n])
		}
		noError(runJob(cfg, func(world *mpi.Comm) error {
			for _, want := range given {
				if world.Rank() == 0 {
					noError(mpi.Give(world, want, 1, 0))
				} else if got, _, err := mpi.RecvSlice[int](world, 0, 0); err != nil || &got[0] != &want[0] || len(got) != len(want) || cap(got) != len(got) {
					t.Errorf("%+v: for %d elements came %d, with room for %d, or a copy: %v", cfg, len(want), len(got), cap(got), err)
				}
			}
			return nil
		}))
	}
}

func TestGiftThatWaitsFitsEveryReceive(t *testing.T) {
	noError(runJob(mpi.Config{NP: 1}, checked(func(world *mpi.Comm) {
		const n = 100_000 // over the eager limit
		for range 200 {   // more than the budget
			for range 3 {
				noError(mpi.Give(world, make([]int, n), 0, 0))
			}
			noError(mpi.Give(world, series(7, n), 0, 1))
			got := make([]int, n)
			_, err := mpi.Recv(world, got, 0, 1)
			noError(wantSlice("Recv", err, got, series(7, n)))
			_, err = mpi.Recv(world, got[:1], 0, 0)
			noError(wantError("a short Recv", err, mpi.ErrTruncate))
			other, _, err := mpi.RecvSlice[float64](world, 0, 0)
			if noError(wantError("another type", err, mpi.ErrType)); other != nil {
				t.Error("a receive that failed returns the slice")
			}
			_, _, err = mpi.RecvSlice[int](world, 0, 0)
			noError(err)
		}
	})))
}

func TestGiveCopiesMemoryThatIsNotGos(t *testing.T) {
	for _, check := range []bool{false, true} {
		noError(runJob(mpi.Config{NP: 1, Check: check}, checked(func(world *mpi.Comm) {
			win := valueOf(mpi.WinAllocate[int](world, 100_000))
			win.Local()[0] = 7
			var got []int
			var receiver sync.WaitGroup
			receiver.Go(func() { got, _, _ = mpi.RecvSlice[int](world, 0, 0) })
			noError(mpi.Give(world, win.Local(), 0, 0))
			receiver.Wait()
			if noError(win.Free()); got[0] != 7 {
				t.Errorf("after Free, the slice holds %d", got[0])
			}
		})))
	}
}

func TestBudgetCountsAllThatAGiftKeepsAlive(t *testing.T) {
	noError(runJob(mpi.Config{NP: 1, Budget: 3 << 20}, checked(func(world *mpi.Comm) {
		for range 3 { // the budget is repaid in full
			noError(errors.Join(mpi.Give(world, make([]byte, 1, 1<<20), 0, 0), mpi.Give(world, make([]byte, 1, 1<<20), 0, 0)))
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			noError(wantError("a third Give", mpi.Give(world.WithContext(ctx), make([]byte, 1, 1<<20), 0, 0), context.DeadlineExceeded))
			cancel()
			noError(errors.Join(errorOf2(mpi.RecvSlice[byte](world, 0, 0)), errorOf2(mpi.RecvSlice[byte](world, 0, 0))))
		}
	})))
}

func TestValuesInOneProcessShareNoMemory(t *testing.T) {
	onRanks(t, 1, func(world *mpi.Comm) {
		var got [4][]int
		for i := range got {
			future := mpi.IrecvValue[[]int](world, 0, 0)
			noError(mpi.SendValue(world, series(i, 10_000), 0, 0))
			got[i], _, _ = future.Wait()
		}
		for i := range got {
			noError(wantSlice("a value", nil, got[i], series(i, 10_000)))
		}
	})
}

func TestCheckFindsAGiverThatGoesOn(t *testing.T) {
	for want, goOn := range map[string]func(world *mpi.Comm, given []int){
		"":                            func(*mpi.Comm, []int) {},
		"changed after it was given":  func(_ *mpi.Comm, given []int) { given[2]++ },
		"sends memory that Give to 1": func(world *mpi.Comm, given []int) { _ = mpi.Give(world, given[1:], 1, 1) }, // the job fails
		"was changed after": func(world *mpi.Comm, given []int) {
			given[0]++
			for range 2000 {
				_ = mpi.Give(world, []int{1}, mpi.ProcNull, 0) // the job fails
			}
		},
	} {
		err := runJob(mpi.Config{NP: 2, Check: true}, func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				got, _, err := mpi.RecvSlice[int](world, 0, 0)
				clear(got) // which is its right
				return err
			}
			given := series(1, 3)
			noError(mpi.Give(world, given, 1, 0))
			goOn(world, given)
			return nil
		})
		if (err == nil) != (want == "") || err != nil && (!errors.Is(err, mpi.ErrBuffer) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
