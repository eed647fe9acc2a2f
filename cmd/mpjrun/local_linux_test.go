package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/testenv"
)

func TestPinnedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	all := fmt.Sprint(runtime.NumCPU(), " 2 0")
	launched(t, "-np", "2", "-dev", "niodev", app, "cpus").ends(0, "").prints(all, all)

	// With a process for each CPU, a process has one core, or shares it with its other threads' processes.
	n := min(runtime.NumCPU(), 16)
	j := launched(t, "-np", strconv.Itoa(n), "-dev", "niodev", "-bind", "core", "sh", "-c",
		`grep Cpus_allowed: /proc/self/status; exec "$0" cat`, app).ends(0, "")
	masks := slices.Compact(slices.Sorted(strings.Lines(j.stdout.String())))
	siblings, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list")
	if threaded := strings.ContainsAny(string(siblings), ",-"); !threaded && len(masks) != n || n > 4 && len(masks) == 1 {
		t.Errorf("%d processes have %d masks: %v", n, len(masks), j)
	}
	launched(t, "-np", "2", "-instances", "2", "-bind", "numa", app, "ring").ends(0, "").prints(ringLines(2)...)
}

func TestFrozenOutsideMain(t *testing.T) {
	t.Parallel()
	var jobs []*job
	for _, script := range []string{`kill -STOP $$`, `"$0" ring; kill -STOP $$`} {
		jobs = append(jobs, launched(t, "-np", "1", "-heartbeat", "1s", "sh", "-c", script, app))
	}
	for _, j := range jobs {
		j.ends(1, "mpjrun: process 0 .* is frozen.*")
	}
}

func TestIdleJobUsesNoCPU(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "4", "-instances", "2", app, "block")
	pids := j.ready(4)
	ticks := func() (total int) { // in hundredths of a second
		for _, pid := range []int{j.cmd.Process.Pid, pids[0], pids[2]} {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			must(err)
			fields := strings.Fields(string(stat))
			total += atoi(fields[13]) + atoi(fields[14])
		}
		return total
	}
	before := ticks()
	time.Sleep(2 * time.Second)
	if used := ticks() - before; used > 15 {
		t.Errorf("the launcher and two blocked processes used %d0 ms of CPU in 2 s", used)
	}
}

// Ranks that spun without yielding would burn a time slice for each message.
func TestEightRanksOnOneCPU(t *testing.T) {
	t.Parallel()
	var allowed unix.CPUSet
	must(unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	for _, dev := range []string{"-dev=smpdev", "-dev=niodev", "-instances=all"} {
		cmd := exec.Command(testenv.Program(t, "taskset"), "-c", strconv.Itoa(cpu), mpjrun, "-np", "8", dev, app, "rings")
		start(t, cmd).ends(0, "")
		if used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); used > 4*time.Second {
			t.Errorf("%s used %v of CPU", dev, used)
		}
	}
}

// onTerminal starts cmd on a new terminal, whose screen is the job's stdout. It returns the keyboard too.
func onTerminal(t *testing.T, cmd *exec.Cmd) (*job, io.Writer) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "this test needs a pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { master.Close() })
	must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer terminal.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGKILL}
	j := start(t, cmd)
	go io.Copy(&j.stdout, master) //nolint:errcheck // it always ends in an error, when the terminal closes
	return j, master
}

// converse answers the prompt of a one-rank job, and then types Ctrl-C.
func converse(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	j, keyboard := onTerminal(t, cmd)
	j.printed("terminal=1 name? ", 1)
	fmt.Fprintln(keyboard, "gopher")
	pids := j.printed("hello gopher", 1).ready(1)
	fmt.Fprint(keyboard, "\x03")
	j.ends(130, "").printed("was killed by SIGINT", 1).noSurvivors(pids)
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	converse(t, command("-np", "1", app, "prompt"))
}
