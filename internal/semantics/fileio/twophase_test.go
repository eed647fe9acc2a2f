package fileio_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// onTwoAggregators runs body on two ranks, of which rank 0 serves the even stripes and rank 1 the odd ones.
func onTwoAggregators(t *testing.T, body func(c *mpi.Comm, f *mpi.File) error) {
	for _, device := range []string{"smpdev", "niodev", "gmdev"} {
		path := filepath.Join(t.TempDir(), "file")
		mpitest.RunConfig(t, mpi.Config{NP: 2, Device: device}, func(c *mpi.Comm) error {
			f, err := mpi.FileOpen(c, path, os.O_WRONLY|os.O_CREATE)
			if err != nil {
				return err
			}
			return body(c, f)
		})
	}
}

// writeInStripes has rank 1 write a byte in each of the first n stripes.
func writeInStripes(c *mpi.Comm, f *mpi.File, n int) error {
	n *= c.Rank()
	spread, err := mpi.TypeVector(n, 1, fileio.StripeSize, mpi.TypeOf[byte]())
	if err != nil {
		return err
	}
	return mpi.WriteAtAll(f, 0, make([]byte, n), mpi.FileAs(spread, 1))
}

// Only rank 0's receive fails. Rank 1 waits for it to take its pieces, and nothing but a revocation ends that.
func TestAFailedExchangeEndsAtEveryRank(t *testing.T) {
	onTwoAggregators(t, func(c *mpi.Comm, f *mpi.File) error {
		want := mpi.ErrTruncate
		if c.Rank() == 1 {
			want = mpi.ErrRevoked
			if err := (*fileio.File)(f).SendStrayData(0, []byte("too long")); err != nil {
				return err
			}
		}
		if err := writeInStripes(c, f, 8); !errors.Is(err, want) {
			t.Errorf("rank %d got %v, want %v", c.Rank(), err, want)
		}
		if err := c.Barrier(); err != nil {
			return err
		}
		if err := f.Close(); !errors.Is(err, mpi.ErrRevoked) {
			t.Errorf("rank %d closed the file with %v", c.Rank(), err)
		}
		return nil
	})
}

// A spy stores nothing, and shows the stripe of each write to a function.
type spy struct {
	fileio.Storage
	see func(stripe int64)
}

func (w spy) WriteAt(p []byte, at int64) (int, error) {
	w.see(at / fileio.StripeSize)
	return len(p), nil
}

// Rank 1 writes a stripe only after it has posted all lower ones, so its writes show how far it has sent.
func TestNoRankRunsAheadOfASlowAggregator(t *testing.T) {
	const stripes, underWay = 64, 8
	var slow atomic.Int64 // the last stripe that rank 0 has come to write
	onTwoAggregators(t, func(c *mpi.Comm, f *mpi.File) error {
		slow.Store(0)
		var lead int64
		(*fileio.File)(f).Intercept(func(s fileio.Storage) fileio.Storage {
			return spy{s, func(stripe int64) {
				if c.Rank() == 0 {
					slow.Store(stripe)
					time.Sleep(time.Millisecond)
				} else {
					lead = max(lead, (stripe-slow.Load())/2)
				}
			}}
		})
		err := writeInStripes(c, f, stripes)
		if lead > underWay+1 {
			t.Errorf("rank 1 was %d pieces ahead", lead)
		}
		return errors.Join(err, f.Close())
	})
}
