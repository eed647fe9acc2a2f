package shmem_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// bodies are the programs that mpjrun can start this binary as.
var bodies = map[string]func(*mpi.Comm) error{
	"outlive": func(world *mpi.Comm) error { return outlive(must(shmem.New(world))) },
}

var (
	buildDir  string
	buildOnce sync.Once
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && bodies[os.Args[1]] != nil {
		mpi.Main(bodies[os.Args[1]])
	}
	buildDir = must(os.MkdirTemp("", "shmem"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

// mpjrun returns the launcher, which it builds once.
func mpjrun(t *testing.T) string {
	t.Helper()
	path, compiler := filepath.Join(buildDir, "mpjrun.exe"), testenv.Program(t, "go")
	buildOnce.Do(func() {
		if out, err := exec.Command(compiler, "build", "-o", path, "../cmd/mpjrun").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	})
	return path
}

// outlive kills the last PE's process while it holds locks and the others wait for it.
func outlive(pe *shmem.PE) error {
	a, locks := must(shmem.Alloc[int64](pe, 2)), must(shmem.NewLocks(pe, 4))
	win, last := must(mpi.WinAllocate[int](pe.World().Comm(), 1)), pe.Size()-1
	if pe.Rank() == last {
		check(errors.Join(locks.Lock(1), locks.Lock(last), win.Lock(mpi.LockExclusive, 0)))
	}
	check(pe.Barrier())
	if pe.Rank() == last {
		must(shmem.WaitUntil(a, 1, shmem.GE, 100))
		return must(os.FindProcess(os.Getpid())).Kill()
	}
	waits := []func() error{
		func() error { return errOf(shmem.WaitUntil(a, 0, shmem.NE, 0)) },
		func() error { return locks.Lock(1) },
		func() error { return locks.Lock(last) },
		func() error { return win.Lock(mpi.LockShared, 0) },
		func() (err error) {
			for err == nil {
				_, err = shmem.FetchInc(a, last, 1)
			}
			return err
		},
	}
	results := make(chan error)
	for _, wait := range waits {
		go func() { results <- wait() }()
	}
	for range waits {
		fails(<-results, shmem.ErrProcFailed, "")
	}
	fails(pe.Quiet(), shmem.ErrProcFailed, "")
	return errOf(fmt.Printf("PE %d was told\n", pe.Rank()))
}

func TestDeadPeer(t *testing.T) {
	t.Parallel()
	const told = 2
	for _, flags := range []string{"-np 3 -dev niodev", "-np 3 -dev gmdev", "-np 3 -instances 2"} {
		t.Run(flags, func(t *testing.T) {
			cmd := exec.Command(mpjrun(t), append(strings.Fields(flags), "-timeout", "60", must(os.Executable()), "outlive")...)
			cmd.Env = append(os.Environ(), "SHMEM_DEBUG=1", "SHMEM_SYMMETRIC_SIZE=1M")
			out, err := cmd.CombinedOutput()
			if err == nil || strings.Count(string(out), "was told") != told {
				t.Errorf("got %v, and want a failure that %d PEs were told of:\n%s", err, told, out)
			}
			if !strings.Contains(string(out), "shmem: PE 1: allocated 2 int64 at offset 0") {
				t.Errorf("SHMEM_DEBUG logged no allocation:\n%s", out)
			}
		})
	}
}
