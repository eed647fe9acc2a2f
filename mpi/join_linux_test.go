package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

const envJoinRole = "MPJ_TEST_JOIN"

var errJoinBody = errors.New("bad \xff input")

func meeting(port, index, count int) mpi.Rendezvous {
	return mpi.Rendezvous{Addr: fmt.Sprint("127.0.0.1:", port), Index: index, Count: count, Secret: "sixteen characters"}
}

// together makes count calls at once, and returns their errors.
func together(count int, call func(index int) error) []error {
	errs := make([]error, count)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errs
}

func joinAll(ctx context.Context, port int, cfg mpi.Config, body func(*mpi.Comm) error) []error {
	return together(3, func(i int) error { return mpi.Join(ctx, meeting(port, i, 3), cfg, body) })
}

func sumOfRanks(world *mpi.Comm) error {
	sum, err := mpi.AllreduceValue(world, world.Rank(), func(a, b int) int { return a + b })
	if n := world.Size(); err == nil && sum != n*(n-1)/2 {
		err = fmt.Errorf("%d ranks sum to %d", n, sum)
	}
	return err
}

// TestJoin runs itself again in a network namespace, where it has the ports and the process to itself.
func TestJoin(t *testing.T) {
	switch os.Getenv(envJoinRole) {
	case "":
		cmd := netns.New(t, 1).Head.Command(os.Args[0], "-test.run=^TestJoin$", "-test.timeout=60s")
		cmd.Env = append(os.Environ(), envJoinRole+"=tests")
		var stdout, stderr bytes.Buffer
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Parallel() // the child mostly waits, which it can do while the other tests run
		if err := cmd.Wait(); err != nil || stderr.Len() > 0 {
			t.Fatalf("%v\n%s\nstandard error: %s", err, &stdout, &stderr)
		}
	case "victim":
		t.Fatal(mpi.Join(t.Context(), meeting(7000, 1, 2), mpi.Config{NP: 2}, func(world *mpi.Comm) error {
			if err := world.Barrier(); err != nil || world.Rank() == 2 {
				return err
			}
			os.Exit(3)
			return nil
		}))
	case "sleeper":
		t.Fatal(mpi.Join(t.Context(), meeting(7000, 1, 2), mpi.Config{NP: 1}, func(world *mpi.Comm) error {
			return errors.Join(world.Barrier(), syscall.Kill(os.Getpid(), syscall.SIGSTOP), world.Barrier())
		}))
	default:
		for _, name := range []string{"MPJ_DEADLOCK", "MPJ_DEV", "MPJ_RANKS", "MPJ_HEARTBEAT", "MPJ_RENDEZVOUS"} {
			t.Setenv(name, "nonsense")
		}
		t.Run("leaks nothing", joinLeaksNothing)
		t.Run("a process dies", joinWithDeath)
		t.Run("mistakes", joinMistakes)
		t.Run("giving up", joinAndGiveUp)
		t.Run("a process freezes", joinWithFreeze)
	}
}

// joinEveryWay runs a job for each way that one can end, side by side.
func joinEveryWay(t *testing.T) {
	ctx := t.Context()
	jobs := []func(port int) error{
		func(port int) error { return errors.Join(joinAll(ctx, port, mpi.Config{NP: 2}, sumOfRanks)...) },
		func(port int) error {
			return errors.Join(joinAll(ctx, port, mpi.Config{NP: 1, Device: "gmdev"}, sumOfRanks)...)
		},
		func(port int) error {
			return errors.Join(together(2, func(i int) error {
				return mpi.Join(ctx, meeting(port, i, 2), mpi.Config{NP: 1 + i, NoSharedMemory: true}, sumOfRanks)
			})...)
		},
		func(int) error { return joinAtAnyPort(ctx) },
		func(port int) error { return joinWithFailure(ctx, port) },
		func(port int) error { return joinAndSurvive(ctx, port) },
		func(port int) error { return joinAndAllDie(ctx, port) },
		func(port int) error { return joinAndNeverRecover(ctx, port) },
		func(port int) error { return joinAndCancel(ctx, port) },
		func(port int) error { return joinNobody(ctx, port, 0, 1) },
		func(port int) error { return joinNobody(ctx, port, 1, 2) },
	}
	if err := errors.Join(together(len(jobs), func(i int) error { return jobs[i](7000 + i) })...); err != nil {
		t.Fatal(err)
	}
}

func joinWithFailure(ctx context.Context, port int) error {
	for i, err := range joinAll(ctx, port, mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		if err := world.Barrier(); err != nil || world.Rank() == 3 {
			return errors.Join(err, errJoinBody)
		}
		<-world.Context().Done()
		return nil
	}) {
		if e, ok := errors.AsType[*mpi.RankError](err); !ok || e.Rank != 3 || e.Code != 1 || !errors.Is(err, errJoinBody) {
			return fmt.Errorf("process %d does not blame rank 3: %w", i, err)
		}
	}
	return nil
}

