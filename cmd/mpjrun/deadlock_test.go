//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func neighbours(c *mpi.Comm) (left, right int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

// lull is several times the patience that hasten sets.
const lull = 400 * time.Millisecond

// stalls are programs that never end by themselves.
var stalls = map[string]func(*mpi.Comm) error{
	"all receive": func(c *mpi.Comm) error {
		left, _ := neighbours(c)
		return second(mpi.Recv(c, []int{0}, left, 7)) // @recv
	},
	"wrong tag": func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return errors.Join(mpi.Send(c, []byte{1}, 1, 5), mpi.Send(c, make([]float64, 3), 2, 8), c.Barrier()) // @after
		}
		if c.Rank() == 2 {
			_, _ = c.Probe(0, 9) // @probe
		}
		return c.Barrier() // @others
	},
	"requests": func(c *mpi.Comm) error {
		dup, _ := c.Dup()
		switch c.Rank() {
		case 0:
			_, _, err := mpi.WaitAny(mpi.Irecv(c, []int{0}, 1, 1), mpi.Issend(c, []int{0}, 2, 2)) // @any
			return err
		case 1:
			select { // @select
			case <-mpi.Irecv(c, []int{0}, mpi.AnySource, mpi.AnyTag).Done():
			case <-make(chan int):
			}
		case 2:
			var wg sync.WaitGroup
			wg.Go(func() { _, _ = mpi.Recv(dup, []int{0}, 0, 2) }) // @helper
			wg.Wait()
		case 3:
			return mpi.WaitAll(c.Ibarrier()) // @wait
		}
		return nil
	},
	"lock": func(c *mpi.Comm) error { // rank 1 holds what rank 0 wants, at a rank that is not to blame
		return withWindow(c, func(win *mpi.Win[int]) error {
			switch c.Rank() {
			case 0:
				return errors.Join(second(mpi.Recv(c, []int{}, 1, 0)), win.Lock(mpi.LockExclusive, 4)) // @lock
			case 1:
				err := errors.Join(win.Lock(mpi.LockExclusive, 4), mpi.Send(c, []int{}, 0, 0), mpi.SendValue(c, "text", 0, 1))
				return errors.Join(err, second(c.Probe(mpi.AnySource, 0)))
			}
			return nil
		})
	},
	"cycle beside an idle rank": func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			<-make(chan int)
		}
		return second(mpi.Recv(c, []int{0}, c.Rank()%2+1, 0)) // @pair
	},
	"lock held in a call": func(c *mpi.Comm) error {
		oneAtATime.Lock() // @mutex
		defer oneAtATime.Unlock()
		return c.Barrier()
	},
	"wrong source": func(c *mpi.Comm) error {
		return shift(c) // @caller
	},
	"one computes": func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			fmt.Println("computing")
			time.Sleep(time.Hour) // @sleep
		}
		return c.Barrier() // @idle
	},
	"helper sleeps": func(c *mpi.Comm) error {
		go time.Sleep(time.Hour)
		return second(mpi.Recv(c, []int{0}, mpi.AnySource, 0))
	},
}

var oneAtATime sync.Mutex

func shift(c *mpi.Comm) error {
	_, right := neighbours(c)
	return second(mpi.Sendrecv(c, []int{1}, right, 3, []int{0}, right, 3)) // @shift
}

var diagnoses = map[string][]string{
	"all receive": {"0 -> 4 -> 3 -> 2 -> 1 -> 0", `ranks 0-4: Recv from rank-1, tag 7 at @recv`},
	"wrong tag": {
		`cycle.* 2 -> 0`, "rank 0: Barrier at @after", "ranks 1, 3-4: Barrier at @others", "rank 2: Probe from 0, tag 9 at @probe",
		`unmatched at rank 2: 3 float64 from 0, tag 8: only the tag differs\n  unmatched at rank 1: 1 uint8 from 0, tag 5`,
	},
	"lock": {`way\n  rank 0: Lock at @lock`, `ranks 2-4: returned\n  unmatched at rank 0: \d+ bytes of encoded value from 1, tag 1($|\nThe job)`},
	"requests": {
		"0 -> 2 -> 0", "rank 0: WaitAny for a message from 1, tag 1 and a send to 2, tag 2 at @any",
		`rank 1: outside MPI \(select\) for a message from AnySource, tag AnyTag at @select`,
		`rank 2: Recv from 0, tag 2 \(not on the world\) at @helper`, "rank 3: WaitAll at @wait", "rank 4: returned",
		"only the communicator differs",
	},
}

// A lenientTB keeps the error that would end a test.
type lenientTB struct {
	testing.TB
	err error
}

func (v *lenientTB) Fatal(args ...any) { v.err = args[0].(error) }

func underMpitest(t *testing.T, cfg mpi.Config, body func(*mpi.Comm) error) error {
	v := &lenientTB{TB: t}
	mpitest.RunConfig(v, cfg, body)
	return v.err
}

