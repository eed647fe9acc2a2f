//go:build unix

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/mpjgo/mpj/mpi"
)

func init() { growers["grown"] = grown }

// grown adds a rank as its first argument says, and then does what its second says.
func grown(c *mpi.Comm) (err error) {
	switch how := os.Args[2]; {
	case how == "spawn":
		inter := c.Parent()
		if inter == nil {
			if inter, err = c.Spawn(1, cmp.Or(os.Getenv("GROWN_PROGRAM"), os.Args[0]), os.Args[1:]...); err != nil {
				return err
			}
		}
		c, err = inter.Merge(c.Parent() != nil)
	case c.IsNewcomer():
	case c.Rank() == 1:
		time.Sleep(300 * time.Millisecond) // for its records to leave
		return errors.New("on purpose")
	default: // after a mere "shrink", the replacement is never admitted
		size := c.Size()
		if c, err = c.Shrink(); err == nil && how == "replace" {
			c, err = c.Grow(size)
		}
	}
	if err != nil {
		return err
	}
	other := c.Size() - 1 - c.Rank()
	switch what := os.Args[3]; {
	case what == "mismatch":
		return mpi.Bcast(c, []int{0}, c.Rank())
	case what == "grow alone" && c.Rank() == 0:
		_, err = c.Self().Grow(3)
	case what == "exchange":
		if err = c.Barrier(); err == nil && c.Rank() == 0 {
			err = mpi.Send(c, make([]byte, 777), other, 0)
		} else if err == nil && other == 0 {
			_, err = mpi.Recv(c, make([]byte, 777), other, 0)
		}
	default:
		if err = c.Barrier(); what == "grow alone" || err != nil {
			return err
		}
		_, err = mpi.Recv(c, []int{0}, other, 0)
	}
	return err
}

func launchedGrown(t *testing.T, flags, how, what string, more ...string) *job {
	if how != "spawn" {
		flags += " -survive -respawn 1"
	}
	return launched(t, slices.Concat(strings.Fields(flags), more, []string{app, "grown", how, what})...)
}

func TestRecordsOfAJobThatGrows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		how         string
		ranks, last int // that have run, and the receiver
	}{{"spawn", 4, 3}, {"replace", 4, 3}, {"shrink", 3, 2}} {
		t.Run(c.how, func(t *testing.T) {
			t.Parallel()
			flags, trace, report := outputs(t)
			cpu := filepath.Join(t.TempDir(), "cpu.prof")
			launchedGrown(t, "-np 3 -instances 1", c.how, "exchange", append(flags, "-cpuprofile", cpu)...).ends(0, `(mpjrun: (died|starting).*\n)*`)
			f := readTrace(t, trace)
			f.checkArrows(t, 1)
			if received := f.events("X", "Recv"); len(f.events("i", "start")) != c.ranks || len(received) != 1 || received[0].Tid != c.last+1 {
				t.Errorf("want %d ranks, and a Recv at rank %d: %s", c.ranks, c.last, contents(trace))
			}
			if mentions(t, report, fmt.Sprint(c.ranks, " ranks"), fmt.Sprintf("0 → %d<td>1<td>777", c.last)); strings.Contains(contents(report), "Nothing came") {
				t.Error("the report misses a rank")
			}
			if _, err := pprof.ParseData([]byte(contents(cpu))); err != nil {
				t.Error(err)
			}
		})
	}
}

func (j *job) complains(status int, patterns ...string) {
	j.Helper()
	j.ends(status, "(?s).*")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(j.stderr.String()) {
			j.Fatalf("want %q: %v", pattern, j)
		}
	}
}

func TestReportsOfAJobThatHasGrown(t *testing.T) {
	hasten(t)
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
	const check = "-check -timeout 20s "
	both := []string{"0 -> 2 -> 0", "rank 0: Recv from 2", "rank 2: Recv from 0", "rank 2 came by Grow or Spawn"}
	for _, flag := range []string{"-instances=1", "-instances=all", "-dev=niodev", "-dev=gmdev"} {
		run("deadlock with a replacement "+flag, func(t *testing.T) {
			launchedGrown(t, check+"-np 2 "+flag, "replace", "receive").complains(1, append(both, "deadlock")...)
		})
		run("deadlock with a child "+flag, func(t *testing.T) {
			launchedGrown(t, check+"-np 1 "+flag, "spawn", "receive").complains(1, "deadlock", "0 -> 1 -> 0", "rank 1 came by")
		})
		run("deadlock while a newcomer waits "+flag, func(t *testing.T) {
			launchedGrown(t, check+"-np 3 "+flag, "shrink", "receive").complains(1, "deadlock", "0 -> 2 -> 0")
		})
	}
	run("a Grow that only a death would end", func(t *testing.T) {
		launched(t, append(strings.Fields(check+"-np 2 -survive -respawn 5"), app, "grown", "replace", "grow alone")...).complains(1, "deadlock", "rank 0: Grow at ", "rank 2: Barrier at ")
	})
	run("timeout", func(t *testing.T) {
		cmd := command("-np", "2", "-survive", "-respawn", "1", "-timeout", "3s", app, "grown", "replace", "receive")
		start(t, withEnv(cmd, "MPJ_DEADLOCK=0")).complains(124, append(both, "timed out")...)
	})
	run("mismatch", func(t *testing.T) {
		launchedGrown(t, check+"-np 1", "spawn", "mismatch").complains(1, "in their root", "rank 0: Bcast at .*root 0", "rank 1: Bcast at .*root 1")
	})
}

func TestWaitingForASlowNewcomerIsNoDeadlock(t *testing.T) {
	hasten(t)
	for _, how := range []string{"spawn", "replace"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			// Every process but the first sleeps before it starts.
			script := write(t, filepath.Join(t.TempDir(), "slow.sh"), fmt.Sprintf("#!/bin/sh\nmkdir \"$0.started\" 2>/dev/null || sleep 2\nexec %q \"$@\"\n", app))
			must(os.Chmod(script, 0o700))
			cmd := command("-check", "-np", "2", "-instances", "1", "-survive", "-respawn", "1", script, "grown", how, "exchange")
			start(t, withEnv(cmd, "GROWN_PROGRAM="+script)).ends(0, `(mpjrun: (died|starting).*\n)*`)
		})
	}
}
