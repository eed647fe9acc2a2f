package npy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func TestTheNextSaveRemovesWhatKillsLeft(t *testing.T) {
	dir := os.TempDir()
	name := filepath.Join(dir, "a.npy")
	mpitest.RunWithRestarts(t, mpi.Config{NP: 2}, 3, func(c *mpi.Comm) error {
		if mpi.Restarts() < 3 {
			return replace(c, name, func(f *mpi.File) error {
				if c.Rank() == 0 {
					mpitest.Kill()
				}
				return f.Sync()
			})
		}
		before, _ := filepath.Glob(filepath.Join(dir, ".npy-*"))
		err := Save(c, name, []int{1}, Block{})
		if after, _ := filepath.Glob(filepath.Join(dir, ".npy-*")); len(before) == 0 || len(after) > 0 {
			t.Errorf("the kills left %q, and Save left %q", before, after)
		}
		return err
	})
}

func TestOnlyTheKilledSavesOfThatNameAreRemoved(t *testing.T) {
	dir := t.TempDir()
	begin := func(name string) *temporary {
		own := newTemporary(filepath.Join(dir, name))
		if err := os.WriteFile(own.path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
		return own
	}
	other := begin("b.npy")
	other.lock.Close()
	begin("a.npy").lock.Close()
	running := begin("a.npy")
	defer running.release()
	begin("a.npy").release()
	begin("a.npy").release()
	got, _ := filepath.Glob(filepath.Join(dir, "*.tmp"))
	if want := slices.Sorted(slices.Values([]string{other.path, running.path})); !slices.Equal(got, want) {
		t.Errorf("%q are left, want %q", got, want)
	}
}
