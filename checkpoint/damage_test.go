package checkpoint_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

const manifestName = "mpj-checkpoint.json"

func numbered(dir string, n int, path string) string {
	return filepath.Join(dir, fmt.Sprintf("checkpoint-%08d", n), path)
}

// warnings runs a job, and returns what it wrote to standard error.
func warnings(t *testing.T, np int, body func(*mpi.Comm) error) string {
	t.Helper()
	f, before := must(os.Create(filepath.Join(t.TempDir(), "stderr"))), os.Stderr
	defer f.Close()
	os.Stderr = f
	defer func() { os.Stderr = before }()
	mpitest.Run(t, np, body)
	return string(must(os.ReadFile(f.Name())))
}

// flip changes one byte of a file, and moves its time on by later.
func flip(path string, at int, later time.Duration) error {
	data, then := must(os.ReadFile(path)), must(os.Stat(path)).ModTime().Add(later)
	data[at] ^= 1
	return errors.Join(os.WriteFile(path, data, 0o666), os.Chtimes(path, then, then))
}

func TestEachLayoutOpens(t *testing.T) {
	want := must(os.ReadFile(numbered("testdata/v2", 7, manifestName)))
	for _, layout := range []string{"v1", "v2"} {
		dir := stored(t, layout)
		mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev", Check: true}, func(c *mpi.Comm) error {
			old, _, err := checkpoint.Latest(c, dir)
			got := []int64{-1}
			err = errors.Join(err, npy.Load(c, filepath.Join(old, "a.npy"), got, npy.Block{Shape: []int{3}, Start: []int{c.Rank()}, Count: []int{1}}))
			if got[0] != int64(c.Rank()) {
				t.Errorf("%s: rank %d loaded %d", layout, c.Rank(), got[0])
			}
			return errors.Join(err, wantLatest(c, dir, "step 7"), checkpoint.Save(c, dir, func(folder string) error {
				if c.Rank() > 0 {
					return nil
				}
				return os.CopyFS(folder, os.DirFS(old))
			}))
		})
		wantNames(t, dir, "06 07 08")
		if got := must(os.ReadFile(numbered(dir, 8, manifestName))); !bytes.Equal(got, want) {
			t.Errorf("a copy of %s has the manifest %s", layout, got)
		}
	}
}

func TestADamagedCheckpointIsSkippedAndThenDeleted(t *testing.T) {
	for _, damage := range []struct {
		layout, file string
		do           func(path string) error
		want         string
	}{
		{"v2", "data/a.npy", func(path string) error { return flip(path, 151, 0) }, "a.npy has changed between bytes 0 and 152"},
		{"v2", "data/state", func(path string) error { return os.Truncate(path, 3) }, "has 3 bytes, and was saved with 6"},
		{"v1", "data/state", func(path string) error { return os.Truncate(path, 7) }, "has 7 bytes, and was saved with 6"},
		{"v2", "data/sub", os.RemoveAll, "100%"},
		{"v2", "data", os.RemoveAll, "data"},
		{"v2", manifestName, func(path string) error { return os.Truncate(path, 0) }, manifestName},
		{"v1", manifestName, func(path string) error { return os.Truncate(path, 20) }, manifestName},
	} {
		dir := stored(t, damage.layout)
		must(0, damage.do(numbered(dir, 7, damage.file)))
		said := warnings(t, 3, func(c *mpi.Comm) error { return wantLatest(c, dir, "step 6") })
		if strings.Count(said, "\n") != 1 || !strings.Contains(said, "checkpoint-00000007: the checkpoint is damaged") || !strings.Contains(said, damage.want) {
			t.Errorf("%s: the warning is %q, want %q", damage.file, said, damage.want)
		}
		warnings(t, 2, func(c *mpi.Comm) error { return checkpoint.Save(c, dir, state(c, "new"), checkpoint.Keep(2)) })
		wantNames(t, dir, "06 08")
	}
}

func TestDamageWithinAJob(t *testing.T) {
	dir := t.TempDir()
	warnings(t, 2, func(c *mpi.Comm) error {
		save := func(text string) func() error {
			return func() error { return checkpoint.Save(c, dir, state(c, text), checkpoint.Keep(2)) }
		}
		damage := func(n int, later time.Duration) func() error {
			return func() error {
				if c.Rank() > 0 {
					return nil
				}
				return flip(numbered(dir, n, "data/state"), 0, later)
			}
		}
		return steps(save("1"), save("2"), damage(2, time.Second), save("3"),
			damage(3, 0), func() error { return wantLatest(c, dir, "1") }, save("4"))
	})
	wantNames(t, dir, "01 04")
}

func TestLatestNeverStartsOverInSilence(t *testing.T) {
	latestFails := func(dir, want string) {
		t.Helper()
		warnings(t, 2, func(c *mpi.Comm) error {
			if _, found, err := checkpoint.Latest(c, dir); found || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			return nil
		})
	}
	dir := stored(t, "v2")
	must(0, errors.Join(flip(numbered(dir, 6, "data/state"), 0, 0), flip(numbered(dir, 7, "data/state"), 0, 0)))
	latestFails(dir, "no older one is whole")

	dir = stored(t, "v2")
	must(0, os.WriteFile(numbered(dir, 7, manifestName), []byte(`{"version": 3, "files": []}`), 0o666))
	latestFails(dir, "format version 3")

	must(0, os.Remove(numbered(dir, 7, manifestName)))
	if said := warnings(t, 2, func(c *mpi.Comm) error { return wantLatest(c, dir, "step 6") }); !strings.Contains(said, "it has no "+manifestName) {
		t.Errorf("the warning is %q", said)
	}
	must(0, os.Remove(numbered(dir, 6, manifestName)))
	latestFails(dir, "checkpoint-00000007: it has no "+manifestName)
}

func TestEveryBlockIsVerifiedOnAnyNumberOfRanks(t *testing.T) {
	const block = 8 << 20
	dir, name := t.TempDir(), "a b%41"
	if runtime.GOOS == "linux" {
		name += "?\xff"
	}
	data := make([]byte, 2*block+1)
	mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, func(c *mpi.Comm) error {
		return errors.Join(checkpoint.Save(c, dir, state(c, "old")), checkpoint.Save(c, dir, func(folder string) error {
			if c.Rank() == 0 {
				return os.WriteFile(filepath.Join(folder, name), data, 0o666)
			}
			return state(c, "new")(folder)
		}))
	})
	for i, at := range []int{0, block - 1, block, 2 * block} {
		for _, want := range []string{"old", "new"} {
			must(0, flip(numbered(dir, 2, "data/"+name), at, 0))
			said := warnings(t, 1+i, func(c *mpi.Comm) error { return wantLatest(c, dir, want) })
			if strings.Contains(said, fmt.Sprint("between bytes ", at/block*block, " ")) != (want == "old") {
				t.Errorf("byte %d: the warning is %q", at, said)
			}
		}
	}
}
