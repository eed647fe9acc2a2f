//go:build unix

package pool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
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
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/pool"
)

// The test binary is the program of the jobs below. This names the job, and a folder that its processes share.
const envJob, envFolder = "POOL_TEST_JOB", "POOL_TEST_FOLDER"

// isFirst reports whether no process of the job has asked about name before.
func isFirst(name string) bool {
	return os.Mkdir(filepath.Join(os.Getenv(envFolder), name), 0o777) == nil
}

// roleOf returns 0 at rank 0's process, 1 at other founders, and 2 at newcomers.
func roleOf(c *mpi.Comm) int {
	if c.IsNewcomer() {
		return 2
	}
	return min(c.Rank(), 1)
}

// mapRoles makes an elastic call whose function depends on round, checks the results, and prints who gave them.
func mapRoles(c *mpi.Comm, round int, before func(task int)) error {
	results, err := pool.Map(c, numbers(60), func(_ context.Context, n int) ([2]int, error) {
		before(n)
		return [2]int{100*round + n, roleOf(c)}, nil
	}, pool.Elastic())
	if err != nil || c.Rank() != 0 {
		return err
	}
	var roles []int
	for n, r := range results {
		if roles = append(roles, r[1]); r[0] != 100*round+n {
			c.Abort(9)
		}
	}
	fmt.Println(round, slices.Compact(slices.Sorted(slices.Values(roles))))
	return nil
}

func dieIf(dies bool) {
	if dies {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Hour) // until the signal lands
	}
}

// lastWorkerDies is a call in which the founding workers die at their first tasks.
func lastWorkerDies(c *mpi.Comm) error {
	return mapRoles(c, 0, func(int) { dieIf(roleOf(c) == 1) })
}

var jobs = map[string]struct {
	flags, stdout, stderr string
	fails                 bool
	body                  func(c *mpi.Comm) error
}{
	"rank 0 waits for a replacement": {flags: "-np 2 -respawn 1", stdout: "0 [2]\n", body: lastWorkerDies},
	"no send is buffered":            {flags: "-np 2 -respawn 1 -check", stdout: "0 [2]\n", body: lastWorkerDies},
	"none can come":                  {flags: "-np 2", stdout: "0 [0]\n", body: lastWorkerDies},
	"one dies before its admission":  {flags: "-np 2 -respawn 2", stdout: "0 [2]\n", stderr: "status 7", body: lastWorkerDies},
	"one dies before its call": {flags: "-np 2 -respawn 2", stdout: "0 [2]\n", body: func(c *mpi.Comm) error {
		dieIf(c.IsNewcomer() && isFirst("newcomer"))
		return lastWorkerDies(c)
	}},
	"errors are fatal": {flags: "-np 2 -respawn 1", stdout: "0 [0]\n", body: mpi.ErrorsAreFatal(func(c *mpi.Comm) {
		_ = mapRoles(c, 0, func(int) { dieIf(c.Rank() != 0) })
	})},
	"a newcomer skips earlier calls and stays for later ones": {flags: "-np 2 -respawn 1", stdout: "0 [1]\n1 [2]\n2 [2]\n", body: func(c *mpi.Comm) (err error) {
		for round := 0; round < 3 && err == nil; round++ {
			if _, err = pool.Map(c, numbers(3), double); err == nil {
				err = mapRoles(c, round, func(int) { dieIf(round == 1 && roleOf(c) == 1) })
			}
		}
		return err
	}},
	"a newcomer returns early": {flags: "-np 2 -respawn 1", stdout: "0 [2]\n1 [0]\n", body: func(c *mpi.Comm) error {
		if err := lastWorkerDies(c); err != nil || c.IsNewcomer() {
			return err
		}
		return mapRoles(c, 1, func(int) {})
	}},
	"one comes after the last call": {flags: "-np 2 -respawn 1", stdout: "0 [1]\n", body: func(c *mpi.Comm) error {
		err := mapRoles(c, 0, func(int) {})
		dieIf(c.Rank() == 1)
		_, shrinkErr := c.Shrink()
		return errors.Join(err, shrinkErr)
	}},
	"a newcomer gets the verdict, and no other message": {flags: "-np 2 -respawn 1", stdout: "true true\n", body: func(c *mpi.Comm) error {
		_, err := pool.Map(c, numbers(9), func(context.Context, int) (int, error) {
			dieIf(roleOf(c) == 1)
			return 0, os.ErrPermission
		}, pool.Elastic())
		if c.IsNewcomer() {
			fmt.Println(errors.Is(err, os.ErrPermission), errors.Is(c.Barrier(), mpi.ErrRevoked))
		}
		return nil
	}},
	"a deadlock is found": {flags: "-np 2 -respawn 1 -check", fails: true, stderr: "deadlock", body: func(c *mpi.Comm) error {
		return mapRoles(c, 0, func(int) { _, _ = c.Probe(0, 5) })
	}},
	"deaths at random": {flags: "-np 4 -respawn 12", stdout: "[1 1 1 1]\n", body: func(c *mpi.Comm) (err error) {
		var counts []int
		for round := 0; round < 2 && err == nil; round++ {
			delivered := make([]int, 400)
			err = pool.Each(c, slices.Values(numbers(400)), func(_ context.Context, n int) (int, error) {
				time.Sleep(time.Millisecond)
				dieIf(c.Rank() != 0 && rand.IntN(60) == 0 && isFirst(fmt.Sprint(round, n)))
				return n + round, nil
			}, func(index, out int, err error) error {
				if errors.Is(err, pool.ErrGivenUp) {
					out, err = index+round, nil
				}
				delivered[index] += 1 + out - index - round
				return err
			}, pool.Elastic(), pool.Workers(2))
			counts = append(counts, slices.Min(delivered), slices.Max(delivered))
		}
		if c.Rank() == 0 {
			fmt.Println(counts)
		}
		return err
	}},
	"a restart runs no finished task": {flags: "-np 3 -respawn 1 -restarts 1", stdout: "1 1\n", stderr: "SIGKILL", body: func(c *mpi.Comm) error {
		folder, delivered, count := os.Getenv(envFolder), make([]int, 200), 0
		err := pool.Each(c, slices.Values(numbers(200)), func(_ context.Context, n int) (int, error) {
			if _, err := os.Stat(filepath.Join(folder, fmt.Sprint(n))); err == nil {
				c.Abort(9)
			}
			return 2 * n, nil
		}, func(index, out int, err error) error {
			isFirst(fmt.Sprint(index))
			delivered[index] += 1 + out - 2*index
			count++
			dieIf(count == 120 && mpi.Restarts() == 0)
			return err
		}, pool.Elastic(), pool.Journal(filepath.Join(folder, "journal")))
		if c.Rank() == 0 {
			fmt.Println(slices.Min(delivered), slices.Max(delivered))
		}
		return err
	}},
}