// joinAndSurvive loses rank 0, in the authority's process, and then both ranks of another.
func joinAndSurvive(ctx context.Context, port int) error {
	var finished atomic.Int32
	errs := together(3, func(i int) error {
		// Only process 0 asks to survive, since its Config holds for the job.
		cfg := mpi.Config{NP: 2, Survive: i == 0, Logger: slog.New(slog.DiscardHandler)}
		return mpi.Join(ctx, meeting(port, i, 3), cfg, func(world *mpi.Comm) error {
			if world.Rank() == 0 {
				panic(errJoinBody)
			}
			five, err := world.Shrink()
			if err != nil || i == 1 {
				return errors.Join(err, errJoinBody)
			}
			three, err := five.Shrink()
			if err != nil {
				return err
			}
			ranks, err := mpi.AllgatherValue(three, world.Rank())
			if err == nil && slices.Equal(ranks, []int{1, 4, 5}) {
				finished.Add(1)
			}
			return err
		})
	})
	if errors.Join(errs...) != nil || finished.Load() != 3 {
		return fmt.Errorf("%d of 3 survivors finished, and Join returned %q", finished.Load(), errs)
	}
	return nil
}

func joinAndAllDie(ctx context.Context, port int) error {
	cfg := mpi.Config{NP: 1, Survive: true, Logger: slog.New(slog.DiscardHandler)}
	for i, err := range joinAll(ctx, port, cfg, func(world *mpi.Comm) error {
		if world.Rank() != 1 {
			_ = world.Barrier() // it ends with rank 1's death
		}
		return errJoinBody
	}) {
		if e, ok := errors.AsType[*mpi.RankError](err); !ok || e.Rank != 1 || !strings.Contains(err.Error(), "no rank has survived") {
			return fmt.Errorf("process %d does not blame the first death: %w", i, err)
		}
	}
	return nil
}

func joinAndNeverRecover(ctx context.Context, port int) error {
	cfg := mpi.Config{NP: 1, Survive: true, Logger: slog.New(slog.DiscardHandler)}
	for i, err := range joinAll(ctx, port, cfg, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return errJoinBody
		}
		return nil
	}) {
		if e, ok := errors.AsType[*mpi.RankError](err); !ok || e.Rank != 1 || !errors.Is(err, errJoinBody) {
			return fmt.Errorf("process %d does not blame the death that nobody recovered from: %w", i, err)
		}
	}
	return nil
}

func joinAndCancel(ctx context.Context, port int) error {
	second, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := together(2, func(i int) error {
		return mpi.Join([]context.Context{ctx, second}[i], meeting(port, i, 2), mpi.Config{NP: 1}, func(world *mpi.Comm) error {
			if i == 1 {
				cancel()
			}
			_, err := mpi.Recv(world, []int{0}, 1-i, 0)
			return err
		})
	})
	if errs[0] == nil || !strings.Contains(errs[0].Error(), "process 1 (rank 1)") || !errors.Is(errs[1], context.Canceled) {
		return fmt.Errorf("a cancelled job ended with %q", errs)
	}
	return nil
}

// joinNobody has two of three processes wait for the other.
func joinNobody(ctx context.Context, port int, indices ...int) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	errs := together(2, func(i int) error { return mpi.Join(ctx, meeting(port, indices[i], 3), mpi.Config{NP: 1}, sumOfRanks) })
	if !errors.Is(errs[0], context.DeadlineExceeded) || !errors.Is(errs[1], context.DeadlineExceeded) {
		return fmt.Errorf("a job that cannot form ended with %q", errs)
	}
	return nil
}

// holdings counts goroutines, descriptors and shared mappings.
func holdings() []int {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return []int{runtime.NumGoroutine(), len(descriptors), bytes.Count(mappings, []byte(" rw-s "))}
}

func joinLeaksNothing(t *testing.T) {
	const rounds = 10
	time.Sleep(time.Millisecond) // the first timer opens the runtime's poller
	before, threads := holdings(), pprof.Lookup("threadcreate")
	for range rounds {
		joinEveryWay(t)
	}
	// This waits for less than a heartbeat's period, which nothing may sit out.
	for tries := 0; !slices.Equal(holdings(), before); tries++ {
		if time.Sleep(10 * time.Millisecond); tries == 100 {
			_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
			t.Fatalf("goroutines, descriptors and mappings went from %v to %v", before, holdings())
		}
	}
	// Go keeps idle threads. A round has about 23 connections with a thread each.
	if most := 80 + 2*runtime.GOMAXPROCS(0); threads.Count() > most {
		t.Errorf("%d threads after %d rounds, want at most %d", threads.Count(), rounds, most)
	}
}

