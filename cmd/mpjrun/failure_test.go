//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

func TestOneRankEndsTheJob(t *testing.T) {
	t.Parallel()
	for flags, process := range map[string]string{
		"-dev smpdev": `process 0 \(ranks 0-3\)`, "-instances 2": `process 1 \(ranks 2-3\)`, "-dev niodev": `process 3 \(rank 3\)`,
	} {
		for _, c := range []struct {
			how     string
			status  int
			message string
		}{
			{"error", 1, `rank 3 on \S+ failed: boom`},
			{"panic", 2, `rank 3 on \S+ panicked: boom\n\n.+\n\t\S+app_test.go:(?s:.*)`},
			{"goexit", 1, `rank 3 on \S+ .*Goexit.*`},
			{"abort 42", 42, `rank 3 on \S+ called Abort with code 42`},
			{"abort 0", 0, `rank 3 on \S+ called Abort with code 0`},
			{"abort 256", 1, `rank 3 on \S+ called Abort with code 256`},
			{"exit 5", 5, process + ` on \S+ exited with status 5 in mid-job`},
			{"exit 0", 1, process + ` on \S+ exited with status 0 in mid-job`},
		} {
			j := launched(t, append(strings.Fields(flags+" -np 4"), append([]string{app, "fail"}, strings.Fields(c.how)...)...)...)
			if j.ends(c.status, "mpjrun: "+c.message); c.how == "error" {
				j.printed("unblocked", 3)
			}
		}
	}
}

func TestStatusIsStable(t *testing.T) {
	t.Parallel()
	runs := 10
	if os.Getenv("MPJ_TEST_LONG") != "" {
		runs = 100
	}
	for range runs {
		launched(t, "-np", "4", "-dev", "niodev", app, "exit", "3").ends(3, "mpjrun: process .* exited with status 3 in mid-job")
	}
}

func TestKillIsBlamedNotItsEchoes(t *testing.T) {
	t.Parallel()
	for _, act := range []string{"block", "fatal", "block", "fatal"} {
		j := launched(t, "-np", "6", "-instances", "3", app, act)
		pids := j.ready(6)
		j.signal(pids[2], syscall.SIGKILL)
		j.ends(137, `mpjrun: process 1 \(ranks 2-3\) on \S+ was killed by SIGKILL`).noSurvivors(pids)
	}
}

func TestExitBeforeJoining(t *testing.T) {
	t.Parallel()
	// The first process to make the directory leaves, and the others wait for its address.
	launched(t, "-np", "3", "-dev", "niodev", "sh", "-c", `mkdir "$1/first" 2>/dev/null || exec "$0" ring`, app, t.TempDir()).
		ends(1, `mpjrun: process \d \(rank \d\) on \S+ exited with status 0 before it joined the job.*`)
}

func TestFailureEndsRanksThatMakeNoCall(t *testing.T) {
	t.Parallel()
	launched(t, "-np", "2", app, "sleep", "fail").ends(1, `mpjrun: rank 1 on \S+ failed: boom`).prints("sleeping", "sleeping")
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	const message = "(?s)mpjrun: the job timed out.*"
	neverJoins := launched(t, "-timeout", "0.1", "-instances", "1", "sleep", "1000")
	lingers := launched(t, "-timeout", "500ms", "-np", "1", "sh", "-c", `"$0" ring 2>&1; sleep 1000`, app)
	launched(t, "-timeout", "300ms", "-np", "2", app, "sleep").ends(124, message)
	neverJoins.ends(124, message)
	lingers.ends(124, message)
}

func TestInterruptOnceThenTwice(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "2", "-dev", "niodev", app, "handle")
	pids := j.ready(2)
	j.signal(j.cmd.Process.Pid, syscall.SIGINT)
	j.printed("handled 2\n", 2)
	j.signal(j.cmd.Process.Pid, syscall.SIGUSR1) // the job still runs
	j.printed("handled", 4)
	j.signal(j.cmd.Process.Pid, syscall.SIGINT)
	j.ends(130, "mpjrun: the job was killed after SIGINT").noSurvivors(pids)
}

func TestSignalWithoutHandler(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "2", "-dev", "niodev", app, "block")
	pids := j.ready(2)
	j.signal(j.cmd.Process.Pid, syscall.SIGTERM)
	j.ends(143, "mpjrun: process .* was killed by SIGTERM").noSurvivors(pids)
}

func TestGrace(t *testing.T) {
	t.Parallel()
	terminated := func(grace string) *job {
		j := launched(t, "-np", "1", "-grace", grace, "sh", "-c", `trap "" TERM; echo ready 0 $$; exec sleep 1000`)
		j.ready(1)
		j.signal(j.cmd.Process.Pid, syscall.SIGTERM)
		return j
	}
	terminated("50ms").ends(143, `mpjrun: the job was killed after SIGTERM: it still ran 50ms later \(-grace sets the limit\)`)
	// By default this wrapper would be killed 0.9 s after the failure.
	launched(t, "-np", "1", "-grace", "1m", "sh", "-c", `"$0" fail error; sleep 1.3; echo saved`, app).ends(1, "mpjrun: rank 0 .* boom").prints("saved")
}