func TestMain(m *testing.M) {
	name := os.Getenv(envJob)
	if name == "" {
		os.Exit(m.Run())
	}
	if name == "one dies before its admission" && !isFirst("0") && !isFirst("1") && isFirst("2") {
		os.Exit(7)
	}
	mpi.Main(jobs[name].body)
}

func TestUnderMpjrun(t *testing.T) {
	t.Parallel()
	mpjrun := filepath.Join(t.TempDir(), "mpjrun")
	if output, err := exec.Command("go", "build", "-o", mpjrun, "../cmd/mpjrun").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, job := range jobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if job.fails { // the report of a deadlock takes seconds
				testenv.Long(t)
			}
			var stdout, stderr strings.Builder
			cmd := exec.Command(mpjrun, append(strings.Fields("-survive -instances all -timeout 20s "+job.flags), os.Args[0])...)
			cmd.Env = append(os.Environ(), envJob+"="+name, envFolder+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			if err := cmd.Run(); (err != nil) != job.fails || stdout.String() != job.stdout || !strings.Contains(stderr.String(), job.stderr) || strings.Contains(stderr.String(), "DATA RACE") {
				t.Errorf("%v: got %q, want %q and %q in:\n%s", err, &stdout, job.stdout, job.stderr, &stderr)
			}
		})
	}
}

// No founder's task ends until a process that comes late has run one.
func TestLateArrivalWorksWhileTheOthersAreBusy(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	started, start := context.WithCancel(ctx)
	helped, help := context.WithCancel(ctx)
	body := func(c *mpi.Comm) error {
		_, err := pool.Map(c, numbers(9), func(context.Context, int) (int, error) {
			if start(); c.IsNewcomer() {
				help()
			}
			<-helped.Done()
			return 0, ctx.Err()
		}, pool.Elastic())
		return err
	}
	var processes sync.WaitGroup
	for index := range 3 {
		r := mpi.Rendezvous{Addr: listener.Addr().String(), Index: index, Count: 2, Secret: "sixteen or more characters"}
		switch index {
		case 0:
			r.Addr, r.Listener = "", listener
		case 2:
			<-started.Done()
		}
		processes.Go(func() {
			if err := mpi.Join(ctx, r, mpi.Config{NP: 2, Survive: true}, body); err != nil {
				t.Errorf("process %d: %v", index, err)
			}
		})
	}
	processes.Wait()
	start()
	help()
}
