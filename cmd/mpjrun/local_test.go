//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// The jobs run at once, and must not notice each other.
func TestDevices(t *testing.T) {
	t.Parallel()
	var jobs []*job
	for _, flags := range []string{
		"", "-dev multicore", "-dev niodev", "-dev niodev -tls", "-dev gmdev", "-instances 2", "-instances 9",
		"-dev HYBRID -net gmdev -instances 3",
	} {
		jobs = append(jobs, launched(t, append(strings.Fields(flags), "-np", "5", app, "ring")...))
	}
	for _, j := range jobs {
		j.ends(0, "").prints(ringLines(5)...)
	}
}

func TestNamesOfThisHost(t *testing.T) {
	t.Parallel()
	head := netns.New(t, 1).Head
	for _, hosts := range []string{"localhost,localhost:4", "localhost,127.0.0.1"} {
		start(t, head.Command(mpjrun, "-host", hosts, "-np", "5", app, "ring")).ends(0, "").prints(ringLines(5)...)
	}
}

func TestAlone(t *testing.T) {
	t.Parallel()
	start(t, exec.Command(app, "ring")).ends(0, "").prints("0 got 0")
	start(t, exec.Command(app, "fail", "abort", "9")).ends(9, `mpj: rank 0 on \S+ called Abort with code 9`)
	launched(t, "-np", "2", "-dev", "niodev", app, "spawn").ends(0, "").prints("0 got 0", "0 got 0")
}

func TestSettingsArrive(t *testing.T) {
	t.Parallel()
	launched(t, "-np", "1", app, "settings").ends(0, "").prints("131072 67108864 false {false [] 0 0 false 15s <nil>} 1")
	want := "-1 3145728 true {false [lo 10.0.0.1/32] 4000 4009 true 1m0s <nil>} 2"
	launched(t, "-np", "2", "-heartbeat", "60", "-psl", "0", "-budget", "3M", "-reproducible", "-tls=false", "-iface", "lo, 10.0.0.1", "-ports", "4000-4009",
		app, "settings").ends(0, "").prints(want, want)
	start(t, withEnv(command("-np", "1", app, "settings"), "MPJ_TLS=0")).ends(0, "").prints("131072 67108864 false {false [] 0 0 true 15s <nil>} 1")
	launched(t, "-tls", "false", app).ends(2, "mpjrun: false would be the program: write -tls=false")
}

func TestSharedMemorySwitch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ env, flag, want string }{
		{"", "-np=2", "true"}, {"", "-shm=false", "false"}, {"0", "-np=2", "false"}, {"0", "-shm", "true"},
	} {
		start(t, withEnv(command("-np", "2", "-instances", "all", c.flag, app, "shm"), "MPJ_SHM="+c.env)).ends(0, "").prints(c.want, c.want)
	}
	start(t, withEnv(command(app, "shm"), "MPJ_SHM=maybe")).ends(2, `mpjrun: MPJ_SHM="maybe": give true or false.*`)
}

func TestSecretIsFreshAndUnlogged(t *testing.T) {
	t.Parallel()
	first := launched(t, "-np", "1", app, "secret").ends(0, "").stdout.String()
	j := launched(t, "-v", "-np", "1", app, "secret").ends(0, `(mpjrun: +[\d.]+s (starting process 0 \(rank 0\) on \S+|\S+ has finished)\n){2}`)
	if second := j.stdout.String(); len(first) != 65 || first == second {
		t.Errorf("the secrets of two jobs are %q and %q", first, second)
	}
}

// hostile is text that a shell, JSON or a flag parser would change.
const hostile = "a b'\"$HOME`id`;\n*\\ \xff\xfe é"

func TestTextArrivesByteForByte(t *testing.T) {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	dir = filepath.Join(dir, "a b'$x;é")
	must(os.Mkdir(dir, 0o777))
	args := []string{hostile, "", "-np", "--"}
	cmd := command(append([]string{"-np", "1", "-wdir", dir, "-x", "GIVEN=" + hostile, app, "echo"}, args...)...)
	start(t, withEnv(cmd, "GIVEN=other")).ends(0, "").prints(fmt.Sprintf("%q %q %q", args, hostile, dir))
	launched(t, "-wdir", dir+"/none", app, "echo").ends(1, "mpjrun: .* the working directory .*/none is no directory there.*")
}

func TestWrapperKnowsItsProcess(t *testing.T) {
	t.Parallel()
	start(t, withEnv(command("-np", "5", "-instances", "2", "sh", "-c", sayProcess, app), "MPJ_PROCESS=9")).ends(0, "").prints("0 0 0", "1 3 1")
}

const sayProcess = `echo $MPJ_PROCESS $MPJ_FIRST_RANK $MPJ_LOCAL_PROCESS; exec "$0" cat`

