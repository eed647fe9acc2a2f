//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// growers are the programs whose jobs grow, by name.
var growers = map[string]func(*mpi.Comm) error{"churn": churn, "family": spawnFamily, "grow": growTo, "impatient": spawnImpatiently, "halves": growHalves, "watched": watched}

func killSelf() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }

// regrow returns the survivors of c with enough newcomers for size ranks. It calls before each Grow, and after with its error.
func regrow(c *mpi.Comm, size int, before func(), after func(error)) (*mpi.Comm, error) {
	for {
		survivors, err := c.Shrink()
		if err != nil {
			return nil, err
		}
		before()
		if err = c.Free(); err != nil && c.IsNewcomer() { // a founder's world cannot be freed
			return nil, err
		}
		grown, err := survivors.Grow(size)
		if after(err); !errors.Is(err, mpi.ErrProcFailed) {
			if err == nil && grown != survivors {
				err = survivors.Free()
			}
			return grown, err
		}
		c = survivors
	}
}

// A regrowthPlan is the first argument of the program that TestChaosOfGrowth runs. The second names a file to write.
type regrowthPlan struct {
	Seed        uint64
	Steps, Size int
	// Fates are by the order in which processes start. A process is killed Delay after its moment.
	Fates map[int]fate
}

type fate struct {
	Moment string // "start" for a newcomer's, "grow" for its first Grow, or the number of a step
	Delay  time.Duration
}

// regrowing draws the process's fate, and returns the body of its ranks. They take their steps at
// full size, and print all that they must agree on since they joined.
func regrowing() func(*mpi.Comm) error {
	var plan regrowthPlan
	must(json.Unmarshal([]byte(os.Args[2]), &plan))
	order := 0
	for os.Mkdir(fmt.Sprint(os.Args[3], order), 0o700) != nil {
		order++
	}
	own, doomed := plan.Fates[order]
	die := sync.OnceFunc(func() { time.AfterFunc(own.Delay, killSelf) })
	reach := func(moment string) {
		if doomed && own.Moment == moment {
			die()
		}
	}
	reach("start")
	return func(c *mpi.Comm) error {
		var history []string
		for step := 0; step < plan.Steps; {
			reach(strconv.Itoa(step))
			latest, err := mpi.AllreduceOne(c, step, mpi.Max)
			random := rand.New(rand.NewPCG(plan.Seed, uint64(latest)))
			call, size := chaosCalls[random.IntN(len(chaosCalls))], []int{1, 700, 6000, 40_000}[random.IntN(4)]
			if err == nil {
				err = call.run(c, size)
			}
			members := make([]int, c.Size())
			if err == nil {
				err = mpi.Allgather(c, []int{order}, members)
			}
			if err != nil && !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
				fmt.Fprintf(c.Stderr(), "WRONG: %s: %v\n", call.name, err)
				c.Abort(9)
			} else if err != nil {
				must(c.Revoke())
			}
			if ok, err := c.Agree(err == nil); ok && err == nil {
				step, history = latest+1, append(history, fmt.Sprint("step ", latest, " by ", members))
				continue
			}
			note := func(err error) { history = append(history, fmt.Sprint("grown ", err == nil)) }
			if c, err = regrow(c, plan.Size, func() { reach("grow") }, note); err != nil {
				fmt.Println("WRONG:", err)
				os.Exit(9)
			}
			history = append(history, fmt.Sprint("size ", c.Size()))
		}
		if doomed { // the others' Shrink waits for this death, which would otherwise come too late to recover from
			die()
			time.Sleep(time.Hour)
		}
		_, err := c.Shrink()
		fmt.Fprintf(c.Stdout(), "%d: %s\n", order, strings.Join(history, "; "))
		return err
	}
}

// churn loses its last rank and gets it back, as often as its argument says. Rank 0 prints what it and mpjrun hold, a fifth of the way and at the end.
func churn(c *mpi.Comm) error {
	rounds, size := atoi(os.Args[2]), c.Size()
	for round := 0; ; round++ {
		var err error
		if round, err = mpi.AllreduceOne(c, round, mpi.Max); err != nil {
			return err
		}
		got := make([]int, 5000*size)
		if err = same(mpi.Alltoall(c, slices.Repeat(count(5000*c.Rank(), 5000), size), got), got, count(0, len(got))); err != nil {
			return err
		}
		if c.Rank() == 0 && (round == rounds/5 || round == rounds) {
			printHoldings()
		}
		if _, err = c.Agree(true); err != nil || round == rounds {
			return err
		}
		if c.Rank() == size-1 {
			killSelf()
			time.Sleep(time.Hour)
		}
		if c, err = regrow(c, size, func() {}, func(error) {}); err != nil {
			return err
		}
	}
}

