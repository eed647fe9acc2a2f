package mpi_test

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/pool"
	"github.com/mpjgo/mpj/shmem"
)

// beside runs f on another goroutine, and waits for that to end.
func beside(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func TestErrorsAreFatal(t *testing.T) {
	for name, c := range map[string]struct {
		call func(world *mpi.Comm)
		want error
	}{
		"a blocking call":   {func(c *mpi.Comm) { _ = mpi.Send(c, blank(1), 9, 0) }, mpi.ErrRank},
		"a request":         {func(c *mpi.Comm) { _, _ = mpi.Isendrecv(c, blank(2), 0, 0, blank(1), 0, 0).Wait() }, mpi.ErrTruncate},
		"a dropped request": {func(c *mpi.Comm) { _ = mpi.Isend(c, blank(1), 0, -1) }, mpi.ErrTag},
		"a nil Comm":        {func(*mpi.Comm) { _ = (*mpi.Comm)(nil).Barrier() }, mpi.ErrComm},
		"a datatype":        {func(*mpi.Comm) { _, _ = mpi.TypeContiguous(-1, mpi.TypeOf[int]()) }, mpi.ErrCount},
		"DimsCreate":        {func(*mpi.Comm) { _ = mpi.DimsCreate(3, []int{2}) }, mpi.ErrArg},
		"a group":           {func(c *mpi.Comm) { _, _ = c.Group().Incl(9) }, mpi.ErrRank},
		"a buffer":          {func(*mpi.Comm) { _ = mpjbuf.Write(new(mpjbuf.Buffer), []*int{nil}) }, mpi.ErrType},
		"a nil team":        {func(*mpi.Comm) { _ = (*shmem.Team)(nil).Sync() }, mpi.ErrArg},
		"a PE": {func(c *mpi.Comm) {
			pe, _ := shmem.New(c.Self())
			_, _ = shmem.Alloc[int](pe, -1)
		}, mpi.ErrCount},
		"a descendant's call": {func(*mpi.Comm) { beside(func() { beside(func() { _ = mpi.DimsCreate(0, nil) }) }); runtime.Goexit() }, mpi.ErrArg},
		"under other labels": {func(*mpi.Comm) {
			pprof.Do(context.Background(), pprof.Labels("a", "b"), func(context.Context) { _ = mpi.DimsCreate(0, nil) })
		}, mpi.ErrArg},
	} {
		for _, aside := range []bool{false, true} {
			returned := false
			err := runJob(mpi.Config{NP: 2}, mpi.ErrorsAreFatal(func(world *mpi.Comm) {
				call := func() {
					c.call(world)
					returned = true
				}
				if world.Rank() == 0 && aside {
					beside(call)
				} else if world.Rank() == 0 {
					call()
				}
				for {
					_ = world.Barrier()
				}
			}))
			if returned || !errors.Is(err, c.want) || !strings.Contains(err.Error(), "fatal_test.go:") {
				t.Errorf("%s: the call returned: %v; the job ended with %v", name, returned, err)
			}
		}
	}
}

func TestEndOfABufferIsNotFatal(t *testing.T) {
	noError(runJob(mpi.Config{NP: 1}, mpi.ErrorsAreFatal(func(*mpi.Comm) {
		var b mpjbuf.Buffer
		_ = b.Commit()
		_, _, err := b.Next()
		expectError(err, io.EOF)
	})))
}

func TestCancelIsNotFatal(t *testing.T) {
	noError(runJob(mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		noError(mpi.ErrorsAreFatal(func(c *mpi.Comm) {
			r := mpi.Irecv(c, blank(1), 0, 0)
			r.Cancel()
			expectError(mpi.WaitAll(r), mpi.ErrCancelled)
		})(world))
		return wantError("after the body", mpi.Send(world, blank(1), 9, 0), mpi.ErrRank)
	}))
}

func TestCallsInACallbackAreFatal(t *testing.T) {
	err := runJob(mpi.Config{NP: 2}, mpi.ErrorsAreFatal(func(world *mpi.Comm) {
		_, _ = pool.Map(world, []int{1}, func(context.Context, int) (int, error) {
			_ = mpi.Send(world, blank(1), 9, 0)
			return 0, nil
		})
	}))
	if !errors.Is(err, mpi.ErrRank) || !strings.Contains(err.Error(), "fatal_test.go:") {
		t.Errorf("the job ended with %v", err)
	}
}

func TestCallsThatHaveLostTheirRankAreFatal(t *testing.T) {
	for name, start := range map[string]func(func()){
		"a timer": func(call func()) { time.AfterFunc(0, call) },
		"other labels": func(call func()) {
			pprof.Do(context.Background(), pprof.Labels("a", "b"), func(context.Context) { beside(func() { beside(call) }) })
		},
	} {
		err := runJob(mpi.Config{NP: 2}, mpi.ErrorsAreFatal(func(world *mpi.Comm) {
			if _ = world.Barrier(); world.Rank() == 0 {
				done := make(chan struct{})
				start(func() {
					defer close(done)
					_ = mpi.DimsCreate(0, nil)
				})
				<-done
			}
			_ = world.Barrier() // the call could be that of any rank, so none may have left its fatal body
		}))
		if !errors.Is(err, mpi.ErrArg) {
			t.Errorf("%s: the job ended with %v", name, err)
		}
	}
}

func TestACallOfAnotherJobIsNotFatal(t *testing.T) {
	err := runJob(mpi.Config{NP: 1}, mpi.ErrorsAreFatal(func(*mpi.Comm) {
		beside(func() {
			_ = runJob(mpi.Config{NP: 1}, func(*mpi.Comm) error {
				done := make(chan error, 1)
				time.AfterFunc(0, func() {
					defer close(done)
					done <- mpi.DimsCreate(0, nil)
				})
				return <-done
			})
		})
	}))
	if err != nil {
		t.Error(err)
	}
}

// The outer job is there so that only the worker's labels can tell its rank.
func TestTasksAfterAnAbandonedOneAreFatal(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	err := runJob(mpi.Config{NP: 1}, func(*mpi.Comm) error {
		return runJob(mpi.Config{NP: 1}, mpi.ErrorsAreFatal(func(world *mpi.Comm) {
			_ = pool.Each(world, slices.Values([]int{0, 1}), func(_ context.Context, n int) (int, error) {
				if n == 0 {
					<-release
				} else {
					_ = mpi.DimsCreate(0, nil)
				}
				return 0, nil
			}, func(int, int, error) error { return nil }, pool.Deadline(time.Millisecond))
		}))
	})
	if !errors.Is(err, mpi.ErrArg) {
		t.Errorf("the job ended with %v", err)
	}
}

func TestBadRecordIsFatal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(path, []byte("n,v\nx\nb,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := mpi.Run(t.Context(), mpi.Config{NP: 1}, mpi.ErrorsAreFatal(func(c *mpi.Comm) {
		f, _ := mpi.FileOpen(c, path, os.O_RDONLY)
		for record := range f.Records(',') {
			if record == nil {
				t.Error("the loop goes on")
			}
		}
	}))
	if !errors.Is(err, csv.ErrFieldCount) {
		t.Errorf("got %v", err)
	}
}
