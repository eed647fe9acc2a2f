package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

var devices = []mpi.Config{
	{NP: 4, Device: "smpdev"},
	{NP: 4, Device: "smpdev", Check: true},
	{NP: 4, Device: "niodev"},
	{NP: 4, Device: "gmdev"},
	{NP: 4, Device: "hybdev", Instances: 2, Survive: true},
}

func onEveryDevice(t *testing.T, test func(t *testing.T, index int, cfg mpi.Config)) {
	tests := map[string]func(*testing.T){}
	for i, cfg := range devices {
		tests[fmt.Sprint(i, cfg.Device)] = func(t *testing.T) { test(t, i, cfg) }
	}
	testenv.Together(t, tests)
}

// inSample reports whether a case runs on one of some configurations. In a quick run, the cases take them in turn.
func inSample(testCase, config, configs int) bool {
	return testenv.IsLong() || testCase%configs == config
}

func saveArray(c *mpi.Comm, folder, name string) error {
	return npy.Save(c, filepath.Join(folder, name), []int{c.Rank()}, npy.Block{Shape: []int{c.Size()}, Start: []int{c.Rank()}, Count: []int{1}})
}

func create(c *mpi.Comm, folder, name string) (*mpi.File, error) {
	return mpi.FileOpen(c, filepath.Join(folder, name), os.O_RDWR|os.O_CREATE)
}

// steps runs each function until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// A writer is a rank's callback for Save. It returns as soon as fault does.
type writer struct {
	c, dup, half *mpi.Comm
	folder       string
	fault        func() error
}

func (w writer) array(c *mpi.Comm, name string) func() error {
	return func() error { return saveArray(c, w.folder, name) }
}

func appendTo(f *mpi.File) func() error {
	return func() error { return mpi.WriteOrdered(f, []byte("x")) }
}

// withFile defers the Close.
func (w writer) withFile(name string, use func(*mpi.File) error) (err error) {
	f, err := create(w.c, w.folder, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	return use(f)
}

var writers = map[string]func(w writer) error{
	"npy.Save":       func(w writer) error { return steps(w.fault, w.array(w.c, "a")) },
	"the second one": func(w writer) error { return steps(w.array(w.c, "a"), w.fault, w.array(w.c, "b")) },
	"on a duplicate": func(w writer) error { return steps(w.fault, w.array(w.dup, "a")) },
	"on half of them": func(w writer) error {
		return steps(w.fault, w.array(w.half, fmt.Sprint(w.c.Rank()%2)), w.array(w.c, "a"))
	},
	"Latest": func(w writer) error {
		return steps(w.fault, func() error { return wantLatest(w.c, filepath.Join(w.folder, "none"), "") })
	},
	"an open file": func(w writer) error {
		f, err := create(w.c, w.folder, "f")
		if err != nil {
			return err
		}
		return steps(w.fault, appendTo(f), f.Close)
	},
	"a deferred Close": func(w writer) error {
		return w.withFile("f", func(f *mpi.File) error { return steps(w.fault, appendTo(f)) })
	},
	"a deferred Close, and an error without its causes": func(w writer) error {
		return w.withFile("f", func(f *mpi.File) error {
			return steps(w.fault, func() error {
				if err := appendTo(f)(); err != nil {
					return errors.New(err.Error())
				}
				return nil
			})
		})
	},
	"a deferred Close, and npy.Save": func(w writer) error {
		return w.withFile("f", func(*mpi.File) error { return steps(w.fault, w.array(w.c, "a")) })
	},
	"two deferred Closes": func(w writer) error {
		return w.withFile("f", func(f *mpi.File) error {
			return w.withFile("g", func(g *mpi.File) error { return steps(w.fault, appendTo(f), appendTo(g)) })
		})
	},
	"two goroutines": func(w writer) error {
		return steps(w.fault, func() error {
			var wg sync.WaitGroup
			var first, second error
			wg.Go(func() { first = saveArray(w.c, w.folder, "a") })
			wg.Go(func() { second = saveArray(w.dup, w.folder, "b") })
			wg.Wait()
			return errors.Join(first, second)
		})
	},
}

func TestOneRankReturnsEarly(t *testing.T) {
	onEveryDevice(t, func(t *testing.T, device int, cfg mpi.Config) {
		dir, saves := t.TempDir(), 0
		mpitest.RunConfig(t, cfg, func(c *mpi.Comm) error {
			w := writer{c: c, dup: must(c.Dup()), half: must(c.Split(c.Rank()%2, 0))}
			for i, name := range slices.Sorted(maps.Keys(writers)) {
				for j, failing := range []int{0, 3, -1} {
					if !inSample(i+j, device, len(devices)) {
						continue
					}
					if failing < 0 && c.Rank() == 0 {
						saves++
					}
					var want error
					if failing >= 0 {
						want = syscall.ENOSPC
					}
					err := checkpoint.Save(c, dir, func(folder string) error {
						w.folder, w.fault = folder, func() error { return map[int]error{failing: want}[c.Rank()] }
						return writers[name](w)
					}, checkpoint.Keep(1))
					if !errors.Is(err, want) {
						t.Errorf("%s: rank %d failed, and rank %d got %v", name, failing, c.Rank(), err)
					}
				}
			}
			return nil
		})
		wantNames(t, dir, fmt.Sprintf("%02d", saves))
	})
}

func TestSaveClosesWhatWasLeftOpen(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		var left *mpi.File
		err := checkpoint.Save(c, dir, func(folder string) error {
			if left = must(create(c, folder, "f")); c.Rank() == 1 {
				return fs.ErrPermission
			}
			return saveArray(c, folder, "a")
		})
		if closed := left.Sync(); !errors.Is(err, fs.ErrPermission) || !errors.Is(closed, fs.ErrClosed) {
			t.Errorf("Save gave %v, and the file that it left %v", err, closed)
		}
		return checkpoint.Save(c, dir, func(folder string) error { return saveArray(c, folder, "a") })
	})
}

