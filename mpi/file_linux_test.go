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

// Each rank gets a working directory of its own, which stands for a host's local disk.
func TestHostsThatSeeDifferentFiles(t *testing.T) {
	dirs, then := []string{t.TempDir(), t.TempDir()}, time.Now()
	for i, dir := range dirs {
		for name, text := range map[string]string{"copy": "same", "stale": []string{"new", "old"}[i]} {
			path := filepath.Join(dir, name)
			noError(errors.Join(os.WriteFile(path, []byte(text), 0o666), os.Chtimes(path, then, then)))
		}
	}
	mpitest.RunConfig(t, mpi.Config{NP: 2, Device: "niodev"}, checked(func(c *mpi.Comm) {
		runtime.LockOSThread() // for good, so that the thread ends with the rank
		noError(errors.Join(syscall.Unshare(syscall.CLONE_FS), syscall.Chdir(dirs[c.Rank()])))
		for name, flag := range inOrder(map[string]int{"new": os.O_RDWR | os.O_CREATE, "copy": os.O_WRONLY | os.O_TRUNC, "stale": os.O_RDONLY}) {
			err := errorOf(mpi.FileOpen(c, name, flag))
			expectError(err, mpi.ErrMismatch)
			expectText(err, "do not see the same file", name)
		}
		expect(len(valueOf(os.ReadDir("."))), 2)
		expect(string(valueOf(os.ReadFile("copy"))), "same")
		noError(valueOf(mpi.FileOpen(c, "copy", os.O_RDONLY)).Close())
	}))
}

func TestFilesThatAreNotRegular(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	noError(syscall.Mkfifo(pipe, 0o666))
	mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, checked(func(c *mpi.Comm) {
		expectText(errorOf(mpi.FileOpen(c, pipe, os.O_RDONLY)), "a pipe")
		f := valueOf(mpi.FileOpen(c, "/dev/full", os.O_WRONLY))
		err := mpi.WriteOrdered(f, blank(c.Rank()))
		expectError(err, syscall.ENOSPC)
		expectText(err, "/dev/full")
		noError(f.Close())
	}))
}
