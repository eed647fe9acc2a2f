package mpitest

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/runtime/launch"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

// The test binary starts itself as the launcher, which starts it again for each process of the job.
const (
	envLaunch = "MPJ_MPITEST_LAUNCH" // in the launcher: its settings.Settings, as JSON
	envTest   = "MPJ_MPITEST_NAME"   // in a process of the job: the test that it is for
)

var (
	// jobTest is empty unless this is a process of a job.
	jobTest = os.Getenv(envTest)
	// startDir is where the job's processes start, whatever the test has done since. Empty means the current one.
	startDir, _ = os.Getwd()
	// launched holds the names of the running tests that have had their job.
	launched sync.Map
	// framing matches the lines that -test.v adds to a process's output.
	framing = regexp.MustCompile(`(?m)^=== (RUN|PAUSE|CONT|NAME) .*\n`)
)

// RunProcesses runs body as a job of real processes on this machine, as mpjrun would, and returns
// all that they and the launcher printed. Each rank has its own process, unless cfg.Instances is set.
// The test ends if the job fails. Under cfg.Survive, only [Kill] is a death to survive:
// a body's error or panic still fails the test.
//
// Each process is the test binary, which runs this test from its beginning and does not
// return from this call. So the code before it must do the same every time, variables are not
// shared, and a test can have one such job: give others subtests of their own. In the
// processes, os.TempDir is a folder that they share, and that is removed after the test.
func RunProcesses(t *testing.T, cfg mpi.Config, body func(world *mpi.Comm) error) (output string) {
	t.Helper()
	return RunWithRestarts(t, cfg, 0, body)
}

// RunWithRestarts is [RunProcesses] under mpjrun's -restarts: a job that fails starts again,
// up to restarts times, and [mpi.Restarts] tells body. The test ends if the last start fails.
func RunWithRestarts(t *testing.T, cfg mpi.Config, restarts int, body func(world *mpi.Comm) error) (output string) {
	t.Helper()
	return runProcesses(t, cfg, restarts, 0, body)
}

// RunWithRespawns is [RunProcesses] under mpjrun's -respawn, which needs cfg.Survive:
// up to respawns newcomers start in place of the dead, for [mpi.Comm.Grow] to admit.
func RunWithRespawns(t *testing.T, cfg mpi.Config, respawns int, body func(world *mpi.Comm) error) (output string) {
	t.Helper()
	return runProcesses(t, cfg, 0, respawns, body)
}

func runProcesses(t *testing.T, cfg mpi.Config, restarts, respawns int, body func(*mpi.Comm) error) string {
	t.Helper()
	if jobTest == t.Name() {
		mpi.Main(strict(t, cfg.Survive, body))
	}
	output, err := runJob(t, cfg, restarts, respawns)
	if err != nil {
		t.Fatalf("mpitest: %v\n%s", err, output)
	}
	return output
}

// Kill ends the calling process at once, with all its ranks, as SIGKILL or a power cut does.
// Call it at the point where a rank should die, or through time.AfterFunc. It panics
// outside a job of [RunProcesses] or its variants, where it would end go test.
func Kill() {
	if jobTest == "" {
		panic("mpitest: Kill needs real processes: use RunProcesses")
	}
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		panic(err)
	}
	select {} // until the signal lands
}

// strict makes t.Error fail the rank, and a rank's failure fail the job even under -survive.
func strict(t *testing.T, survive bool, body func(*mpi.Comm) error) func(*mpi.Comm) error {
	return func(world *mpi.Comm) (err error) {
		if survive {
			err = errors.New("its goroutine ended without returning")
			defer func() {
				if value := recover(); value != nil {
					err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
				}
				if err != nil {
					fmt.Fprintf(world.Stderr(), "rank %d failed: %v\n", world.Rank(), err)
					world.Abort(1)
				}
			}()
		}
		if err = body(world); err == nil && t.Failed() {
			err = errors.New("the test has failed")
		}
		return err
	}
}

func runJob(t *testing.T, cfg mpi.Config, restarts, respawns int) (string, error) {
	if cfg.NP < 1 || restarts < 0 || respawns < 0 {
		return "", fmt.Errorf("%d ranks, %d restarts and %d respawns: give at least 1, 0 and 0", cfg.NP, restarts, respawns)
	}
	if err := claim(t); err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	c := settings.Defaults()
	c.Job, c.Restarts, c.Respawn = settings.Of(cfg), restarts, respawns
	c.Heartbeat = max(cmp.Or(cfg.Heartbeat, settings.DefaultHeartbeat), 0)
	if c.Instances == 0 && (c.Device == "" || c.Device == "hybdev") {
		c.Instances = xdev.MaxRanks
	}
	c.IgnoreAllocation, c.Timeout, c.Command = true, timeout(t), append([]string{self}, testFlags(t.Name())...)
	dir := t.TempDir()
	c.Env = []string{envTest + "=" + t.Name(), "TMPDIR=" + dir, "TMP=" + dir, "GOTMPDIR=" + dir, "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")}
	text, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env = startDir, append(os.Environ(), envLaunch+"="+string(text))
	if _, err := cmd.StdinPipe(); err != nil { // it closes if we die
		return "", err
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("the job failed: %w", err)
	}
	return framing.ReplaceAllString(string(out), ""), err
}

// claim refuses a job whose processes would meet another job's call on their way to this one.
func claim(t *testing.T) error {
	name := t.Name()
	taken := jobTest != ""
	for i, c := range name + "/" {
		if c == '/' && !taken {
			_, taken = launched.Load(name[:i])
		}
	}
	if taken {
		return errors.New("this test, or one around it, has had a job of processes: put each in its own t.Run")
	}
	launched.Store(name, true)
	t.Cleanup(func() { launched.Delete(name) })
	return nil
}

// testFlags returns the arguments that run one test, with the flags that could change what it does.
func testFlags(name string) []string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
	args := []string{"-test.run=" + pattern, "-test.v"} // without -test.v, what t.Log says is held until the test ends
	flag.Visit(func(f *flag.Flag) {
		if value := f.Value.String(); value != "" && (f.Name == "test.short" || !strings.HasPrefix(f.Name, "test.")) {
			args = append(args, "-"+f.Name+"="+value)
		}
	})
	return args
}

// The launcher takes over before TestMain, so tests need none.
func init() {
	text := os.Getenv(envLaunch)
	if text == "" {
		return
	}
	os.Unsetenv(envLaunch)
	var c settings.Settings
	null, err := os.Open(os.DevNull)
	if err = errors.Join(err, json.Unmarshal([]byte(text), &c)); err != nil {
		panic(err)
	}
	test := os.Stdin
	os.Stdin = null
	go func() {
		_, _ = io.Copy(io.Discard, test) // any end means that the test has gone
		os.Exit(1)
	}()
	os.Exit(launch.Run(c, nil, nil))
}
