package mpitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func wantOutput(t *testing.T, output string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(output, text) {
			t.Errorf("the output lacks %q:\n%s", text, output)
		}
	}
}

func TestEachRankHasAProcess(t *testing.T) {
	t.Parallel()
	t.Run("a name (with) odd*[characters/", func(t *testing.T) {
		output := RunProcesses(t, mpi.Config{NP: 3}, func(world *mpi.Comm) error {
			pids, err := mpi.AllgatherValue(world, os.Getpid())
			if world.Rank() == 0 {
				fmt.Println(len(slices.Compact(pids)), "processes")
			}
			return err
		})
		if output != "3 processes\n" {
			t.Errorf("the output is %q", output)
		}
		if _, err := runJob(t, mpi.Config{NP: 1}, 0, 0); err == nil {
			t.Error("a second job was accepted")
		}
	})
}

func TestKillAndSurvive(t *testing.T) {
	t.Parallel()
	wantOutput(t, RunProcesses(t, mpi.Config{NP: 3, Survive: true}, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			Kill()
		}
		rest, err := world.Shrink()
		if err == nil {
			fmt.Println(world.Rank(), "is one of", rest.Size())
		}
		return err
	}), "0 is one of 2", "2 is one of 2", "died: process 1")
}

func TestKillAndRestart(t *testing.T) {
	t.Parallel()
	wantOutput(t, RunWithRestarts(t, mpi.Config{NP: 2}, 1, func(world *mpi.Comm) error {
		note := filepath.Join(os.TempDir(), "note")
		if mpi.Restarts() == 0 && world.Rank() == 1 {
			if err := os.WriteFile(note, []byte("saved"), 0o600); err != nil {
				return err
			}
			Kill()
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		text, err := os.ReadFile(note)
		fmt.Println(world.Rank(), string(text), mpi.Restarts())
		return err
	}), "0 saved 1", "1 saved 1", "restart 1 of 1")
}

func TestSurvivingHidesNoFailure(t *testing.T) {
	t.Parallel()
	for want, fail := range map[string]func(*testing.T) error{
		"wrong sum":   func(*testing.T) error { return errors.New("wrong sum") },
		"off the end": func(*testing.T) error { panic("off the end") },
		"told to t":   func(t *testing.T) error { t.Error("told to t"); return nil },
	} {
		t.Run(want, func(t *testing.T) {
			cfg := mpi.Config{NP: 2, Survive: true}
			if jobTest != "" {
				RunProcesses(t, cfg, func(world *mpi.Comm) error {
					if world.Rank() == 1 {
						return fail(t)
					}
					return nil
				})
			}
			output, err := runJob(t, cfg, 0, 0) // RunProcesses would end this test
			if wantOutput(t, output, want, "rank 1 failed"); err == nil {
				t.Errorf("the job succeeded:\n%s", output)
			}
		})
	}
}

func TestKillSparesGoTest(t *testing.T) {
	defer func() { wantOutput(t, fmt.Sprint(recover()), "use RunProcesses") }()
	Kill()
}
