package pool_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/pool"
)

// golden is a journal of version 1 for goldenTasks. It must never be written anew.
const golden = "testdata/journal-1"

var goldenTasks = []string{"ash", "birch", "cedar"}

// describe runs a job that prints each task to a string, and returns how many it ran.
func describe[T any](path string, tasks []T) (ran int, err error) {
	var count atomic.Int32
	jobErr := mpi.Run(context.Background(), mpi.Config{NP: 2}, func(c *mpi.Comm) error {
		results, mapErr := pool.Map(c, tasks, func(_ context.Context, task T) (string, error) {
			count.Add(1)
			return fmt.Sprint(task, "!"), nil
		}, pool.Journal(path))
		if c.Rank() == 0 {
			err = mapErr
		}
		for i, got := range results {
			if got != fmt.Sprint(tasks[i], "!") {
				return fmt.Errorf("task %d has the result %q", i, got)
			}
		}
		return nil
	})
	return int(count.Load()), errors.Join(err, jobErr)
}

func wantToRun[T any](t *testing.T, path string, tasks []T, want int) {
	t.Helper()
	if ran, err := describe(path, tasks); ran != want || err != nil {
		t.Fatalf("%d tasks ran, want %d: %v", ran, want, err)
	}
}

func wantRefusal[T any](t *testing.T, data []byte, tasks []T, text string) {
	t.Helper()
	path := fileOf(t, data)
	if ran, err := describe(path, tasks); ran != 0 || err == nil || !strings.Contains(err.Error(), text) || !bytes.Equal(contents(t, path), data) {
		t.Errorf("%d tasks ran: got %v, want %q and the file unchanged", ran, err, text)
	}
}

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fileOf(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJournalOfVersion1Opens(t *testing.T) {
	path := fileOf(t, contents(t, golden))
	wantToRun(t, path, goldenTasks, 0)
	wantToRun(t, path, append(slices.Clone(goldenTasks), "elm"), 1)
}

func TestTornJournalLosesOnlyItsLastRecord(t *testing.T) {
	data := contents(t, golden)
	last := len(data) - 1
	for _, c := range []struct {
		data []byte
		lost int
	}{
		{data[:0], 3}, {data[:7], 3}, {data[:30], 3}, {data[:last], 1}, {data[:last-60], 1},
		{append(data[:last:last], ^data[last]), 1}, {slices.Concat(data, make([]byte, 4096)), 0},
	} {
		path := fileOf(t, c.data)
		wantToRun(t, path, goldenTasks, c.lost)
		wantToRun(t, path, goldenTasks, 0)
		if got := len(contents(t, path)); got != len(data) {
			t.Errorf("a journal of %d bytes now has %d, want %d", len(c.data), got, len(data))
		}
	}
}

func TestWrongJournalIsRefusedAndKept(t *testing.T) {
	data := contents(t, golden)
	for at, text := range map[int]string{0: "not a journal", 16: "unknown version 254", 20: "damaged at byte 20", 30: "damaged at byte 20", 60: "damaged at byte 20"} {
		damaged := slices.Clone(data)
		damaged[at] ^= 0xff
		wantRefusal(t, damaged, goldenTasks, text)
	}
	wantRefusal(t, data, []string{"ash", "birch", "elm"}, "task 2: its input differs")
	wantRefusal(t, data, goldenTasks[:2], "has only 2")
	wantRefusal(t, data, numbers(3), "has type string")
}

func TestJournalKnowsMapsAndNaNs(t *testing.T) {
	folder := t.TempDir()
	for _, want := range []int{20, 0} {
		wantToRun(t, filepath.Join(folder, "new", "maps"), slices.Repeat([]map[int]int{{1: 1, 2: 2, 3: 3, 4: 4}}, 20), want)
		wantToRun(t, filepath.Join(folder, "nans"), slices.Repeat([]float64{math.NaN()}, 20), want)
	}
}

func TestFailedTasksRunAgainAndABusyJournalIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	var second error
	err := mpi.Run(t.Context(), mpi.Config{NP: 1}, func(c *mpi.Comm) error {
		return pool.Each(c, slices.Values(numbers(10)), func(_ context.Context, n int) (string, error) {
			if n%3 == 0 {
				_, second = describe(path, numbers(10))
				return "wrong", os.ErrInvalid
			}
			return fmt.Sprint(n, "!"), nil
		}, func(int, string, error) error { return nil }, pool.Journal(path))
	})
	if err != nil || second == nil || !strings.Contains(second.Error(), "another call has it open") {
		t.Errorf("the first job gave %v, and the second %v", err, second)
	}
	wantToRun(t, path, numbers(10), 4)
}