func TestDeadlockEndsATest(t *testing.T) {
	hasten(t)
	for name, says := range diagnoses {
		for _, cfg := range []mpi.Config{{Device: "smpdev"}, {Instances: 2}, {Device: "niodev"}, {Device: "gmdev"}} {
			t.Run(name+"/"+cfg.Device, func(t *testing.T) {
				t.Parallel()
				cfg.NP = 5
				err := underMpitest(t, cfg, func(c *mpi.Comm) error {
					err := stalls[name](c)
					if err != nil && !errors.Is(err, mpi.ErrDeadlock) && !errors.Is(err, mpi.ErrRevoked) && cfg.Device == "smpdev" {
						t.Errorf("a blocked call returned %v", err)
					}
					return err
				})
				if !errors.Is(err, mpi.ErrDeadlock) {
					t.Fatalf("got %v", err)
				}
				t.Log(err)
				wantReport(t, err.Error(), "deadlock_test.go", says...)
			})
		}
	}
}

func TestSendrecvInAHelperNamesTheCaller(t *testing.T) {
	hasten(t)
	report := fmt.Sprint(underMpitest(t, mpi.Config{NP: 5, Check: true}, stalls["wrong source"]))
	wantReport(t, report, "deadlock_test.go", `ranks 0-4: Sendrecv .*rank\+1, tag 3 and .*rank\+1, tag 3 at @shift, called from @caller`, "only the source differs")
	if strings.Contains(report, "use Sendrecv") {
		t.Errorf("it advises what the program does: %s", report)
	}
}

// parkMany blocks n goroutines until the test ends.
func parkMany(t *testing.T, n int) {
	var parked sync.WaitGroup
	t.Cleanup(parked.Wait)
	for range n {
		parked.Go(func() { <-t.Context().Done() })
	}
}

// served runs a job in this process until idle returns, and returns what it printed.
// Rank 0 waits on a channel meanwhile, and the others in body.
func served(t *testing.T, cfg mpi.Config, idle func(printed func() string), body func(*mpi.Comm) error) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stderr")
	file, err := os.Create(path)
	must(err)
	defer file.Close()
	defer func(old *os.File) { os.Stderr = old }(os.Stderr)
	os.Stderr = file
	ctx, stop := context.WithCancel(t.Context())
	var job sync.WaitGroup
	job.Go(func() {
		_ = mpi.Run(ctx, cfg, func(c *mpi.Comm) error { // it is cancelled
			if c.Rank() == 0 {
				<-ctx.Done()
			}
			return body(c)
		})
	})
	idle(func() string { return contents(path) })
	report := contents(path)
	stop()
	job.Wait()
	return report
}

func TestIdleServiceIsLeftAlone(t *testing.T) {
	hasten(t)
	idle := func(func() string) { <-time.After(lull) }
	serve := func(c *mpi.Comm) error { return mpi.Bcast(c, []int{0}, 0) }
	if report := served(t, mpi.Config{NP: 4}, idle, serve); report != "" {
		t.Errorf("with few goroutines: %s", report)
	}
	const goroutines = 20_000
	parkMany(t, goroutines)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	report := served(t, mpi.Config{NP: 6, Instances: 2}, idle, serve)
	// A dump of the goroutines takes 4 KiB for each.
	if runtime.ReadMemStats(&after); report != "" || after.TotalAlloc-before.TotalAlloc > goroutines<<11 {
		t.Errorf("%d MiB allocated, and the report %q", (after.TotalAlloc-before.TotalAlloc)>>20, report)
	}
}

func TestDeadlockAmongManyGoroutinesIsReported(t *testing.T) {
	hasten(t)
	parkMany(t, 2000)
	untilReport := func(printed func() string) {
		for began := time.Now(); printed() == "" && time.Since(began) < 20*time.Second; {
			<-time.After(10 * time.Millisecond)
		}
	}
	wantReport(t, served(t, mpi.Config{NP: 3}, untilReport, func(c *mpi.Comm) error {
		return second(mpi.Recv(c, []int{0}, c.Rank()%2+1, 0)) // @crowded
	}), "deadlock_test.go", "1 -> 2 -> 1", "rank 1: Recv from 2, tag 0 at @crowded")
}

func TestDeadlockBesideARankOutsideMPIIsReported(t *testing.T) {
	hasten(t)
	for name, says := range map[string]string{
		"cycle beside an idle rank": "rank 1: Recv from 2, tag 0 at @pair",
		"lock held in a call":       `outside MPI \(sync.Mutex.Lock\) at @mutex`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantReport(t, launched(t, "-np", "3", app, name).reported(), "deadlock_test.go", says)
		})
	}
}

func TestDeadlockOfManyRanksIsShort(t *testing.T) {
	hasten(t)
	np := 2000
	if testenv.IsLong() {
		np = 10000
	}
	err := underMpitest(t, mpi.Config{NP: np}, stalls["all receive"])
	wantReport(t, fmt.Sprint(err), "deadlock_test.go", fmt.Sprintf(`^deadlock.*\n.*\(%d more\) -> 0\n  ranks 0-%d: Recv from rank-1, tag 7 at @recv$`, np-10, np-1))
}

