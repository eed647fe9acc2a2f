package checkpoint_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// Each rank gets a working directory of its own, which stands for a host's local disk.
func TestHostsThatSeeDifferentDirectories(t *testing.T) {
	for _, dirs := range [][]string{{sample(t), t.TempDir()}, {t.TempDir(), sample(t)}} {
		mpitest.Run(t, 2, func(c *mpi.Comm) error {
			runtime.LockOSThread() // for good, so that the thread ends with the rank
			must(0, errors.Join(syscall.Unshare(syscall.CLONE_FS), syscall.Chdir(dirs[c.Rank()])))
			for _, err := range []error{wantLatest(c, ".", ""), checkpoint.Save(c, ".", state(c, ""))} {
				if !errors.Is(err, mpi.ErrMismatch) {
					t.Errorf("got %v, want a mismatch", err)
				}
			}
			return nil
		})
	}
}
