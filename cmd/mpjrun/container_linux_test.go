package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func TestLauncherAsPID1(t *testing.T) {
	t.Parallel()
	head, unshare := netns.New(t, 1).Head, testenv.Program(t, "unshare")
	contained := func(args ...string) *exec.Cmd {
		return head.Command(unshare, append([]string{"--pid", "--mount-proc", "--kill-child", mpjrun, "-np", "1"}, args...)...)
	}
	// An orphan stays in /proc until it is reaped.
	const orphan = `p=$(sleep 0.01 >/dev/null & echo $!); while [ -e /proc/$p ]; do sleep 0.01; done; exec "$0" checkpoint`
	j := start(t, contained("sh", "-c", orphan, app))
	j.ready(1)
	first, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", j.cmd.Process.Pid))
	must(err)
	j.signal(atoi(strings.TrimSpace(string(first))), syscall.SIGTERM)
	j.ends(7, "mpjrun: process 0 .* exited with status 7 in mid-job").printed("saved", 1)

	j, keyboard := onTerminal(t, contained(app, "line"))
	fmt.Fprintln(keyboard, "word")
	j.printed("read word", 1).ends(0, "")
}

func TestNoexecFolders(t *testing.T) {
	t.Parallel()
	head, noexec, usable := netns.New(t, 1).Head, t.TempDir(), t.TempDir()
	unshare := testenv.Program(t, "unshare")
	run := func(env string, args ...string) *job {
		const mount = `mount -t tmpfs -o noexec,mode=700 none "$0" && cp /bin/true "$0" && exec "$@"`
		cmd := head.Command(unshare, append([]string{"-m", "sh", "-c", mount, noexec, mpjrun, "-np", "1"}, args...)...)
		return start(t, withEnv(cmd, strings.Fields(strings.NewReplacer("NOEXEC", noexec, "USABLE", usable).Replace(env))...))
	}
	script := write(t, filepath.Join(t.TempDir(), "run"), "#!/bin/sh\nexec "+app+" ring\n")
	far := []string{"-ssh", loginHere, "-host", "far"}
	run("MPJ_CACHE=NOEXEC TMPDIR=USABLE", append(far, app, "ring")...).ends(0, "").prints("0 got 0")
	run("MPJ_CACHE=USABLE TMPDIR=NOEXEC", append(far, "-files", script, "env", "./run")...).ends(0, "").prints("0 got 0")
	run("MPJ_CACHE=NOEXEC TMPDIR=NOEXEC", append(far, app)...).ends(1, "mpjrun: .* not mounted noexec: set MPJ_CACHE on the host")
	run("", noexec+"/true").ends(2, "mpjrun: .* mounted noexec: copy it elsewhere.*")

	// This go only copies the script, which is all that the choice of a folder needs.
	quickGo := filepath.Dir(write(t, filepath.Join(t.TempDir(), "go"), "#!/bin/sh\ncp "+script+" \"$3\"\n"))
	path := " PATH=" + quickGo + ":" + os.Getenv("PATH")
	run("TMPDIR=NOEXEC GOTMPDIR=USABLE XDG_CACHE_HOME=NOEXEC"+path, "./testdata/hello").ends(0, "").prints("0 got 0")
	run("TMPDIR=NOEXEC GOTMPDIR= XDG_CACHE_HOME=USABLE"+path, "./testdata/hello").ends(0, "").prints("0 got 0")
	run("TMPDIR=NOEXEC GOTMPDIR= XDG_CACHE_HOME=NOEXEC"+path, "./testdata/hello").ends(1, "(?s)mpjrun: cannot build .* set GOTMPDIR .* is mounted noexec")
}
