package fileio_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func onRanks(t *testing.T, np int, body func(c *core.Comm) error) {
	t.Helper()
	mpitest.Run(t, np, func(c *mpi.Comm) error { return body((*core.Comm)(c)) })
}

func fileWith(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err, cause error, text string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %v with %q", err, cause, text)
	}
}

func TestAFailedOpenFailsEverywhereAndChangesNothing(t *testing.T) {
	const replace = os.O_RDWR | os.O_CREATE | os.O_TRUNC
	path := fileWith(t, "kept")
	dir := filepath.Dir(path)
	onRanks(t, 3, func(c *core.Comm) error {
		for _, bad := range []struct {
			name  string
			flag  int
			cause error
			text  string
		}{
			{path + "2", os.O_RDONLY, fs.ErrNotExist, path},
			{path, replace | os.O_EXCL, fs.ErrExist, path},
			{dir, os.O_RDONLY, core.ErrArg, "a folder"},
			{path, []int{replace, os.O_TRUNC, replace}[c.Rank()], core.ErrArg, "os.O_TRUNC only to write"},
			{path, []int{replace, replace, os.O_RDWR}[c.Rank()], mpi.ErrMismatch, "the flag argument"},
			{fmt.Sprint(path, c.Rank()), replace, mpi.ErrMismatch, path + "1 on rank 1"},
		} {
			_, err := fileio.Open(c, bad.name, bad.flag)
			wantError(t, err, bad.cause, bad.text)
		}
		return nil
	})
	entries, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(path); string(text) != "kept" || len(entries) != 1 {
		t.Errorf("the file has %q, and its folder %v", text, entries)
	}
}

// With several processes, rank 0 leaves a probe beside a file that exists.
func TestOpenTruncatesAndLeavesNoProbe(t *testing.T) {
	path := fileWith(t, "old")
	mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, func(c *mpi.Comm) error {
		f, err := fileio.Open((*core.Comm)(c), path, os.O_RDWR|os.O_TRUNC)
		if err != nil {
			return err
		}
		if size, err := f.Size(); size != 0 || err != nil {
			t.Errorf("the size is %d, %v", size, err)
		}
		return f.Close()
	})
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}
