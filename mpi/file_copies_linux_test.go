package mpi_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// Each process has a folder of its own, with copies that differ in their times, as -files leaves them.
func TestCopiesAreReadOnlyIfEveryByteAgrees(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	for i, dir := range dirs {
		data, then := make([]byte, 100000), time.Unix(int64(1e9+10*i), 0)
		for _, name := range []string{"same", "other"} {
			path := filepath.Join(dir, name)
			noError(errors.Join(os.WriteFile(path, data, 0o666), os.Chtimes(path, then, then)))
			data[len(data)/2] = byte(i / 2)
		}
	}
	mpitest.RunConfig(t, mpi.Config{NP: len(dirs), Device: "niodev"}, checked(func(c *mpi.Comm) {
		runtime.LockOSThread() // the thread has the rank's directory, and must end with it
		noError(errors.Join(syscall.Unshare(syscall.CLONE_FS), syscall.Chdir(dirs[c.Rank()])))
		noError(valueOf(mpi.FileOpen(c, "same", os.O_RDONLY)).Close())
		expectError(errorOf(mpi.FileOpen(c, "same", os.O_RDWR)), mpi.ErrMismatch)
		expectError(errorOf(mpi.FileOpen(c, "other", os.O_RDONLY)), mpi.ErrMismatch)
	}))
}
