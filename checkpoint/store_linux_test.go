package checkpoint_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/testenv/nfs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func replaceFsync(t *testing.T, fsync func(*os.File) error) {
	before := durable.Fsync
	durable.Fsync = fsync
	t.Cleanup(func() { durable.Fsync = before })
}

func TestNFSTheFirstSaveFollowsLatest(t *testing.T) {
	nfs.Run(t, func(c *mpi.Comm, _ string) error {
		err := wantLatest(c, "runs/a", "")
		for _, text := range []string{"one", "two", "three"} {
			err = errors.Join(err, checkpoint.Save(c, "runs/a", state(c, text), checkpoint.Keep(2)), wantLatest(c, "runs/a", text))
		}
		return err
	})
}

func TestNFSEachHostFlushesBeforeTheCheckpointAppears(t *testing.T) {
	type copyOfFile struct{ host, name string }
	idOf := func(info os.FileInfo) copyOfFile {
		return copyOfFile{fmt.Sprint(info.Sys().(*syscall.Stat_t).Dev), info.Name()}
	}
	var flushed sync.Map
	replaceFsync(t, func(f *os.File) error {
		if len(must(filepath.Glob("checkpoint-*"))) == 0 {
			flushed.Store(idOf(must(f.Stat())), true)
		}
		return nil
	})
	nfs.Run(t, func(c *mpi.Comm, _ string) error {
		var own copyOfFile
		err := checkpoint.Save(c, ".", func(folder string) error {
			path := filepath.Join(folder, fmt.Sprint(c.Rank()), fmt.Sprint("rank", c.Rank()))
			must(0, errors.Join(os.Mkdir(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666)))
			own = idOf(must(os.Stat(path)))
			flushed.Delete(own) // of an earlier subtest
			return nil
		})
		if _, ok := flushed.Load(own); !ok {
			t.Errorf("rank %d's host did not flush its file", c.Rank())
		}
		return err
	})
}

func TestAFailedFlushFailsTheSave(t *testing.T) {
	dir := sample(t)
	replaceFsync(t, func(f *os.File) error {
		if filepath.Base(f.Name()) == "state" {
			return syscall.EIO
		}
		return nil
	})
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		if err := checkpoint.Save(c, dir, state(c, "lost")); !errors.Is(err, syscall.EIO) {
			t.Errorf("got %v", err)
		}
		return wantLatest(c, dir, "step 7")
	})
}

func TestSaveWhereAFolderCannotBeFlushed(t *testing.T) {
	replaceFsync(t, func(f *os.File) error {
		if must(f.Stat()).IsDir() {
			return &os.PathError{Op: "sync", Path: f.Name(), Err: syscall.EINVAL}
		}
		return nil
	})
	dir := filepath.Join(t.TempDir(), "new")
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		return errors.Join(checkpoint.Save(c, dir, state(c, "1")), checkpoint.Save(c, dir, state(c, "2"), checkpoint.Keep(1)), wantLatest(c, dir, "2"))
	})
	wantNames(t, dir, "02")
}

// Otherwise a kill would leave a part of it under a checkpoint's name.
func TestACheckpointIsRenamedBeforeItIsEmptied(t *testing.T) {
	dir, events := sample(t), must(syscall.InotifyInit1(syscall.IN_NONBLOCK|syscall.IN_CLOEXEC))
	defer syscall.Close(events)
	old := filepath.Join(dir, "checkpoint-00000006")
	must(syscall.InotifyAddWatch(events, old, syscall.IN_MOVE_SELF|syscall.IN_DELETE))
	must(syscall.InotifyAddWatch(events, filepath.Join(old, "data"), syscall.IN_DELETE))
	mpitest.Run(t, 1, func(c *mpi.Comm) error { return checkpoint.Save(c, dir, state(c, "new"), checkpoint.Keep(2)) })
	wantNames(t, dir, "07 08")
	first := make([]byte, 4096)
	must(syscall.Read(events, first))
	if mask := binary.NativeEndian.Uint32(first[4:]); mask&syscall.IN_MOVE_SELF == 0 {
		t.Errorf("the first change to the old checkpoint was %#x, which is no rename", mask)
	}
}
