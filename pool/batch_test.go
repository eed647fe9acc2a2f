package pool_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

// A bulky value takes as long to encode as one of some megabytes.
type bulky struct{ Text string }

func (bulky) GobEncode() ([]byte, error) { time.Sleep(6 * time.Millisecond); return []byte{1}, nil }
func (*bulky) GobDecode([]byte) error    { return nil }

// readsLittleAhead streams tasks that take no time to run, and so would fill batches of thousands.
func readsLittleAhead[In any](t *testing.T, next func() In) {
	t.Helper()
	t.Parallel()
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		read, delivered := 0, 0
		return pool.Each(c, func(yield func(In) bool) {
			for read < 40 && yield(next()) {
				read++
			}
		}, func(context.Context, In) (int, error) { return 0, nil }, func(_, _ int, err error) error {
			if delivered++; read > delivered+10 {
				return fmt.Errorf("%d tasks were read, and %d delivered", read, delivered)
			}
			return err
		})
	})
}

func TestSlowStreamMakesSmallBatches(t *testing.T) {
	readsLittleAhead(t, func() int { time.Sleep(6 * time.Millisecond); return 0 })
}

func TestLargeTasksMakeSmallBatches(t *testing.T) {
	readsLittleAhead(t, func() bulky { return bulky{"not zero, or it is not encoded"} })
}

func TestOneRanksMistakeFailsAll(t *testing.T) {
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		for range 50 {
			_, err := pool.Map(c, nil, double, pool.Workers(2-c.Rank()))
			if err = wantError(err, mpi.ErrArg, "0 workers"); err != nil {
				return err
			}
		}
		var err error
		if c.Rank() == 2 {
			_, err = pool.Map(c, nil, func(context.Context, int) (string, error) { return "", nil })
		} else {
			_, err = pool.Map(c, numbers(9), double)
		}
		return wantError(err, mpi.ErrType, "at rank 2")
	})
}
