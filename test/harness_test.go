//go:build unix

package test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

const module = "github.com/mpjgo/mpj"

// patience bounds a script. It allows for a cold build on a loaded machine.
const patience = 5 * time.Minute

// root is the top of the clone, and tools is where mpjrun is built for the tests.
var root, tools string

func TestMain(m *testing.M) {
	root = must(filepath.Abs(".."))
	tools = must(os.MkdirTemp("", "test-"))
	defer os.RemoveAll(tools)
	for _, name := range []string{"SLURM_JOB_NODELIST", "PBS_NODEFILE"} {
		os.Unsetenv(name)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// files lists the project's files by their paths from the top, without what is hidden or built.
var files = sync.OnceValue(func() (paths []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case d.IsDir() && (d.Name()[0] == '.' || path == "dist" || path == "benchmarks/compare/results"):
			return fs.SkipDir
		case d.Type().IsRegular() && d.Name()[0] != '.':
			paths = append(paths, path)
		}
		return nil
	})
	return must(paths, err)
})

// sources lists the Go files that are not tests, for every platform and build tag.
func sources() (paths []string) {
	for _, path := range files() {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "testdata/") {
			paths = append(paths, path)
		}
	}
	return paths
}

func read(path string) string { return string(must(os.ReadFile(filepath.Join(root, path)))) }

func write(t *testing.T, path, text string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// copyProject copies the project as it is on disk, committed or not.
func copyProject(t *testing.T) string {
	dir := t.TempDir()
	for _, path := range files() {
		write(t, filepath.Join(dir, path), read(path))
	}
	return dir
}

// prepare builds mpjrun, and fills the module cache so that scripts need no network.
var prepare = sync.OnceValue(func() error {
	cmd := exec.Command("sh", "-ec", `go mod download; go build -o "$0/" ./cmd/mpjrun`, tools)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building mpjrun: %w\n%s", err, out)
	}
	return nil
})

// A terminal runs scripts as a user would who has mpjrun in PATH. $ROOT is the
// top of the clone, and $GOBIN a new directory at the front of PATH.
type terminal struct {
	*testing.T
	dir, bin string
	env      []string
	command  func(name string, args ...string) *exec.Cmd
}

func newTerminal(t *testing.T, dir string) *terminal {
	t.Helper()
	if err := prepare(); err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	return &terminal{t, dir, bin, []string{
		"PATH=" + bin + ":" + tools + ":" + os.Getenv("PATH"), "GOBIN=" + bin, "ROOT=" + root, "GOWORK=off",
	}, exec.Command}
}

// inModule returns a terminal in a new module that uses the clone and has the given main.go.
func inModule(t *testing.T, program string) *terminal {
	s := newTerminal(t, t.TempDir())
	s.env = append(s.env, "GOPROXY=off", "GOSUMDB=off")
	if !testenv.IsLong() { // builds take most of the time, and these make them quicker
		s.env = append(s.env, "GOFLAGS=-ldflags=-s", "GOGC=400")
	}
	write(t, filepath.Join(s.dir, "main.go"), program)
	write(t, filepath.Join(s.dir, "go.sum"), read("go.sum"))
	write(t, filepath.Join(s.dir, "go.mod"), strings.Replace(read("go.mod"), module, "demo", 1)+
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root))
	return s
}

// try runs a script up to its first failure, and returns both its outputs.
func (s *terminal) try(script string) (string, error) {
	var out strings.Builder
	cmd := s.command("sh", "-ec", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &out, &out
	cmd.Env = append(cmd.Environ(), s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer time.AfterFunc(patience, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }).Stop()
	err := cmd.Wait()
	return out.String(), err
}

func (s *terminal) run(script string) string {
	s.Helper()
	out, err := s.try(script)
	if err != nil {
		s.Fatalf("%s\nfailed: %v\n%s", script, err, out)
	}
	return out
}

func (s *terminal) prints(script, want string) {
	s.Helper()
	if got := s.run(script); got != want {
		s.Errorf("%s\nprinted:\n%s\nwant:\n%s", script, got, want)
	}
}

func (s *terminal) fails(script, want string) {
	s.Helper()
	if out, err := s.try(script); err == nil || !strings.Contains(out, want) {
		s.Errorf("%s\nshould fail with %q: %v\n%s", script, want, err, out)
	}
}