// Each of these keeps all ranks blocked for a while, and then wakes them.
func TestJobsThatCanWakeAreNotEnded(t *testing.T) {
	hasten(t)
	beside := func(delay func()) func(*mpi.Comm) error {
		return func(c *mpi.Comm) error {
			sent := make(chan error, 1)
			if c.Rank() == 0 {
				go func() {
					delay()
					sent <- errors.Join(mpi.Send(c, []int{}, 0, 0), mpi.Send(c, []int{}, 1, 0))
				}()
			} else {
				sent <- nil
			}
			return errors.Join(second(mpi.Recv(c, []int{}, 0, 0)), <-sent)
		}
	}
	before := func(delay func()) func(*mpi.Comm) error {
		return func(c *mpi.Comm) error {
			if c.Rank() == 0 {
				delay()
			}
			return c.Barrier()
		}
	}
	compute := func() {
		for began := time.Now(); time.Since(began) < lull; {
			continue
		}
	}
	read := func() {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(err)
		defer l.Close()
		conn, err := net.Dial("tcp", l.Addr().String())
		must(errors.Join(err, conn.SetDeadline(time.Now().Add(lull))))
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1)) // it times out
	}
	for name, body := range map[string]func(*mpi.Comm) error{
		"rank computes":      before(compute),
		"rank sleeps":        before(func() { time.Sleep(lull) }),
		"rank has a timer":   before(func() { <-time.After(lull) }),
		"helper computes":    beside(compute),
		"helper sleeps":      beside(func() { time.Sleep(lull) }),
		"helper reads":       beside(read),
		"helper has a child": beside(func() { must(exec.Command("sleep", "0.4").Run()) }),
		"context ends": func(c *mpi.Comm) error {
			ctx, cancel := context.WithTimeout(context.Background(), lull)
			defer cancel()
			if _, err := mpi.Recv(c.WithContext(ctx), []int{}, mpi.AnySource, 0); !errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("got %w, want the deadline", err)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mpitest.RunConfig(t, mpi.Config{NP: 2, Instances: 2}, body)
		})
	}
}

func TestAnotherJobDoesNotHideADeadlock(t *testing.T) {
	hasten(t)
	ctx, stop := context.WithCancel(t.Context())
	running, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- mpi.Run(ctx, mpi.Config{NP: 1}, func(*mpi.Comm) error {
			for close(running); ctx.Err() == nil; {
				time.Sleep(20 * time.Millisecond)
			}
			return nil
		})
	}()
	<-running
	if err := runBriefly(ctx, mpi.Config{NP: 2, Check: true}, stalls["all receive"]); !errors.Is(err, mpi.ErrDeadlock) {
		t.Errorf("got %v", err)
	}
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) && err != nil {
		t.Errorf("the other job got %v", err)
	}
}

// reported waits for the report of a job that is left running, checks that it comes once, and ends the job.
func (j *job) reported() string {
	j.Helper()
	j.until("the report", func() bool { return strings.Contains(j.stderr.String(), "left running") })
	time.Sleep(lull)
	report := j.stderr.String()
	j.signal(j.cmd.Process.Pid, syscall.SIGTERM)
	if j.ends(128+int(syscall.SIGTERM), "(?s).*"); strings.Count(report, "mpjrun: deadlock") != 1 {
		j.Errorf("want one report: %v", j)
	}
	return report
}

func TestDeadlockIsReportedOnceAndLeftRunning(t *testing.T) {
	hasten(t)
	for name, says := range diagnoses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantReport(t, launched(t, "-np", "5", "-instances", "3", app, name).reported(), "deadlock_test.go", says...)
		})
	}
	t.Run("even under -check if it may wake", func(t *testing.T) {
		t.Parallel()
		wantReport(t, launched(t, "-check", "-np", "2", "-instances", "2", app, "helper sleeps").reported(), "deadlock_test.go", `may yet go on: a goroutine waits \(sleep\)`)
	})
}

func TestDeadlockIsReportedInTimeByDefault(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	j := launched(t, "-np", "5", "-instances", "2", app, "all receive")
	wantReport(t, j.reported(), "deadlock_test.go", "blocked or finished for 6s")
}

func TestTimeoutAndQuitSayWhereTheRanksAre(t *testing.T) {
	hasten(t) // which must not lead to a report, as rank 0 is not blocked
	says := []string{`rank 0: outside MPI \(sleep\) at @sleep`, "ranks 1-3: Barrier at @idle"}
	timed := launched(t, "-timeout", "1.5s", "-np", "4", "-instances", "2", app, "one computes")
	quit := launched(t, "-np", "4", "-instances", "2", app, "one computes").printed("computing", 1)
	wantReport(t, timed.ends(124, "(?s)mpjrun: the job timed out.*").stderr.String(), "deadlock_test.go", says...)
	quit.signal(quit.cmd.Process.Pid, syscall.SIGQUIT)
	wantReport(t, quit.ends(2, "(?s)mpjrun: the ranks at SIGQUIT.*goroutine.*").stderr.String(), "deadlock_test.go", says...)
}
