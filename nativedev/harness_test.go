//go:build linux

package nativedev_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

type library struct{ testenv.Library }

var (
	libraries      = testenv.Libraries()
	openMPI, mpich = library{libraries[0]}, library{libraries[1]}
)

// onEach runs a test on all four libraries. It is for what can differ between versions.
func onEach(t *testing.T, test func(*testing.T, library)) { on(t, libraries, test) }

// onDebians runs a test on one Open MPI and one MPICH.
func onDebians(t *testing.T, test func(*testing.T, library)) { on(t, libraries[:2], test) }

func on(t *testing.T, some []testenv.Library, test func(*testing.T, library)) {
	for _, l := range some {
		t.Run(l.Name, func(t *testing.T) {
			l.Need(t)
			test(t, library{l})
		})
	}
}

var (
	builds   string
	building sync.Mutex // guards the files in builds
)

func TestMain(m *testing.M) {
	var err error
	if builds, err = os.MkdirTemp("", "nativedev-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(builds)
	m.Run()
}

// build runs a go command that takes -o, once for each name.
func build(t *testing.T, name string, env []string, args ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(builds, name)
	if _, err := os.Stat(path); err != nil {
		cmd := exec.Command("go", slices.Insert(args, 1, "-o", path)...)
		cmd.Env = append(os.Environ(), env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
		}
	}
	return path
}

func mpjrun(t *testing.T) string { return build(t, "mpjrun", nil, "build", "../cmd/mpjrun") }

// tests builds a package's tests on the library.
func (l library) tests(t *testing.T, pkg string, env ...string) string {
	name := fmt.Sprint(filepath.Base(pkg), "-", l.Name, "-", len(env))
	return build(t, name, append(env, l.BuildEnv...), "test", "-c", "-vet=off", "-ldflags=-w", "-tags", l.Tag, pkg)
}

func (l library) spmd(t *testing.T) string { return l.tests(t, "./internal/spmd") }

// command returns a command that ends with the test, or after two minutes. It runs
// in a network namespace of its own, since launchers listen on every interface.
func (l library) command(t *testing.T, env []string, name string, args ...string) *exec.Cmd {
	inside := netns.New(t, 1).Head.Command(name, args...)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, inside.Path, inside.Args[1:]...)
	cmd.SysProcAttr = inside.SysProcAttr
	cmd.Env = slices.Concat(os.Environ(), l.Env, env)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // a launcher then ends its job
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// expect runs cmd, and checks its status and that its output has each text. A status of -1 is any but 0 and a timeout's.
func expect(t *testing.T, cmd *exec.Cmd, status int, texts ...string) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	if got := cmd.ProcessState.ExitCode(); got != status && (status != -1 || got == 0 || got == 124) {
		t.Fatalf("%v: status %d, want %d\n%s", cmd.Args, got, status, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			t.Fatalf("%v: the output lacks %q\n%s", cmd.Args, text, out)
		}
	}
	return string(out)
}
