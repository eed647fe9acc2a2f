package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

var kills = flag.Int("kills", 5, "how often TestKillAndResume kills the job")

// envJob makes the test binary a job, with its ranks, instances and checkpoints.
const envJob = "HEAT_TEST_JOB"

const testCells = 48

func TestMain(m *testing.M) {
	cfg := mpi.Config{Device: "hybdev"}
	s := settings{n: testCells, steps: 1 << 30, every: 3}
	if _, err := fmt.Sscanf(os.Getenv(envJob), "%d %d %d %q", &cfg.NP, &cfg.Instances, &s.every, &s.checkpoint); err != nil {
		os.Exit(m.Run())
	}
	s.catchSIGTERM()
	fmt.Println(mpi.Run(context.Background(), cfg, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			fmt.Println("started")
		}
		return run(world, s)
	}))
}

// interrupt starts an endless job, signals it some time after its start, and returns its output.
func interrupt(t *testing.T, np, every int, dir string, after time.Duration, signal syscall.Signal) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d %d %q", envJob, np, min(np, 2), every, dir))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	pipe, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if fmt.Fprintln(&out, lines.Text()); lines.Text() == "started" {
			time.Sleep(after)
			_ = cmd.Process.Signal(signal) // if the job has ended, its status tells
		}
	}
	if err := cmd.Wait(); (signal == syscall.SIGKILL) != (fmt.Sprint(err) == "signal: killed") {
		t.Fatalf("the job ended with %v:\n%s", err, &out)
	}
	return out.String()
}

// field runs a job to its end, and returns its output and its .npy file.
func field(t *testing.T, np int, s settings) (string, []byte) {
	t.Helper()
	s.n, s.every, s.npy = testCells, 1<<30, filepath.Join(t.TempDir(), "heat.npy")
	out := programs.Output(t, mpi.Config{NP: np}, with(s))
	data, err := os.ReadFile(s.npy)
	if err != nil {
		t.Fatal(err)
	}
	return out, data
}

// finish resumes from dir, and compares the result with that of a job that ran through.
func finish(t *testing.T, dir string) (resumed int) {
	t.Helper()
	programs.Output(t, mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		tile, err := newTile(world, testCells)
		if err == nil && world.Rank() == 0 { // the only one
			resumed, err = tile.resume(world, settings{checkpoint: dir, steps: 1 << 30})
		}
		return err
	})
	out, got := field(t, 5, settings{steps: resumed + 10, checkpoint: dir})
	if _, want := field(t, 1, settings{steps: resumed + 10}); !bytes.Equal(got, want) || !strings.HasPrefix(out, "resuming after step") {
		t.Errorf("after step %d, the field is not that of a job that ran through:\n%s", resumed, out)
	}
	return resumed
}

// The job saves every third step, so most kills fall inside a Save.
func TestKillAndResume(t *testing.T) {
	dir, r := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	count := func(pattern string) int {
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		return len(found)
	}
	done, inside := 0, 0
	for ; done < *kills || count("checkpoint-*") == 0; done++ {
		// A slow disk gets more time, until there is a checkpoint.
		longest := 80 * time.Millisecond * time.Duration(1+max(0, done-*kills))
		interrupt(t, 1+r.IntN(6), 3, dir, time.Duration(r.Int64N(int64(longest))), syscall.SIGKILL)
		inside += min(1, count(".mpj-partial-*"))
	}
	t.Logf("%d kills, of which %d left a partial checkpoint; the job had reached step %d", done, inside, finish(t, dir))
}

func TestSIGTERMSavesTheStep(t *testing.T) {
	dir := t.TempDir()
	out := interrupt(t, 4, 1<<30, dir, 5*time.Millisecond, syscall.SIGTERM)
	steps := finish(t, dir)
	if !strings.Contains(out, fmt.Sprintf("with step %d saved", steps)) {
		t.Errorf("the checkpoint has step %d, and the job said:\n%s", steps, out)
	}
	programs.Fails(t, with(settings{n: testCells, steps: steps - 1, every: 1, checkpoint: dir}), "past -steps")
	programs.Fails(t, with(settings{n: 5, steps: steps, every: 1, checkpoint: dir}), "shape (48, 48)")
	programs.Fails(t, with(settings{n: 5, checkpoint: dir}), "-every is 0")
}

func TestRanksWithoutATileSave(t *testing.T) {
	s := settings{n: 1, steps: 2, every: 1, checkpoint: t.TempDir()}
	programs.OnEveryDevice(t, 3, with(s), "verified")
}
