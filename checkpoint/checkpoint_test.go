package checkpoint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// A quick run does not wait for the disk. The tests of flushing watch the calls themselves.
func TestMain(m *testing.M) {
	if !testenv.IsLong() {
		durable.Fsync = func(*os.File) error { return nil }
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sample returns a copy of the stored directory of layout 1. It has checkpoints 6 and 7, and a partial one.
func sample(t *testing.T) string { return stored(t, "v1") }

// stored returns a copy of a directory that the first release with that layout wrote.
func stored(t *testing.T, layout string) string {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", layout))))
	return dir
}

// state has the last rank write a text.
func state(c *mpi.Comm, text string) func(string) error {
	return func(folder string) error {
		if c.Rank() < c.Size()-1 {
			return nil
		}
		return os.WriteFile(filepath.Join(folder, "state"), []byte(text), 0o666)
	}
}

func wantLatest(c *mpi.Comm, dir, want string) error {
	folder, found, err := checkpoint.Latest(c, dir)
	var got []byte
	if found {
		got, err = os.ReadFile(filepath.Join(folder, "state"))
	}
	if err == nil && string(got) != want {
		err = fmt.Errorf("the latest checkpoint has %q, want %q", got, want)
	}
	return err
}

func wantNames(t *testing.T, dir, want string) {
	t.Helper()
	var names []string
	for _, e := range must(os.ReadDir(dir)) {
		names = append(names, strings.TrimPrefix(e.Name(), "checkpoint-000000"))
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the directory has %q, want %q", got, want)
	}
}

func TestOnlyItsOwnAreDeleted(t *testing.T) {
	dir := sample(t)
	must(0, errors.Join(
		os.MkdirAll(filepath.Join(dir, "checkpoint-00000002", "data"), 0o777),
		os.WriteFile(filepath.Join(dir, "checkpoint-00000009"), nil, 0o666),
		os.WriteFile(filepath.Join(dir, ".mpj-partial-notes"), nil, 0o666),
	))
	fresh := filepath.Join(t.TempDir(), "a", "b")
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		err := errors.Join(wantLatest(c, dir, "step 7"), wantLatest(c, fresh, ""), checkpoint.Save(c, dir, state(c, "new"), checkpoint.Keep(2)))
		for i := range 4 {
			err = errors.Join(err, checkpoint.Save(c, fresh, state(c, fmt.Sprint(i))))
		}
		return errors.Join(err, wantLatest(c, dir, "new"), wantLatest(c, fresh, "3"))
	})
	wantNames(t, dir, ".mpj-partial-notes 02 07 09 10")
	wantNames(t, fresh, "02 03 04")
}

func TestAFailedSaveLeavesNothing(t *testing.T) {
	dir := sample(t)
	for _, device := range []string{"smpdev", "niodev"} {
		mpitest.RunConfig(t, mpi.Config{NP: 3, Device: device}, func(c *mpi.Comm) error {
			failing := func(then func(string) error) func(string) error {
				return func(folder string) error {
					if c.Rank() == 1 {
						return fs.ErrPermission
					}
					return then(folder)
				}
			}
			for i, bad := range []struct{ err, cause error }{
				{checkpoint.Save(c, dir, failing(state(c, "half"))), fs.ErrPermission},
				{checkpoint.Save(c, dir, state(c, ""), checkpoint.Keep(c.Rank())), mpi.ErrArg},
				{checkpoint.Save(c, dir, nil), mpi.ErrArg},
				{checkpoint.Save(c, "", state(c, "")), mpi.ErrArg},
				{checkpoint.Save(c, fmt.Sprint(dir, c.Rank()), state(c, "")), mpi.ErrMismatch},
				{checkpoint.Save(nil, dir, state(c, "")), mpi.ErrComm},
			} {
				if !errors.Is(bad.err, bad.cause) {
					t.Errorf("case %d: got %v, want %v", i, bad.err, bad.cause)
				}
			}
			return wantLatest(c, dir, "step 7")
		})
		wantNames(t, dir, "06 07")
	}
}

func TestEveryCallIsFatal(t *testing.T) {
	dir := t.TempDir()
	for name, call := range map[string]func(*mpi.Comm){
		"Save":      func(c *mpi.Comm) { _ = checkpoint.Save(c, dir, func(string) error { return fs.ErrPermission }) },
		"Ranks":     func(c *mpi.Comm) { _, _ = checkpoint.Ranks(c, dir) },
		"SaveValue": func(c *mpi.Comm) { _ = checkpoint.SaveValue(c, dir, "", 1) },
		"LoadValue": func(c *mpi.Comm) { _, _ = checkpoint.LoadValue[int](c, dir, "none") },
		"Latest":    func(c *mpi.Comm) { _, _, _ = checkpoint.Latest(c, "") },
	} {
		err := mpi.Run(t.Context(), mpi.Config{NP: 2}, mpi.ErrorsAreFatal(call))
		if text := fmt.Sprint(err); !strings.Contains(text, "checkpoint_test.go:") || !strings.Contains(text, "checkpoint: "+name) {
			t.Errorf("after %s, the job ended with %v", name, err)
		}
	}
}