// printHoldings prints the KiB of this process's heap, its goroutines, mappings and descriptors, and mpjrun's descriptors and resident KiB.
func printHoldings() {
	time.Sleep(200 * time.Millisecond) // the last agent is still leaving
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	own, _ := filepath.Glob("/proc/self/fd/*")
	parent, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", os.Getppid()))
	maps, _ := os.ReadFile("/proc/self/maps")
	pages, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", os.Getppid()))
	fmt.Println(stats.HeapAlloc>>10, runtime.NumGoroutine(), strings.Count(string(maps), "\n"), len(own), len(parent), atoi(strings.Fields(string(pages))[1])*os.Getpagesize()>>10)
}

// growTo grows to as many ranks as its argument says, and prints a sum over them.
func growTo(c *mpi.Comm) (err error) {
	if !c.IsNewcomer() {
		fmt.Println("ready", c.Rank(), os.Getpid())
		if c, err = c.Grow(atoi(os.Args[2])); err != nil {
			return err
		}
	}
	sum, err := mpi.AllreduceOne(c, c.Rank(), mpi.Sum)
	fmt.Fprintln(c.Stdout(), "rank", c.Rank(), "of", c.Size(), "sum", sum, "newcomer", c.IsNewcomer())
	return err
}

// watched has rank 0 send 1000 bytes to rank 1, and then sleep while the others wait for it. Once the file that its first argument
// names is there, rank 0 removes it and fails, with the second as its text. If they survive that, they admit a newcomer, and all sleep.
func watched(c *mpi.Comm) (err error) {
	if c.IsNewcomer() {
		time.Sleep(time.Hour)
	}
	if c.Rank() == 0 {
		must(mpi.Send(c, make([]byte, 1000), 1, 0))
		for os.Remove(os.Args[2]) != nil {
			time.Sleep(20 * time.Millisecond)
		}
		return errors.New(os.Args[3])
	}
	for err == nil {
		_, err = mpi.Recv(c, make([]byte, 1000), 0, 0) // @watchedRecv
	}
	if _, err = regrow(c, c.Size(), func() {}, func(error) {}); err == nil {
		time.Sleep(time.Hour)
	}
	return err
}

// spawnFamily spawns 3 children with its arguments, and all merge. A child given "fail" returns an error, and one given "again" first spawns too.
func spawnFamily(world *mpi.Comm) (err error) {
	inter, isChild := world.Parent(), world.Parent() != nil
	switch last := os.Args[len(os.Args)-1]; {
	case !isChild:
		if inter, err = world.Spawn(3, os.Args[2], os.Args[3:]...); err != nil {
			return err
		}
	case last == "fail" && world.Rank() == 1:
		return errors.New("on purpose")
	case last == "again":
		grandchildren, err := world.Spawn(1, os.Args[0], "family", "last")
		if err != nil {
			return err
		}
		if err = meet(world, grandchildren, false); err != nil {
			return err
		}
	}
	return meet(world, inter, isChild)
}

func meet(world, inter *mpi.Comm, isChild bool) error {
	all, err := inter.Merge(isChild)
	if err != nil {
		return err
	}
	if err = inTurn(func() error { return chaosAllreduce(all, 40_000) }, world.Barrier); err == nil {
		fmt.Fprintln(world.Stdout(), world.Rank(), "of", world.Size(), "is", all.Rank(), "of", all.Size())
	}
	return err
}

// spawnImpatiently gives Spawns ever longer to finish, and then waits until only the children of those that did are left.
func spawnImpatiently(c *mpi.Comm) error {
	if parent := c.Parent(); parent != nil {
		return nil
	}
	wanted := 0
	for limit := 50 * time.Microsecond; wanted < 6; limit += limit / 4 {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		_, err := c.WithContext(ctx).Spawn(2, os.Args[0], "impatient")
		if cancel(); err == nil {
			wanted += 2
		} else if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	for {
		out, err := exec.Command("pgrep", "-P", strconv.Itoa(os.Getppid()), "-f", "app impatient").Output()
		if err != nil || len(strings.Fields(string(out))) <= 1+wanted {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// growHalves has rank 0 alone wait for a newcomer, which only the death of rank 1 could bring. That waits for rank 0.
func growHalves(c *mpi.Comm) (err error) {
	if c.Rank() == 0 {
		_, err = c.Self().Grow(2)
	}
	return cmp.Or(err, c.Barrier())
}
