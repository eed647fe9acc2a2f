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
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

// loopback keeps both libraries off the network, and lets Open MPI run as root and on few CPUs.
var loopback = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
	"OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
	"UCX_TLS=sm,self", "HYDRA_IFACE=lo",
}

type library struct{ tag, module, launcher string }

var (
	openMPI = library{"openmpi", "ompi", "mpirun.openmpi"}
	mpich   = library{"mpich", "mpich", "mpiexec.mpich"}
)

func (l library) need(t *testing.T) {
	t.Helper()
	testenv.Program(t, "gcc")
	testenv.Program(t, l.launcher)
	if exec.Command(testenv.Program(t, "pkg-config"), "--exists", l.module).Run() != nil {
		testenv.Missing(t, "this test needs the headers of %s", l.tag)
	}
}

func onBoth(t *testing.T, test func(*testing.T, library)) {
	for _, l := range []library{openMPI, mpich} {
		t.Run(l.tag, func(t *testing.T) {
			l.need(t)
			test(t, l)
		})
	}
}

var builds string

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
	name := fmt.Sprint(filepath.Base(pkg), "-", l.tag, "-", len(env))
	return build(t, name, append(env, "CGO_ENABLED=1"), "test", "-c", "-vet=off", "-tags", l.tag, pkg)
}

func (l library) spmd(t *testing.T) string { return l.tests(t, "./internal/spmd") }

// command returns a command that ends with the test, or after two minutes.
func command(t *testing.T, env []string, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.Concat(os.Environ(), loopback, env)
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