func TestProgressLineShowsThroughAPipe(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "1", "sh", "-c", `printf 'held' >&2; printf '\r10%%'; sleep 0.2; printf ' more'; exec sleep 1000`)
	if j.printed("\r10% more", 1); j.stderr.String() != "" {
		t.Errorf("an ordinary half line was not held: %v", j)
	}
}

func TestStdinGoesToRankZero(t *testing.T) {
	t.Parallel()
	cmd := command("-np", "2", "-dev", "niodev", app, "stdin")
	cmd.Stdin = strings.NewReader("one\ntwo")
	start(t, cmd).ends(0, "").prints(`0 read "one\ntwo"`, `1 read ""`)
}

func TestWholeLines(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, writer string }{
		{"-dev niodev", "process"}, {"-dev niodev -tag-output", "process"}, {"-instances 2", "rank"}, {"-instances 2 -tag-output", "rank"},
	} {
		var want []string
		errorLine := `error \d\n`
		for rank := range 4 {
			id, tag := strconv.Itoa(rank), ""
			if strings.Contains(c.flags, "tag") {
				tag, errorLine = "["+id+"] ", `\[\d\] error \d\n`
			}
			want = append(want, tag+"half "+id, tag+strings.Repeat(id, 300_000), tag+"last "+id)
		}
		launched(t, append(strings.Fields(c.flags), "-np", "4", app, "print", c.writer)...).ends(0, "("+errorLine+"){4}").prints(want...)
	}
	launched(t, "-np", "2", "-tag-output", app, "mixed").ends(0, "").prints("[1] the rank's", "[0-1] the process's line")
}

func TestOneProcessOutputIsUnchanged(t *testing.T) {
	t.Parallel()
	j := launched(t, "-np", "1", "sh", "-c", `"$0" cat; printf 'a\r\n\000\036b'`, app).ends(0, "")
	if got := j.stdout.String(); got != "a\r\n\x00\x1eb" {
		t.Errorf("got %q", got)
	}
}

func TestSlowReaderLosesNothing(t *testing.T) {
	t.Parallel()
	for _, lines := range []int{300, 4000} { // the job ends first, or is held up
		r, w, err := os.Pipe()
		must(err)
		cmd := command("-np", "2", "-instances", "2", "-heartbeat", "1s", app, "flood", strconv.Itoa(lines))
		cmd.Stdout = w
		j := start(t, cmd)
		w.Close()
		time.Sleep(1500 * time.Millisecond)
		n, err := r.WriteTo(&j.stdout)
		if j.ends(0, ""); err != nil || n != int64(2*lines*1024) {
			t.Errorf("%d lines a rank gave %d bytes, %v", lines, n, err)
		}
		r.Close()
	}
}

func TestClosedOutputEndsTheJob(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	must(err)
	defer w.Close()
	r.Close()
	cmd := command("-np", "2", app, "block")
	cmd.Stdout = w
	start(t, cmd).ends(141, "")
}

func TestFilesOnThisMachine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	input := write(t, filepath.Join(dir, "far", "in.txt"), "text")
	launched(t, "-np", "1", "-files", input, app, "cat", "in.txt").ends(0, "").prints("0 text")
	launched(t, "-np", "1", "-files", input, "-wdir", dir, app, "cat", "in.txt").ends(0, "").prints("0 text")
	write(t, input, "newer")
	launched(t, "-np", "1", "-files", input, "-wdir", dir, app, "cat").ends(1, ".*in.txt exists and differs.*")
}

func TestBuildsSource(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "go")
	temp := t.TempDir()
	build := func(source string) *job { return start(t, withEnv(command("-np", "2", source), "TMPDIR="+temp)) }
	jobs := []*job{build("./testdata/hello"), build("testdata/hello/main.go")}
	broken := write(t, filepath.Join(t.TempDir(), "broken.go"), "package main\nfunc main() { nothing() }\n")
	build(broken).ends(1, `(?s)mpjrun: cannot build \S+broken.go .*undefined: nothing`)
	module := filepath.Dir(write(t, filepath.Join(t.TempDir(), "go.mod"), "module dotless\r\n"))
	write(t, module+"/tool/main.go", "package main\nfunc main() { nothing() }\n")
	cmd := command("dotless/tool")
	cmd.Dir = module
	start(t, cmd).ends(1, `(?s)mpjrun: cannot build dotless/tool .*undefined: nothing`)
	build("../../internal/base/units").ends(1, `(?s)mpjrun: cannot build .*no main packages.*`)
	for _, j := range jobs {
		if j.ends(0, ""); strings.Count(j.stdout.String(), "hello from ") != 2 {
			t.Error(j)
		}
	}
	if left, _ := filepath.Glob(temp + "/*"); !slices.Equal(left, nil) {
		t.Errorf("the builds left %q", left)
	}
}