func aRankThatSkipsACallFailsTheSave(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		err := checkpoint.Save(c, dir, func(folder string) error {
			if c.Rank() != 1 {
				_ = saveArray(c, folder, "a") // Save must fail even so
			}
			return nil
		})
		if !errors.Is(err, mpi.ErrMismatch) || !strings.Contains(err.Error(), "returned nil") {
			t.Errorf("after a rank returned nil: %v", err)
		}
		err = checkpoint.Save(c, dir, func(string) error {
			if c.Rank() == 1 {
				return fs.ErrPermission
			}
			return c.Barrier()
		})
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("after a rank skipped a Barrier: %v", err)
		}
		return nil
	})
	wantNames(t, dir, "")
}

// The other goroutine's call begins before Save at rank 0, and within it at rank 1.
func TestSaveLeavesOtherGoroutinesAlone(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		dup, done := must(c.Dup()), make(chan error, 1)
		other := func() { done <- saveArray(dup, dir, "other") }
		if c.Rank() == 0 {
			go other()
		}
		return checkpoint.Save(c, dir, func(folder string) error {
			if c.Rank() == 1 {
				go other()
			}
			return errors.Join(saveArray(c, folder, "a"), <-done)
		})
	})
}

func TestNobodyWaitsInSaveForARankThatIsGone(t *testing.T) {
	for gone := range 3 {
		dir := t.TempDir()
		mpitest.Run(t, 3, func(c *mpi.Comm) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			bound := c.WithContext(ctx)
			err := checkpoint.Save(bound, dir, func(folder string) error {
				if c.Rank() == gone {
					cancel()
				}
				return saveArray(bound, folder, "a")
			})
			if err == nil || c.Rank() == gone && !errors.Is(err, context.Canceled) {
				t.Errorf("rank %d's context ended, and rank %d got %v", gone, c.Rank(), err)
			}
			return nil
		})
		err := mpi.Run(t.Context(), mpi.Config{NP: 3, Survive: true, Logger: slog.New(slog.DiscardHandler)}, func(c *mpi.Comm) error {
			err := checkpoint.Save(c, dir, func(folder string) error {
				if err := saveArray(c, folder, "a"); err == nil && c.Rank() == gone {
					panic("it dies")
				}
				return saveArray(c, folder, "b")
			})
			if !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
				t.Errorf("rank %d died, and rank %d got %v", gone, c.Rank(), err)
			}
			c = must(c.Shrink())
			return errors.Join(checkpoint.Save(c, dir, state(c, "after")), wantLatest(c, dir, "after"))
		})
		if err != nil {
			t.Errorf("rank %d died, and the job ended with %v", gone, err)
		}
		wantNames(t, dir, "01")
	}
}

func aFileThatOthersClosedInAFailedSave(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		log := must(create(c, dir, "log"))
		err := checkpoint.Save(c, dir, func(string) error {
			if c.Rank() == 1 {
				return fs.ErrPermission
			}
			return log.Close()
		})
		if closed := log.Close(); !errors.Is(err, fs.ErrPermission) || closed == nil {
			t.Errorf("Save gave %v, and Close %v", err, closed)
		}
		return c.Barrier()
	})
}

func TestACancelledCallInSaveRevokesOnlyItsCommunicator(t *testing.T) {
	dir := t.TempDir()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		dup := must(c.Dup())
		err := checkpoint.Save(c, dir, func(folder string) error {
			if c.Rank() == 0 {
				return c.Barrier()
			}
			return errors.Join(saveArray(dup.WithContext(ended), folder, "a"), c.Barrier())
		})
		if after := dup.Barrier(); err == nil || !errors.Is(after, mpi.ErrRevoked) {
			t.Errorf("Save gave %v, and a Barrier %v", err, after)
		}
		return checkpoint.Save(c, dir, state(c, "again"))
	})
}
