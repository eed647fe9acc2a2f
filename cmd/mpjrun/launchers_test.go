//go:build unix

package main

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func member(cmd *exec.Cmd, address string, index, count int, env ...string) *exec.Cmd {
	return withEnv(cmd, append([]string{
		"MPJ_RENDEZVOUS=" + address, fmt.Sprint("MPJ_INDEX=", index), fmt.Sprint("MPJ_COUNT=", count), "MPJ_SECRET=sixteen or more characters",
	}, env...)...)
}

// loopbackRendezvous is free in every new network namespace.
const loopbackRendezvous = "127.0.0.1:7000"

// gathering starts the processes of a rendezvous in a network namespace, process 0 last.
func gathering(t *testing.T, count int, env string, args ...string) []*job {
	t.Helper()
	host, jobs := netns.New(t, 1).Head, make([]*job, count)
	for i := count - 1; i >= 0; i-- {
		jobs[i] = start(t, member(host.Command(app, args...), loopbackRendezvous, i, count, strings.Fields(env)...))
	}
	return jobs
}

func TestRendezvous(t *testing.T) {
	t.Parallel()
	for i, j := range gathering(t, 3, "MPJ_RANKS=2", "ring") {
		j.ends(0, "").prints(ringLines(6)[2*i : 2*i+2]...)
	}
	for _, j := range gathering(t, 2, "MPJ_PSL=1K MPJ_BUDGET=1M MPJ_REPRODUCIBLE=1 MPJ_DEV=niodev", "settings") {
		j.ends(0, "").prints("1024 1048576 true {false [] 0 0 false 15s <nil>} 2")
	}
	for _, j := range gathering(t, 3, "", "fail", "abort", "7") {
		j.ends(7, `mpj: rank 2 on \S+ called Abort with code 7`)
	}
}

func TestRendezvousLosesAProcess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		victim  int
		signal  syscall.Signal
		message string
	}{
		{0, syscall.SIGKILL, "exited or was killed in mid-job"},
		{2, syscall.SIGKILL, "exited or was killed in mid-job"},
		{0, syscall.SIGSTOP, "has been silent for 2s.*"},
		{2, syscall.SIGSTOP, "has been silent for 2s.*"},
	} {
		t.Run(fmt.Sprint(c.victim, c.signal), func(t *testing.T) {
			t.Parallel()
			jobs := gathering(t, 3, "MPJ_HEARTBEAT=2s", "block")
			for _, j := range jobs {
				j.ready(1)
			}
			jobs[0].signal(jobs[c.victim].cmd.Process.Pid, c.signal)
			for i, j := range jobs {
				if i != c.victim {
					j.ends(1, fmt.Sprintf(`mpj: process %d \(rank %[1]d\) on \S+ %s`, c.victim, c.message)).printed("unblocked", 1)
				}
			}
		})
	}
}

func TestRendezvousIgnoresStrangers(t *testing.T) {
	t.Parallel()
	host, address := netns.New(t, 1).Head, loopbackRendezvous
	first := start(t, member(host.Command(app, "ring"), address, 0, 2))
	start(t, member(host.Command(app, "ring"), address, 1, 2, "MPJ_SECRET=the secret of another job")).
		ends(1, "mpj: process 1 cannot reach process 0; tried "+address+": it has another secret")
	for i := range 400 { // more than may wait at once
		var conn net.Conn
		must(host.Do(func() (err error) {
			conn, err = net.Dial("tcp", address)
			return err
		}))
		defer conn.Close()
		if i%10 == 0 {
			fmt.Fprint(conn, strings.Repeat("\xffgarbage", i))
		}
	}
	start(t, member(host.Command(app, "ring"), address, 1, 2, "MPJ_INDEX=", "JOB_COMPLETION_INDEX=1")).ends(0, "").prints("1 got 0")
	first.ends(0, "").prints("0 got 1")
}

