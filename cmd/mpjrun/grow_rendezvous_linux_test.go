package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

func init() {
	// "grow and confide" has one founder and one newcomer.
	growers["grow and confide"] = func(c *mpi.Comm) (err error) {
		if !c.IsNewcomer() {
			if c, err = c.Grow(2); err != nil {
				return err
			}
		}
		return confide(c, 1)
	}
	growers["admit nobody"] = func(c *mpi.Comm) error {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		fmt.Println("ready", c.Rank(), os.Getpid())
		<-signals
		return nil
	}
	// In "grow briefly", only rank 1 limits its wait.
	growers["grow briefly"] = func(c *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		bound := c
		if c.Rank() == 1 {
			bound = c.WithContext(ctx)
		}
		_, err := bound.Grow(c.Size() + 1)
		fmt.Println(errors.Is(err, context.DeadlineExceeded), errors.Is(err, mpi.ErrNoNewcomers))
		return c.Barrier()
	}
	growers["spawn under Run"] = func(*mpi.Comm) error {
		return mpi.Run(context.Background(), mpi.Config{NP: 2}, spawnFamily)
	}
	growers["join late"] = func(*mpi.Comm) error { return errors.Join(joinLate(), joinLate()) } // the second job has the first's address
}

// joinLate has newcomers give up before and after a job of Join has formed, and another be admitted.
func joinLate() error {
	join := func(limit time.Duration, index int, body func(*mpi.Comm) error) chan error {
		result := make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			r := mpi.Rendezvous{Addr: loopbackRendezvous, Index: index, Count: 2, Secret: "sixteen or more characters"}
			result <- mpi.Join(ctx, r, mpi.Config{NP: 2, Survive: true, Logger: slog.New(slog.DiscardHandler)}, body)
		}()
		return result
	}
	givesUp := func(when string) error {
		if err := <-join(500*time.Millisecond, 2, growTo); !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("a newcomer that gave up %s the job formed returned %q", when, fmt.Sprint(err))
		}
		return nil
	}
	admit := make(chan struct{})
	body := func(c *mpi.Comm) error {
		<-admit
		return growTo(c)
	}
	first := join(patience, 0, body)
	before := givesUp("before")
	second := join(patience, 1, body)
	after := givesUp("after")
	close(admit)
	if err := errors.Join(before, after); err != nil {
		return err
	}
	return errors.Join(<-join(10*time.Second, 7, body), <-first, <-second)
}

// arrive starts a process of a surviving job that two found, at the first host.
func arrive(t *testing.T, c *netns.Cluster, host, index int, args []string, env ...string) *job {
	return start(t, member(c.Hosts[host].Command(app, args...), c.Hosts[0].Addr(0)+":7000", index, 2, append([]string{"MPJ_SURVIVE=1"}, env...)...))
}

func TestLateArrivals(t *testing.T) {
	t.Parallel()
	for _, dev := range []string{"hybdev", "niodev", "gmdev"} {
		t.Run(dev, func(t *testing.T) {
			t.Parallel()
			c, args := netns.New(t, 2), []string{"grow", "5"}
			come := func(host, index int) *job { return arrive(t, c, host, index, args, "MPJ_DEV="+dev) }
			early, first, second := come(1, 9), come(0, 0), come(0, 1)
			second.ready(1)
			for _, j := range []*job{early, come(1, 1), come(0, 2)} {
				j.ends(0, "").printed("of 5 sum 10 newcomer true", 1)
			}
			first.ends(0, "").printed("rank 0 of 5 sum 10 newcomer false", 1)
			second.ends(0, "")
		})
	}
}

func TestMistakenNewcomersLeaveTheJobAlone(t *testing.T) {
	t.Parallel()
	c, args := netns.New(t, 2), []string{"grow", "3"}
	first := arrive(t, c, 0, 0, args)
	mistakes := func(index int) {
		for setting, stderr := range map[string]string{
			"MPJ_SECRET=another job's secret": "secret",
			"MPJ_TLS=false":                   "give all the same MPJ_TLS",
			"MPJ_COUNT=3":                     "give all the same MPJ_COUNT",
		} {
			arrive(t, c, 1, index, args, setting, "MPJ_JOIN_TIMEOUT=1s").ends(1, "(?s)mpj: .*"+stderr+".*")
		}
	}
	mistakes(2)
	second := arrive(t, c, 1, 1, args)
	second.ready(1)
	mistakes(1)
	arrive(t, c, 1, 2, args, "MPJ_IFACE=missing").ends(1, "mpj: .*missing.*")
	arrive(t, c, 1, 2, args).ends(0, "").prints("rank 2 of 3 sum 3 newcomer true")
	first.ends(0, "mpj: died: process 2 .* cannot start: .*missing.*")
	second.ends(0, "")
}

func TestNewcomerThatIsNeverAdmitted(t *testing.T) {
	t.Parallel()
	c, args := netns.New(t, 2), []string{"admit nobody"}
	founders := []*job{arrive(t, c, 0, 0, args), arrive(t, c, 0, 1, args)}
	founders[1].ready(1)
	late := arrive(t, c, 1, 1, args)
	late.until("its device to listen", func() bool {
		out, _ := c.Hosts[1].Command("ss", "-Htl").Output()
		return len(out) > 0
	})
	for i, j := range founders {
		j.signal(j.ready(1)[i], syscall.SIGUSR1)
	}
	for _, j := range founders {
		j.ends(0, "")
	}
	late.ends(0, "").prints("")
}

func TestNewcomersOfALoneFounderAreEncrypted(t *testing.T) {
	t.Parallel()
	c := netns.New(t, 2)
	for _, net := range []string{"niodev", "gmdev"} {
		for _, tls := range []string{"", "false"} {
			overheard, args, env := eavesdrop(t, c.Hosts[1]), []string{"grow and confide"}, []string{"MPJ_COUNT=1", "MPJ_NET=" + net, "MPJ_TLS=" + tls}
			for _, j := range []*job{arrive(t, c, 0, 0, args, env...), arrive(t, c, 1, 1, args, env...)} {
				j.ends(0, "")
			}
			overheard(tls == "false")
		}
	}
}

func TestGrowEndsWithOneRanksContext(t *testing.T) {
	t.Parallel()
	c, args := netns.New(t, 2), []string{"grow briefly"}
	first := arrive(t, c, 0, 0, args)
	arrive(t, c, 1, 1, args).ends(0, "").prints("true false")
	first.ends(0, "").prints("false true")
}

func TestNewcomersUnderJoin(t *testing.T) {
	t.Parallel()
	start(t, netns.New(t, 1).Head.Command(app, "join late", "6")).ends(0, "").printed("of 6 sum 15 newcomer true", 4)
}

func TestSpawnWithoutMpjrunSaysWhatToUse(t *testing.T) {
	t.Parallel()
	const advice = `(?s).*Spawn: the processes cannot be had: only mpjrun starts processes.* Grow.*`
	h := netns.New(t, 1).Head
	start(t, h.Command(app, "family", app)).ends(1, advice)
	start(t, h.Command(app, "spawn under Run", app)).ends(1, advice)
	start(t, member(h.Command(app, "family", app), loopbackRendezvous, 0, 1, "MPJ_SURVIVE=1")).ends(1, advice)
	start(t, h.Command(testenv.Program(t, "mpiexec.mpich"), "-iface", "lo", "-n", "2", app, "family", app)).ends(1, advice)
}
