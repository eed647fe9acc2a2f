package npy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/testenv/nfs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

// saveAndLoad saves n copies of n from each rank, and reads them back.
func saveAndLoad(c *mpi.Comm, name string, n int) error {
	b := npy.Block{Shape: []int{n * c.Size()}, Start: []int{n * c.Rank()}, Count: []int{n}}
	want, got := slices.Repeat([]int{n}, n), make([]int, n)
	if err := errors.Join(npy.Save(c, name, want, b), npy.Load(c, name, got, b)); err != nil || slices.Equal(got, want) {
		return err
	}
	return fmt.Errorf("%s has %v, want %v", name, got, want)
}

func TestSaveWritesTheTargetOfADanglingLink(t *testing.T) {
	dir := t.TempDir()
	// "near/.." is "far", and not dir.
	must(0, errors.Join(os.MkdirAll(dir+"/far/away", 0o777), os.Symlink("far/away", dir+"/near"), os.Symlink("../target", dir+"/near/second"),
		os.Symlink(dir+"/near/second", dir+"/first"), os.Symlink("none/target", dir+"/lost"), os.Symlink("cycle", dir+"/cycle")))
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		for _, bad := range []struct{ err, cause error }{
			{saveAndLoad(c, dir+"/lost", 1), fs.ErrNotExist},
			{saveAndLoad(c, dir+"/cycle", 1), syscall.ELOOP},
		} {
			if !errors.Is(bad.err, bad.cause) {
				t.Errorf("got %v, want %v", bad.err, bad.cause)
			}
		}
		return saveAndLoad(c, dir+"/first", 1)
	})
	if !must(os.Lstat(dir+"/far/target")).Mode().IsRegular() || must(os.Readlink(dir+"/first")) != dir+"/near/second" {
		t.Error("a link was replaced")
	}
}

func TestSaveWhereAFolderCannotBeFlushed(t *testing.T) {
	durable.Fsync = func(*os.File) error { return syscall.EINVAL }
	defer func() { durable.Fsync = (*os.File).Sync }()
	path := filepath.Join(t.TempDir(), "a.npy")
	mpitest.Run(t, 2, func(c *mpi.Comm) error { return saveAndLoad(c, path, 1) })
}

func TestNFSEveryHostLoadsTheNewFile(t *testing.T) {
	nfs.Run(t, func(c *mpi.Comm, _ string) error {
		if _, err := npy.Shape(c, "a.npy"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("before the first Save: %v", err)
		}
		for _, n := range []int{20000, 3, 30000} {
			if err := saveAndLoad(c, "a.npy", n); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestSavesOfOneNameAtOnce(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 4, func(c *mpi.Comm) (err error) {
		for range 10 {
			err = errors.Join(err, npy.Save(c.Self(), dir+"/a.npy", []int{1}, npy.Block{}))
		}
		return err
	})
	if left := must(filepath.Glob(dir + "/*.tmp")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}
