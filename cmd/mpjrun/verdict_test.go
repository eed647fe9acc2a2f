//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// placed prints how many ranks are in rank 0's process, and the sum of the ranks as package state remembers them.
const placed = `package main

import (
	"fmt"

	"example.com/app/outer"
	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(mpi.ErrorsAreFatal(func(world *mpi.Comm) {
		rank := outer.Remember(world.Rank())
		process, _ := world.SplitShared(0)
		if sum, _ := mpi.AllreduceOne(world, *rank, mpi.Sum); world.Rank() == 0 {
			fmt.Println(process.Size(), sum)
		}
	}))
}
`

// The bodies of Remember, which lies two imports away from main and is never inlined.
const (
	keepsOwn     = "return &n"
	keepsShared  = "rank = n; return &rank"
	keepsIgnored = "rank = n; return &n //mpjvet:ignore nobody reads it"
)

const (
	processEach = "mpjrun: each rank gets a process, since "
	writesRank  = `the package-level variable rank \(state/state.go:6\)`
)

// A workspace is a user's module, with a cache of verdicts of its own.
type workspace struct {
	*testing.T
	dir string
	env []string
}

func newWorkspace(t *testing.T, remember string) *workspace {
	t.Parallel()
	w := &workspace{T: t, dir: testenv.Module(t, map[string]string{
		"main.go":        placed,
		"outer/outer.go": "package outer\nimport \"example.com/app/state\"\n//go:noinline\nfunc Remember(n int) *int { return state.Remember(n) }",
		"state/state.go": "",
	})}
	w.env = []string{"GOCACHE=" + w.tool("go", "env", "GOCACHE"), "GOPATH=" + w.tool("go", "env", "GOPATH"), "XDG_CACHE_HOME=" + t.TempDir()}
	w.edit(remember)
	return w
}

func (w *workspace) edit(remember string) {
	write(w.T, filepath.Join(w.dir, "state/state.go"), "package state\n\nvar rank int\n\n//go:noinline\nfunc Remember(n int) *int { "+remember+"\n}\n")
}

func (w *workspace) tool(name string, args ...string) string {
	w.Helper()
	cmd := exec.Command(testenv.Program(w, name), args...)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *workspace) runIn(dir, args string, env ...string) *job {
	w.Helper()
	cmd := command(strings.Fields(args)...)
	cmd.Dir = dir
	return start(w.T, withEnv(withEnv(cmd, w.env...), env...))
}

func (w *workspace) run(args string, env ...string) *job {
	w.Helper()
	return w.runIn(w.dir, args, env...)
}

func TestVerdictOnSource(t *testing.T) {
	w := newWorkspace(t, keepsOwn)
	w.run("-np 4 -v .").ends(0, `(?s).*the verdict: no rank can write a variable that ranks share\n.*`).prints("4 6")
	w.edit(keepsShared)
	w.run("-np 4 .").ends(0, processEach+"a rank may write "+writesRank).prints("1 6")
	const refused = "mpjrun: every rank writes " + writesRank + ", .* -instances all, .* //mpjvet:ignore"
	w.run("-np 4 -instances 2 .").ends(2, refused)
	if !testenv.IsLong() {
		return
	}
	w.run("-np 4 -dev smpdev .").ends(2, refused)
	w.run("-np 4 -machinesfile "+write(t, filepath.Join(w.dir, "machines"), "localhost instances=1\n")+" .").ends(2, refused)
	w.run("-np 4 -instances all .").ends(0, "").prints("1 6")
	w.run("-np 4 -dev niodev .").ends(0, "").prints("1 6")
	w.run("-np 5000 .").ends(2, "mpjrun: each rank needs a process, since a rank may write "+writesRank+"; but localhost would have 5000, and the most is 4096: .*")
	w.edit(keepsIgnored)
	w.run("-np 4 -instances 2 .").ends(0, "").prints("2 6")
	w.run("-np 4 .").ends(0, processEach+"a rank may write "+writesRank).prints("1 6")
	w.edit("rank = n; return &n") // the same code, and so the same build ID
	w.run("-np 4 -instances 2 .").ends(2, refused)
}

func TestVerdictOnBinary(t *testing.T) {
	w := newWorkspace(t, keepsOwn)
	elsewhere := t.TempDir()
	w.tool("go", "build", "-o", filepath.Join(elsewhere, "program"))
	w.runIn(elsewhere, "-np 4 ./program").ends(0, "").prints("4 6")
	w.runIn(elsewhere, "-np 4 ./program", "PATH=").ends(0, "").prints("4 6") // from the cache
	const unread = processEach + `\./program cannot be read: `
	w.edit("m := n; return &m")
	w.runIn(elsewhere, "-np 4 ./program", "PATH=").ends(0, unread+"there is no go command in PATH").prints("1 6")
	w.runIn(elsewhere, "-np 4 -instances 2 ./program", "PATH=").ends(0, "").prints("2 6")
	must(os.RemoveAll(w.dir))
	w.runIn(elsewhere, "-np 4 ./program").ends(0, unread+"its source is not at hand, .*").prints("1 6")
}

func TestVerdictIsNotThatOfNewerSource(t *testing.T) {
	w := newWorkspace(t, keepsShared)
	w.tool("go", "build", "-o", "program")
	w.edit(keepsOwn)
	w.run("-np 4 ./program").ends(0, processEach+`\./program cannot be read: its source has changed .*`).prints("1 6")
}

func TestVerdictOnOtherBuilds(t *testing.T) {
	testenv.Long(t)
	w := newWorkspace(t, keepsOwn)
	commit := func() {
		w.tool("git", "add", ".")
		w.tool("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "A commit")
	}
	w.tool("git", "init", "-q")
	commit()
	builds := map[string][]string{"plain": {"."}, "stripped": {"-ldflags=-s -w", "-tags=some", "."}, "file": {"main.go"}}
	for name, args := range builds {
		w.tool("go", append([]string{"build", "-o", name}, args...)...)
	}
	commit()
	for name := range builds {
		w.run("-np 4 ./"+name).ends(0, "").prints("4 6")
	}
}

func TestVerdictOnWhatIsNoProgram(t *testing.T) {
	t.Parallel()
	launched(t, "-np", "2", "env", app, "ring").ends(0, processEach+"env cannot be read: it is a wrapper, .*")
	launched(t, "-np", "2", "-instances", "1", "env", app, "ring").ends(0, "")
	const secondStart = `[ $MPJ_RESTARTS = 1 ] && echo $MPJ_PROCESS && exec "$0" ring >/dev/null`
	launched(t, "-np", "2", "-restarts", "1", "sh", "-c", secondStart, app).ends(0, "(?s)"+processEach+".*restart 1 of 1.*").prints("0", "1")
	launched(t, "-np", "2", "-dry-run", app).ends(0, "mpjrun: -dry-run does not read the program, so it cannot know the verdict: .*")
	launched(t, "-np", "2", "-dry-run", "-instances", "1", app).ends(0, "")
}