func TestRendezvousMistakes(t *testing.T) {
	t.Parallel()
	host, address := netns.New(t, 1).Head, loopbackRendezvous
	for env, message := range map[string]string{
		"MPJ_INDEX=2":                      "MPJ_INDEX must be a whole number from 0 to 1.*",
		"MPJ_COUNT=":                       "MPJ_COUNT must be.*",
		"MPJ_SECRET=short":                 "MPJ_SECRET must be at least 16.*",
		"MPJ_RENDEZVOUS=host":              "MPJ_RENDEZVOUS must be the host and port.*",
		"MPJ_DEV=niodev MPJ_RANKS=2":       ".*set MPJ_DEV=hybdev",
		"MPJ_TLS=maybe":                    "MPJ_TLS.*1 or 0",
		"MPJ_JOIN_TIMEOUT=0.2":             "the job did not form within 200ms.*no word from process 1",
		"MPJ_JOIN_TIMEOUT=0.2 MPJ_INDEX=1": "process 1 cannot reach process 0; tried 127.0.0.1:.*",
	} {
		start(t, member(host.Command(app, "ring"), address, 0, 2, strings.Fields(env)...)).ends(1, "mpj: "+message)
	}
	first := start(t, member(host.Command(app, "ring"), address, 0, 2))
	start(t, member(host.Command(app, "ring"), address, 1, 3)).ends(1, "mpj: .*give all the same MPJ_COUNT")
	first.ends(1, "mpj: .*give all the same MPJ_COUNT")
}

func TestHydra(t *testing.T) {
	t.Parallel()
	mpiexec, host := testenv.Program(t, "mpiexec.mpich"), netns.New(t, 1).Head
	hydra := func(args ...string) *job {
		return start(t, host.Command(mpiexec, append([]string{"-iface", "lo", "-n", "3"}, args...)...))
	}
	hydra(app, "ring").ends(0, "").prints(ringLines(3)...)
	hydra("-genv", "MPJ_RANKS", "4", app, "ring").ends(0, "").prints(ringLines(12)...)
	hydra(app, "spawn").ends(0, "").prints("0 got 0", "0 got 0", "0 got 0")
	hydra(app, "fail", "abort", "7").ends(7, `mpj: rank 2 on \S+ called Abort with code 7`).printed("unblocked", 2)

	j := hydra("-genv", "MPJ_HEARTBEAT", "2s", app, "block")
	pids := j.ready(3)
	j.signal(pids[1], syscall.SIGSTOP)
	j.ends(1, `mpj: process 1 \(rank 1\) on \S+ has been silent.*`).noSurvivors(pids)
}

func TestExitInMidJobUnderHydra(t *testing.T) {
	t.Parallel()
	mpiexec := testenv.Program(t, "mpiexec.mpich")
	for _, flags := range []string{"-n 1", "-n 3", "-n 3 -pmi-port", "-n 3 -genv MPJ_SURVIVE 1"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			args := append(strings.Fields("-iface lo "+flags), app, "exit", "0")
			start(t, netns.New(t, 1).Head.Command(mpiexec, args...)).ends(1, `(?s).*mpj: process \d .* ended before its job did.*`)
		})
	}
}

func TestHydraJobThatNeverForms(t *testing.T) {
	t.Parallel()
	for other, message := range map[string]string{
		"sleep 0.1": "mpj: the job did not form within 500ms", "env MPJ_RANKS=none " + app: "mpj: MPJ_RANKS=",
	} {
		args := append([]string{"-iface", "lo", "-n", "1", app, "ring", ":", "-n", "1"}, append(strings.Fields(other), "0")...)
		cmd := netns.New(t, 1).Head.Command(testenv.Program(t, "mpiexec.mpich"), args...)
		if other == "sleep 0.1" {
			withEnv(cmd, "MPJ_JOIN_TIMEOUT=500ms")
		}
		if j := start(t, cmd).wait(); cmd.ProcessState.Success() || !strings.Contains(j.stderr.String(), message) {
			t.Errorf("want a failure with %q: %v", message, j)
		}
	}
}

func TestLauncherThatCannotBeJoined(t *testing.T) {
	t.Parallel()
	host := netns.New(t, 1).Head
	under := func(env ...string) *job { return start(t, withEnv(host.Command(app, "ring"), env...)) }
	under("SLURM_STEP_NUM_TASKS=4").ends(1, "mpj: .*use srun --mpi=pmix or --mpi=pmi2")
	under("PMIX_RANK=1").ends(1, "mpj: .*cannot join.*")
	under("SLURM_STEP_NUM_TASKS=4", "MPJ_ALONE=1").ends(0, "").prints("0 got 0")
	under("SLURM_NTASKS=4").ends(0, "").prints("0 got 0") // a batch script's own process
	under("PMIX_SERVER_URI90=server.0;tcp4://127.0.0.1:1", "PMIX_VERSION=9.0.0").ends(1, "mpj: .*PMIx version 9.0.0 .*mpjrun.*").prints("")
}
