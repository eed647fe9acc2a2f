//go:build unix

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// failAtFirst fails in its first starts, and then says where each rank is.
func failAtFirst(c *mpi.Comm, failures int) error {
	if mpi.Restarts() < failures && c.Rank() == c.Size()-1 {
		return errors.New("not yet")
	}
	err := c.Barrier()
	if err == nil {
		fmt.Fprintln(c.Stdout(), c.Rank(), "after", mpi.Restarts())
	}
	return err
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	const failed, first = "mpjrun: rank .* not yet\n", "mpjrun: restart 1 of . in 250ms\n"
	for name, test := range map[string]func(*testing.T){
		"until it succeeds": func(t *testing.T) {
			launched(t, "-np", "2", "-instances", "2", "-restarts", "5", app, "fails-at-first", "2").
				ends(0, failed+first+failed+"mpjrun: restart 2 of 5 in 500ms").prints("0 after 2", "1 after 2")
		},
		"until none is left": func(t *testing.T) {
			launched(t, "-np", "1", "-restarts", "1", app, "fails-at-first", "2").ends(1, failed+first+failed)
		},
		"an outer job's count": func(t *testing.T) {
			start(t, withEnv(command("-np", "1", app, "fails-at-first", "0"), "MPJ_RESTARTS=4")).ends(0, "").prints("0 after 0")
		},
		"Ctrl-C": func(t *testing.T) {
			j := launched(t, "-np", "1", "-restarts", "9", app, "block")
			j.ready(1)
			j.signal(j.cmd.Process.Pid, syscall.SIGINT)
			j.ends(130, "mpjrun: process .* killed by SIGINT")
		},
		"Ctrl-C in a pause": func(t *testing.T) {
			j := launched(t, "-np", "1", "-restarts", "99", app, "fails-at-first", "99")
			j.until("a pause", func() bool { return regexp.MustCompile("restart [2-9]").MatchString(j.stderr.String()) })
			j.signal(j.cmd.Process.Pid, syscall.SIGINT)
			j.ends(130, "(?s).*SIGINT[^\n]*")
		},
		"-timeout covers every start": func(t *testing.T) {
			launched(t, "-np", "1", "-restarts", "99", "-timeout", "600ms", app, "fails-at-first", "99").ends(124, "(?s).*the job timed out.*")
		},
		"mistakes": func(t *testing.T) {
			launched(t, "-restarts", "9", "./no-such-program").ends(2, "mpjrun: cannot find .*")
			launched(t, "-restarts", "9", "-np", "1", "sh", "-c", "exit 2").ends(2, "mpjrun: .* before it joined .*")
			launched(t, "-restarts", "-1", app).ends(2, "mpjrun: .*0 or more.*")
			launched(t, "-restarts", "1", "-dev", "nativedev", app).ends(2, "mpjrun: .* drop -restarts")
		},
		"a failed build": func(t *testing.T) {
			launched(t, "-restarts", "9", write(t, filepath.Join(t.TempDir(), "a.go"), "package main\nfunc")).
				ends(1, "mpjrun: cannot build .*(\n[^m].*)*")
		},
		"input is read again": inputIsReadAgain,
		"heat resumes":        heatResumes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func inputIsReadAgain(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "input"), "skipped\n"+strings.Repeat("line\n", 50000))
	// The first start reads one line, the second more than is passed on demand, and the third all.
	const script = `case $MPJ_RESTARTS in 0) read x;; 1) dd bs=100 count=1000 >/dev/null 2>&1;; 2) echo $(wc -l);; esac; exec "$0" fails-at-first 2`
	for _, feed := range []string{`{ read x; "$@"; } <"$0"`, `tail -n +2 "$0" | "$@"`} {
		start(t, exec.Command("sh", "-c", feed, file, mpjrun, "-np", "1", "-restarts", "2", "sh", "-c", script, app)).
			ends(0, "(?s).*restart 2 of 2.*").prints("50000", "0 after 2")
	}
}

// The job would never end by itself, so no step depends on the machine's speed.
func heatResumes(t *testing.T) {
	dir := t.TempDir()
	heat, saves := filepath.Join(dir, "heat"), filepath.Join(dir, "saves")
	start(t, exec.Command("go", "build", "-o", heat, "../../examples/heat")).ends(0, "")
	j := launched(t, "-np", "2", "-instances", "2", "-restarts", "2", "sh", "-c", `echo ready $MPJ_PROCESS $$; exec "$@"`, "sh",
		heat, "-n", "32", "-steps", "1000000000", "-every", "20", "-checkpoint", saves)
	pids := j.ready(2)
	j.until("a checkpoint", func() bool {
		found, _ := filepath.Glob(saves + "/checkpoint-*")
		return len(found) > 0
	})
	j.signal(pids[1], syscall.SIGKILL)
	j.printed("resuming after step", 1).signal(j.cmd.Process.Pid, syscall.SIGTERM)
	j.ends(143, "mpjrun: process 1 .* killed by SIGKILL\nmpjrun: restart 1 of 2 in 250ms\nmpjrun: .* Abort with code 143")

	steps := fmt.Sprint(10 + atoi(regexp.MustCompile(`step (\d+) saved`).FindStringSubmatch(j.stdout.String())[1]))
	through := start(t, exec.Command(heat, "-n", "32", "-steps", steps)).ends(0, "").printed("verified", 1)
	start(t, exec.Command(heat, "-n", "32", "-steps", steps, "-checkpoint", saves)).ends(0, "").
		printed("resuming after step", 1).printed(through.stdout.String(), 1)
}
