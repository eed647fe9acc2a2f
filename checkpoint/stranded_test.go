package checkpoint_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func gather(c *mpi.Comm) error {
	_, err := mpi.GatherValue(c, 1, 0)
	return err
}

func receive(c *mpi.Comm, from int) error {
	_, _, err := mpi.RecvValue[int](c, from, 0)
	return err
}

func TestWaitsInSave(t *testing.T) {
	testenv.Together(t, map[string]func(*testing.T){
		"RanksThatWaitForAFailedOneGetItsError":        ranksThatWaitForAFailedOneGetItsError,
		"ADeferredCloseWhileOthersGather":              aDeferredCloseWhileOthersGather,
		"SkippingACollectiveWithoutAnErrorIsAMismatch": skippingACollectiveWithoutAnErrorIsAMismatch,
		"ASlowRankCostsNoCommunicator":                 aSlowRankCostsNoCommunicator,
		"ARankThatSkipsACallFailsTheSave":              aRankThatSkipsACallFailsTheSave,
		"AFileThatOthersClosedInAFailedSave":           aFileThatOthersClosedInAFailedSave,
	})
}

func ranksThatWaitForAFailedOneGetItsError(t *testing.T) {
	type job struct {
		c, dup *mpi.Comm
		log    *mpi.File
		failed int
	}
	calls := map[string]func(job) error{
		"Gather":        func(j job) error { return gather(j.c) },
		"Bcast":         func(j job) error { return mpi.Bcast(j.c, []int{1}, 0) },
		"Barrier":       func(j job) error { return j.c.Barrier() },
		"Recv":          func(j job) error { return receive(j.c, j.failed) },
		"AnySource":     func(j job) error { return receive(j.c, mpi.AnySource) },
		"Probe":         func(j job) error { _, err := j.c.Probe(j.failed, 0); return err },
		"Ssend":         func(j job) error { return mpi.Ssend(j.c, []int{1}, j.failed, 0) },
		"a duplicate":   func(j job) error { return j.dup.Barrier() },
		"an older file": func(j job) error { return appendTo(j.log)() },
		"a bare error":  func(j job) error { return errors.New(fmt.Sprint(j.c.Barrier())) },
	}
	configs := slices.Concat(devices, []mpi.Config{{NP: 4, Device: "hybdev", Instances: 3}, {NP: 4, Device: "hybdev", Instances: 4}})
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for i, name := range slices.Sorted(maps.Keys(calls)) {
		for n, cfg := range configs {
			for k, failed := range []int{0, 3} {
				if !inSample(i+3*k, n, len(configs)) {
					continue
				}
				dir := t.TempDir()
				jobs.Go(func() {
					err := mpi.Run(t.Context(), cfg, func(c *mpi.Comm) error {
						j := job{c, must(c.Dup()), must(create(c, dir, "log")), failed}
						for range 100 { // after which processes meet in shared memory
							must(0, errors.Join(c.Barrier(), j.dup.Barrier()))
						}
						err := checkpoint.Save(c, dir, func(string) error {
							if c.Rank() == failed {
								return syscall.ENOSPC
							}
							return calls[name](j)
						})
						if !errors.Is(err, syscall.ENOSPC) {
							t.Errorf("%s on %s: rank %d failed, and rank %d got %v", name, cfg.Device, failed, c.Rank(), err)
						}
						_ = j.log.Close() // it may be revoked
						return nil
					})
					if err != nil {
						t.Errorf("%s on %s: %v", name, cfg.Device, err)
					}
				})
			}
		}
	}
}

func aDeferredCloseWhileOthersGather(t *testing.T) {
	onEveryDevice(t, func(t *testing.T, _ int, cfg mpi.Config) {
		dir := t.TempDir()
		mpitest.RunConfig(t, cfg, func(c *mpi.Comm) error {
			err := checkpoint.Save(c, dir, func(folder string) error {
				return writer{c: c, folder: folder}.withFile("f", func(*mpi.File) error {
					if c.Rank() == 1 {
						return syscall.ENOSPC
					}
					return gather(c)
				})
			})
			if !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("%s: rank %d got %v", cfg.Device, c.Rank(), err)
			}
			return nil
		})
	})
}

func skippingACollectiveWithoutAnErrorIsAMismatch(t *testing.T) {
	dir := t.TempDir()
	mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, func(c *mpi.Comm) error {
		err := checkpoint.Save(c, dir, func(string) error {
			if c.Rank() == 1 {
				return nil
			}
			return gather(c)
		})
		if !errors.Is(err, mpi.ErrMismatch) {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		return nil
	})
}

// Rank 1 fails. Rank 0 waits for the slow rank 2, of which another goroutine waits for rank 1.
func aSlowRankCostsNoCommunicator(t *testing.T) {
	dir := t.TempDir()
	mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, func(c *mpi.Comm) error {
		heard := make(chan error, 1)
		err := checkpoint.Save(c, dir, func(string) error {
			if c.Rank() == 2 {
				go func() { heard <- receive(c, 1) }()
				time.Sleep(time.Second)
			}
			if err := gather(c); c.Rank() != 1 {
				return err
			}
			return syscall.ENOSPC
		})
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		switch c.Rank() {
		case 1:
			return mpi.SendValue(c, 1, 2, 0)
		case 2:
			return <-heard
		}
		return nil
	})
}

func TestAnOlderFileFromDifferentGoroutines(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		log := must(create(c, dir, "log"))
		return errors.Join(checkpoint.Save(c, dir, func(string) error {
			if c.Rank() == 0 {
				return appendTo(log)()
			}
			done := make(chan error)
			go func() { done <- appendTo(log)() }()
			return <-done
		}), log.Close())
	})
}
