// Package mpitest runs ranks under go test. They are goroutines of the test's
// process, so no launcher is needed, and -race and -cover see all of them.
//
//	func TestSum(t *testing.T) {
//		mpitest.Run(t, 4, func(world *mpi.Comm) error {
//			n, err := mpi.AllreduceOne(world, 1, mpi.Sum)
//			if err == nil && n != 4 {
//				err = fmt.Errorf("the sum is %d", n)
//			}
//			return err
//		})
//	}
//
// A body should fail by returning an error, which names its rank and ends the
// other ranks' calls. It may call t.Error and t.Log, but t.Fatal and t.Skip belong
// to the test's own goroutine.
//
// To test a recovery, [RunProcesses] and [RunWithRestarts] give the ranks real
// processes, and [Kill] ends one at a point that the test chooses.
package mpitest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/mpi"
)

const (
	// defaultTimeout bounds a job in a test that has no deadline.
	defaultTimeout = 10 * time.Minute
	// grace is how long ranks get to return once they are told to stop.
	grace = 2 * time.Second
)

// Run runs body on np ranks, and ends the test with the first error, panic or Abort.
//
// A deadlock ends it too, after some seconds, with where each rank waits.
// Ranks that are still running shortly before the deadline of go test -timeout,
// or after ten minutes if there is none, hang: the test ends with each one's stack.
func Run(t testing.TB, np int, body func(world *mpi.Comm) error) {
	t.Helper()
	RunConfig(t, mpi.Config{NP: np}, body)
}

// RunConfig is Run with a choice of device and settings, such as the checks of [mpi.Config.Check].
func RunConfig(t testing.TB, cfg mpi.Config, body func(world *mpi.Comm) error) {
	t.Helper()
	if err := run(cfg, timeout(t), body); err != nil {
		t.Fatal(err)
	}
}

// timeout leaves time to report a hang before go test ends the process.
func timeout(t testing.TB) time.Duration {
	if t, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := t.Deadline(); ok {
			left := time.Until(deadline)
			return left - min(left/2, 2*grace)
		}
	}
	return defaultTimeout
}

var errHang = errors.New("mpitest: the time is up")

func run(cfg mpi.Config, limit time.Duration, body func(*mpi.Comm) error) error {
	ctx, stop := context.WithCancelCause(stall.WithFatal(context.Background()))
	defer stop(nil)
	var ranks running
	result := make(chan error, 1)
	go func() {
		result <- mpi.Run(ctx, cfg, func(world *mpi.Comm) error {
			defer ranks.enter(world.Rank())()
			return ranks.note(world.Rank(), body(world))
		})
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(limit):
	}
	hang := ranks.report(limit)
	stop(errHang)
	select {
	case err := <-result:
		if !errors.Is(err, errHang) {
			return errors.Join(err, hang)
		}
	case <-time.After(min(grace, limit/2)): // some rank is blocked outside MPI
	}
	return hang
}