func joinWithDeath(t *testing.T) {
	for _, survive := range []bool{false, true} {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestJoin$")
		victim.Env = append(os.Environ(), envJoinRole+"=victim")
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		cfg := mpi.Config{NP: 2, Survive: survive, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		err := mpi.Join(t.Context(), meeting(7000, 0, 2), cfg, func(world *mpi.Comm) error {
			_ = world.Barrier() // the death may overtake its end
			if _, err := mpi.Recv(world, []int{0}, 3, 0); !survive {
				return err
			}
			rest, err := world.Shrink()
			if err != nil {
				return err
			}
			return sumOfRanks(rest)
		})
		_ = victim.Wait()
		if survive && (err != nil || !strings.Contains(log.String(), `level=WARN msg="mpj: died: `)) {
			t.Errorf("the job should survive: %v, with the log %q", err, &log)
		}
		if e, ok := errors.AsType[*mpi.RankError](err); !survive && (!ok || e.Rank != 2 || !errors.Is(err, mpi.ErrProcFailed)) {
			t.Errorf("the job should blame rank 2: %v", err)
		}
	}
}

func joinMistakes(t *testing.T) {
	good, one := meeting(7000, 0, 2), mpi.Config{NP: 1}
	for want, c := range map[string]struct {
		r   mpi.Rendezvous
		cfg mpi.Config
	}{
		"Count of 0":           {mpi.Rendezvous{}, one},
		"Index of 2":           {meeting(7000, 2, 2), one},
		"Addr must be":         {meeting(70000, 0, 2), one},
		"Rendezvous.Listener":  {meeting(0, 0, 2), one},
		"Config.Iface":         {good, mpi.Config{NP: 1, Iface: "10.0.0.0/99"}},
		"Secret must be":       {mpi.Rendezvous{Addr: good.Addr, Count: 2}, one},
		"leave Instances zero": {good, mpi.Config{NP: 2, Instances: 2}},
		"niodev cannot run":    {good, mpi.Config{NP: 2, Device: "niodev"}},
		"smpdev cannot run":    {good, mpi.Config{NP: 2, Device: "smpdev"}},
		"use Main":             {good, mpi.Config{NP: 1, Device: "nativedev"}},
		"ranks":                {good, mpi.Config{}},
	} {
		if err := mpi.Join(t.Context(), c.r, c.cfg, sumOfRanks); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, err := range together(2, func(i int) error { return mpi.Join(t.Context(), meeting(7000, i, 2+i), one, sumOfRanks) }) {
		if err == nil || !strings.HasSuffix(err.Error(), "give all the same Count") {
			t.Errorf("counts that differ gave %v", err)
		}
	}
}

func joinAtAnyPort(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	places := []mpi.Rendezvous{meeting(0, 0, 2), meeting(listener.Addr().(*net.TCPAddr).Port, 1, 2)}
	places[0].Listener = listener
	return errors.Join(together(2, func(i int) error { return mpi.Join(ctx, places[i], mpi.Config{NP: 1}, sumOfRanks) })...)
}

// joinAndGiveUp has one process give up, in a job of four that lacks the last two.
func joinAndGiveUp(t *testing.T) {
	for quitter, want := range []string{
		"process 0 stopped waiting for the job to form: no time: no word from process 2, 3",
		"process 1 stopped waiting for the job to form: no time",
	} {
		for i, err := range together(2, func(i int) error {
			limit := time.Minute
			if i == quitter {
				limit = time.Second
			}
			ctx, cancel := context.WithTimeoutCause(t.Context(), limit, errors.New("no time"))
			defer cancel()
			return mpi.Join(ctx, meeting(7000, i, 4), mpi.Config{NP: 1}, sumOfRanks)
		}) {
			if err == nil || err.Error() != want {
				t.Errorf("process %d got %v, want %q", i, err, want)
			}
		}
	}
}

func joinWithFreeze(t *testing.T) {
	sleeper := exec.Command(os.Args[0], "-test.run=^TestJoin$")
	sleeper.Env = append(os.Environ(), envJoinRole+"=sleeper")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	err := mpi.Join(t.Context(), meeting(7000, 0, 2), mpi.Config{NP: 1, Heartbeat: time.Second}, func(world *mpi.Comm) error {
		err := world.Barrier()
		<-world.Context().Done()
		return err
	})
	_, _ = sleeper.Process.Kill(), sleeper.Wait() // it is stopped, and its status says nothing
	if !errors.Is(err, mpi.ErrProcFailed) || !strings.Contains(err.Error(), "silent for 1s (Config.Heartbeat sets the limit)") {
		t.Errorf("got %v", err)
	}
}