func TestGraceOutlastsTheDefault(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	j := launched(t, "-np", "1", "-grace", "1m", "sh", "-c", `trap "sleep 12; echo saved; exit 7" TERM; echo ready 0 $$; while :; do sleep 0.1; done 2>/dev/null`)
	j.ready(1)
	j.signal(j.cmd.Process.Pid, syscall.SIGTERM)
	j.ends(7, "mpjrun: process 0 .*").printed("saved", 1)
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "2", "-dev", "niodev", "-heartbeat", "1s", app, "handle")
	pids := j.ready(2)
	j.signal(j.cmd.Process.Pid, syscall.SIGTSTP)
	j.until("all to stop", func() bool { return state(j.cmd.Process.Pid)+state(pids[0])+state(pids[1]) == "TTT" })
	time.Sleep(1200 * time.Millisecond)
	j.signal(j.cmd.Process.Pid, syscall.SIGCONT)
	j.signal(j.cmd.Process.Pid, syscall.SIGUSR1)
	j.printed("handled", 2)
	j.signal(j.cmd.Process.Pid, syscall.SIGTERM)
	j.ends(143, "mpjrun: process .* was killed by SIGTERM")
}

func TestNothingOutlivesTheLauncher(t *testing.T) {
	t.Parallel()
	// Each wrapper tells of itself, and of a child that knows nothing of MPI, as if they were ranks.
	const wrapper = `trap "" HUP TERM; sleep 1000 & echo ready $! $!; echo ready $$ $$; "$0" block; sleep 1000`
	j := launched(t, "-np", "2", "-dev", "niodev", "sh", "-c", wrapper, app)
	pids := j.ready(6)
	j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
	j.noSurvivors(pids)

	j = launched(t, "-np", "1", "sh", "-c", `sleep 1000 & echo ready 1 $!; "$0" ring`, app)
	j.ends(0, "").noSurvivors(j.ready(1))
}

func TestChattyDaemonDoesNotHoldTheJob(t *testing.T) {
	t.Parallel()
	const wrapper = `"$1" sh -c 'while echo tick; do sleep 0.1; done' & "$0" ring`
	launched(t, "-np", "1", "sh", "-c", wrapper, app, testenv.Program(t, "setsid")).ends(0, "").printed("tick", 1)
}

func TestKilledLauncherLeavesNoBuild(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	slowGo := write(t, filepath.Join(t.TempDir(), "go"), "#!/bin/sh\n: >\"$GOTMPDIR/begun\"; exec sleep 20\n")
	j := start(t, withEnv(command("./testdata/hello"), "TMPDIR="+temp, "PATH="+filepath.Dir(slowGo)+":"+os.Getenv("PATH")))
	holds := func(pattern string) bool {
		found, _ := filepath.Glob(temp + pattern)
		return found != nil
	}
	j.until("the build", func() bool { return holds("/*/begun") })
	j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
	j.until("the folder to go", func() bool { return !holds("/*") })
}

func TestProgramOutsideTheGroupEndsToo(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "1", "sh", "-c", `"$1" "$0" block; exit`, app, testenv.Program(t, "setsid"))
	pids := j.ready(1)
	j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
	j.noSurvivors(pids)
}

func TestWrappers(t *testing.T) {
	t.Parallel()
	wrapped := func(script string) *job {
		return launched(t, "-np", "1", "sh", "-c", "exec 2>/dev/null 3>&1; "+script, app)
	}
	wrapped(`"$0" fail abort 7; true`).ends(7, "mpjrun: rank 0 .* Abort.*")
	wrapped(`"$0" ring; exit 4`).ends(4, "mpjrun: .* exited with status 4 after its ranks had returned")
	wrapped(`"$0" ring; "$0" ring`).ends(1, "mpjrun: .* called mpi.Main a second time.*")
	for script, want := range map[string]struct {
		status  int
		message string
	}{
		`"$0" block; exit`:       {137, "killed by SIGKILL"},
		`"$0" block; sleep 1000`: {1, "has gone in mid-job, though its wrapper still runs"},
	} {
		j := wrapped(script)
		j.signal(j.ready(1)[0], syscall.SIGKILL)
		j.ends(want.status, "mpjrun: process 0 .*"+want.message)
	}
}

func TestScriptThatCannotRun(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		"#!/bin/sh\r\ntrue\r\n": "Windows line ends", "\ufeff#!/bin/sh\n": "does not begin with a #! line", "#!/no/sh\n": `needs "/no/sh"`,
	} {
		launched(t, "-np", "1", write(t, filepath.Join(t.TempDir(), "run"), text)).ends(1, "mpjrun: .* cannot start: .*"+cause+".*")
	}
}

func TestOtherVersionIsRefused(t *testing.T) {
	t.Parallel()
	launched(t, "-np", "1", testenv.Program(t, "bash"), "-c", `printf 'M\377..............' >&21; exec sleep 1000`).
		ends(1, "mpjrun: process 0 .* different versions of MPJ Go.*")
}

func TestFrozenProcess(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "4", "-instances", "2", "-heartbeat", "1s", app, "block")
	pids := j.ready(4)
	j.signal(pids[3], syscall.SIGSTOP)
	j.ends(1, `mpjrun: process 1 \(ranks 2-3\) on \S+ is frozen.*`).printed("unblocked", 2).noSurvivors(pids)
}

func TestBusyIsNotFrozen(t *testing.T) {
	testenv.Long(t)
	launched(t, "-np", "4", "-instances", "2", "-heartbeat", "500ms", app, "compute", "4s").ends(0, "")
}
