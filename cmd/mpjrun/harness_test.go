//go:build unix

package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/cmd/internal/verdict"
	"github.com/mpjgo/mpj/runtime/launch"
)

// The test binary is also mpjrun and the program that it runs, by these names.
var mpjrun, app string

// patience bounds every wait. It is far above any limit that the product
// promises, so that a loaded machine passes and a hang fails.
const patience = 60 * time.Second

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "mpjrun":
		os.Exit(run(os.Args[1:], trustingApp))
	case "app":
		appMain()
	case "srun":
		srunMain()
	}
	dir, err := os.MkdirTemp("", "mpjrun-test-")
	must(err)
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	must(err)
	mpjrun, app = filepath.Join(dir, "mpjrun"), filepath.Join(dir, "app")
	must(os.Symlink(self, mpjrun))
	must(os.Symlink(self, app))
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, name := range []string{"SLURM_JOB_NODELIST", "SLURM_JOB_NODELIST_HET_GROUP_0", "PBS_NODEFILE", "LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE"} {
		os.Unsetenv(name)
	}
	// Most of these tests wait for processes, so more of them fit than there are CPUs. The command line, which m.Run parses, overrides this.
	must(flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))))
	m.Run()
}

// trustingApp takes app for a clean program. As a test binary it cannot be read, and would never have two ranks in a process.
func trustingApp(ctx context.Context, binary string, built *launch.Build) (launch.Verdict, error) {
	if built == nil && filepath.Base(binary) == "app" {
		return launch.Verdict{}, nil
	}
	return verdict.Of(ctx, binary, built)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// A log collects a stream while the test reads it.
type log struct {
	mu  sync.Mutex // guards buf
	buf bytes.Buffer
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

// A job is a command under test.
type job struct {
	*testing.T
	cmd            *exec.Cmd
	stdout, stderr log
	exited         chan struct{}
}

func command(args ...string) *exec.Cmd { return exec.Command(mpjrun, args...) }

func withEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), env...)
	return cmd
}

func start(t *testing.T, cmd *exec.Cmd) *job {
	t.Helper()
	j := &job{T: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &j.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &j.stderr
	}
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // ends checks the status
		close(j.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has exited, unless the test failed
		<-j.exited
	})
	return j
}

func launched(t *testing.T, args ...string) *job {
	t.Helper()
	return start(t, command(args...))
}

func (j *job) String() string {
	return fmt.Sprintf("%q\nstdout:\n%.3000s\nstderr:\n%.3000s", j.cmd.Args, &j.stdout, &j.stderr)
}

func (j *job) until(what string, done func() bool) {
	j.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			j.Fatalf("still waiting for %s: %v", what, j)
		}
	}
}

func (j *job) wait() *job {
	j.Helper()
	select {
	case <-j.exited:
	case <-time.After(patience):
		j.Fatalf("it does not end: %v", j)
	}
	return j
}

// ends checks the exit status, and that all of standard error, less its last newline, matches stderr.
func (j *job) ends(status int, stderr string) *job {
	j.Helper()
	got := j.wait().cmd.ProcessState.ExitCode()
	if got != status || !regexp.MustCompile(`^(?:`+stderr+`)\n?$`).MatchString(j.stderr.String()) {
		j.Fatalf("status %d, want %d with stderr %#q: %v", got, status, stderr, j)
	}
	return j
}

// prints checks the lines of standard output, in any order.
func (j *job) prints(want ...string) *job {
	j.Helper()
	got := strings.Split(strings.TrimSuffix(j.stdout.String(), "\n"), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		j.Fatalf("want the lines %.3000q: %v", want, j)
	}
	return j
}

func (j *job) printed(text string, times int) *job {
	j.Helper()
	j.until(fmt.Sprintf("%d of %q", times, text), func() bool { return strings.Count(j.stdout.String(), text) >= times })
	return j
}

// ready waits for n ranks to have said so, and returns the ids of their processes by rank.
func (j *job) ready(n int) map[int]int {
	j.Helper()
	pids := map[int]int{}
	j.until("the ranks to be ready", func() bool {
		for _, m := range regexp.MustCompile(`ready (\d+) (\d+)\r?\n`).FindAllStringSubmatch(j.stdout.String(), -1) {
			pids[atoi(m[1])] = atoi(m[2])
		}
		return len(pids) == n
	})
	return pids
}

func (j *job) signal(pid int, s syscall.Signal) {
	j.Helper()
	if err := syscall.Kill(pid, s); err != nil {
		j.Fatalf("sending %v to %d: %v: %v", s, pid, err, j)
	}
}

// state returns the letter that ps shows for a process, or nothing if it is gone.
func state(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if stat = stat[bytes.LastIndexByte(stat, ')')+1:]; err != nil && syscall.Kill(pid, 0) == nil {
		stat, _ = exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	}
	return fmt.Sprintf("%.1s", bytes.TrimSpace(stat))
}

func (j *job) noSurvivors(pids map[int]int) {
	j.Helper()
	for _, pid := range pids {
		j.until(fmt.Sprint("the end of process ", pid), func() bool { return state(pid) == "" || state(pid) == "Z" })
	}
}

func atoi(s string) int {
	n, err := strconv.Atoi(s)
	must(err)
	return n
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(os.MkdirAll(filepath.Dir(path), 0o777))
	// Another test's fork may hold a file that we write, which then cannot be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(os.WriteFile(path, []byte(text), 0o777))
	return path
}

// ringLines returns what "app ring" prints for n ranks.
func ringLines(n int) []string {
	lines := make([]string, n)
	for rank := range lines {
		lines[rank] = fmt.Sprintf("%d got %d", rank, (rank+n-1)%n)
	}
	return lines
}
