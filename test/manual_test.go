//go:build unix

package test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// A recipe tests the one block of a page that begins with start.
type recipe struct {
	page, start string
	test        func(*testing.T, block)
}

// TestManual runs every block of every page. A whole program that is followed by
// its output needs no recipe, and any other block needs one.
func TestManual(t *testing.T) {
	t.Parallel()
	unused := slices.Clone(recipes)
	for _, page := range pages() {
		for n, b := range blocksOf(page) {
			test := wholeProgram
			if i := slices.IndexFunc(unused, func(r recipe) bool { return r.page == page && strings.HasPrefix(b.text, r.start) }); i >= 0 {
				test = unused[i].test
				unused = slices.Delete(unused, i, i+1)
			} else if !b.isProgram() {
				t.Errorf("recipes_test.go has no recipe for this block of %s:\n%s", page, b.text)
				continue
			}
			t.Run(fmt.Sprint(strings.ReplaceAll(page, "/", "-"), "/", n+1), func(t *testing.T) {
				t.Parallel()
				test(t, b)
			})
		}
	}
	for _, r := range unused {
		t.Errorf("%s has no block that begins with %q", r.page, r.start)
	}
}

// mpjrun returns the launcher's command. Short tests give each rank a process,
// which spares mpjrun its analysis of the source.
func mpjrun() string {
	if testenv.IsLong() {
		return "mpjrun"
	}
	return "mpjrun -instances all"
}

func wholeProgram(t *testing.T, b block) {
	command := mpjrun() + " -np 4 main.go"
	if strings.Contains(b.text, "mpi.Run(") {
		command = "go run main.go"
	}
	inModule(t, b.text).prints(command, b.output)
}

// notRun is the recipe of a block that is no command, or that no test can run.
func notRun(reason string) func(*testing.T, block) {
	return func(t *testing.T, _ block) { t.Log("not run:", reason) }
}

// surround puts a fragment of Go into its program in testdata. A line of
// dots in the fragment stands for a check of err.
func surround(file string, b block) string {
	text := regexp.MustCompile(`(?m)^(…|\.\.\.)$`).ReplaceAllString(b.text, "if err != nil {\nreturn err\n}")
	return strings.Replace(read("test/testdata/"+file), "// The page's block.", text, 1)
}

func fragment(file, want string) func(*testing.T, block) {
	return func(t *testing.T, b block) { inModule(t, surround(file, b)).prints(mpjrun()+" -np 2 .", want) }
}

// A session says how to run a block of shell commands, in a long test. It starts
// in a module of its own.
type session struct {
	program       string   // main.go; the README's by default
	before, after string   // more commands
	replace       []string // pairs of what the page says and what is run
	needs         []string // programs
	// cluster runs it on a network of its own, where ssh reaches node0 and node1.
	cluster bool
	// want must match the output as often as times says, or once.
	want  string
	times int
}

func (c session) test(t *testing.T, b block) {
	testenv.Long(t)
	for _, name := range c.needs {
		testenv.Program(t, name)
	}
	s := inModule(t, cmp.Or(c.program, readmeProgram().text))
	if c.cluster {
		cluster := netns.New(t, 2)
		s.run(fmt.Sprintf(`ln -s '%s' "$GOBIN/ssh"`, cluster.SSH(t)))
		s.command = cluster.Head.Command
		s.env = append(s.env, "NODE0="+cluster.Hosts[0].Addr(0), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
		write(t, filepath.Join(s.dir, "machines"), "node0\nnode1\n")
	}
	var script strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
		if i := slices.IndexFunc(excuses, func(e excuse) bool { return e.command.MatchString(line) }); i >= 0 {
			t.Logf("not run: %s: %s", strings.TrimSpace(line), excuses[i].reason)
		} else {
			script.WriteString(line)
		}
	}
	for pair := range slices.Chunk(c.replace, 2) {
		if !strings.Contains(script.String(), pair[0]) {
			t.Fatalf("the block no longer says %q", pair[0])
		}
	}
	out := s.run(c.before + "\n" + strings.NewReplacer(c.replace...).Replace(script.String()) + c.after)
	if n := len(regexp.MustCompile("(?m)"+c.want).FindAllString(out, -1)); n != max(c.times, 1) {
		t.Errorf("%s\nprinted %q %d times, want %d:\n%s", &script, c.want, n, max(c.times, 1), out)
	}
}

// An excuse leaves a command out of every session.
type excuse struct {
	command *regexp.Regexp
	reason  string
}
