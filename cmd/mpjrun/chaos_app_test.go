//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// survivors are the programs that expect deaths, by name.
var survivors = map[string]func(*mpi.Comm) error{"chaos": chaos}

// A chaosPlan is the first argument of the program that TestChaos runs. The second names a file to write.
type chaosPlan struct {
	Seed    uint64
	Steps   int
	Victims []victim
}

// A victim is a rank that dies, by "kill" with its process, or alone by "panic" or "error".
type victim struct {
	Rank int
	How  string
	// It dies at Step or, if InRecovery is set and that comes first, between Revoke and
	// Shrink. A kill comes Delay later, and so in the middle of whatever follows.
	Step       int
	InRecovery bool
	Delay      time.Duration
}

func (v *victim) die() error {
	switch v.How {
	case "panic":
		panic("on purpose")
	case "error":
		return errors.New("on purpose")
	}
	time.AfterFunc(v.Delay, killSelf)
	return nil
}

// chaos takes its steps on the survivors, and prints every verdict and group that they must share.
func chaos(world *mpi.Comm) error {
	var plan chaosPlan
	must(json.Unmarshal([]byte(os.Args[2]), &plan))
	var own *victim
	if i := slices.IndexFunc(plan.Victims, func(v victim) bool { return v.Rank == world.Rank() }); i >= 0 {
		own = &plan.Victims[i]
	}
	dieIf := func(due func(v *victim) bool) error {
		if v := own; v != nil && due(v) {
			own = nil
			return v.die()
		}
		return nil
	}
	expect := func(what string, err error) {
		if err != nil && !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
			fmt.Fprintf(world.Stderr(), "WRONG: %s: %v\n", what, err)
			world.Abort(9)
		}
	}
	c, history := world, ""
	for step := 0; step < plan.Steps; {
		if err := dieIf(func(v *victim) bool { return step == v.Step }); err != nil {
			return err
		}
		random := rand.New(rand.NewPCG(plan.Seed, uint64(step)))
		call, size := chaosCalls[random.IntN(len(chaosCalls))], []int{1, 700, 6000, 40_000}[random.IntN(4)]
		var err error
		for repeats := min(call.repeats, 1+20_000/size); repeats > 0 && err == nil; repeats-- {
			err = call.run(c, size)
		}
		expect(call.name, err)
		// Any other call must end at every rank without the help of a revocation.
		if err != nil && call.pairwise {
			expect("Revoke", c.Revoke())
		} else if err != nil && (!errors.Is(err, mpi.ErrProcFailed) || c.Failed().Size() == 0) {
			expect(call.name, fmt.Errorf("%d deaths are known after: %s", c.Failed().Size(), err.Error()))
		}
		ok, err := c.Agree(err == nil)
		expect("Agree", err)
		if ok && err == nil {
			step++
			continue
		}
		history += fmt.Sprint(" step ", step, " ", ok, " ", err != nil)
		expect("Revoke", c.Revoke())
		if err := dieIf(func(v *victim) bool { return v.InRecovery }); err != nil {
			return err
		}
		known := c.Failed()
		if c, err = c.Shrink(); err != nil || known.Intersection(c.Group()).Size() > 0 {
			expect("Shrink", fmt.Errorf("it failed, or kept a dead rank: %s", fmt.Sprint(err)))
		}
		members, _ := c.Group().TranslateRanks(count(0, c.Size()), world.Group())
		history += fmt.Sprint(" ", members)
	}
	// A kill that came after the last recovery would fail the job, so the survivors wait for all of them.
	if slices.ContainsFunc(plan.Victims, func(v victim) bool { return v.Rank == world.Rank() }) {
		time.Sleep(time.Hour)
	}
	if _, err := c.Shrink(); err != nil {
		return err
	}
	fmt.Fprintf(world.Stdout(), "%d:%s\n", world.Rank(), history)
	return nil
}

// count returns n numbers from first on.
func count(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

// same returns err, or else an error if a call that succeeded gave wrong data.
func same(err error, got, want []int) error {
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("got %.80s, want %.80s", fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

func around(c *mpi.Comm) (left, right int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

func waited(r *mpi.Request) error {
	_, err := r.Wait()
	return err
}

func chaosAllreduce(c *mpi.Comm, n int) error {
	got := make([]int, n)
	return same(mpi.Allreduce(c, count(c.Rank(), n), got, mpi.Max), got, count(c.Size()-1, n))
}

// onWindow runs one epoch, after which each rank's part must hold its left neighbour's numbers.
func onWindow(allocated bool, epoch func(c *mpi.Comm, w *mpi.Win[int], put func() error) error) func(*mpi.Comm, int) error {
	return func(c *mpi.Comm, n int) (err error) {
		var w *mpi.Win[int]
		if allocated {
			w, err = mpi.WinAllocate[int](c, n)
		} else {
			w, err = mpi.WinCreate(c, make([]int, n))
		}
		if err != nil {
			return err
		}
		left, right := around(c)
		if err = epoch(c, w, func() error { return w.Accumulate(right, 0, count(c.Rank(), n), mpi.Sum) }); err != nil {
			return err
		}
		if err = same(nil, w.Local(), count(left, n)); err != nil {
			return err
		}
		return w.Free()
	}
}

// inTurn makes calls until one fails.
func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

func fenced(_ *mpi.Comm, w *mpi.Win[int], put func() error) error {
	return inTurn(w.Fence, put, w.Fence)
}

// locked has all ranks contend for the lock of rank 0 first.
func locked(c *mpi.Comm, w *mpi.Win[int], put func() error) error {
	return inTurn(func() error { return w.Lock(mpi.LockExclusive, 0) }, func() error { return w.Unlock(0) },
		w.LockAll, put, w.UnlockAll, c.Barrier)
}

func posted(c *mpi.Comm, w *mpi.Win[int], put func() error) error {
	left, right := around(c)
	origin, _ := c.Group().Incl(left)
	target, _ := c.Group().Incl(right)
	return inTurn(func() error { return w.Post(origin) }, func() error { return w.Start(target) }, put, w.Complete, w.Wait)
}

var chaosCalls = []struct {
	name     string
	repeats  int
	pairwise bool // a rank may wait for a survivor that has given up, so it needs Revoke
	run      func(c *mpi.Comm, n int) error
}{
	{"Barrier", 40, false, func(c *mpi.Comm, _ int) error { return c.Barrier() }},
	{"Allreduce", 40, false, chaosAllreduce},
	{"Bcast", 10, false, func(c *mpi.Comm, n int) error {
		got := count(c.Rank(), n)
		return same(mpi.Bcast(c, got, 0), got, count(0, n))
	}},
	{"Gather", 10, false, func(c *mpi.Comm, n int) error {
		got := make([]int, n*c.Size())
		if err := mpi.Gather(c, count(c.Rank()*n, n), got, 0); err != nil || c.Rank() != 0 {
			return err
		}
		return same(nil, got, count(0, len(got)))
	}},
	{"Alltoall", 10, false, func(c *mpi.Comm, n int) error {
		got := make([]int, n*c.Size())
		return same(mpi.Alltoall(c, slices.Repeat(count(c.Rank()*n, n), c.Size()), got), got, count(0, len(got)))
	}},
	{"Iallgather and Iscan", 10, false, func(c *mpi.Comm, n int) error {
		all, most := make([]int, n*c.Size()), make([]int, n)
		gather, scan := mpi.Iallgather(c, count(c.Rank()*n, n), all), mpi.Iscan(c, count(c.Rank(), n), most, mpi.Max)
		return cmp.Or(same(waited(gather), all, count(0, len(all))), same(waited(scan), most, count(c.Rank(), n)))
	}},
	{"Dup", 3, false, func(c *mpi.Comm, n int) error {
		dup, err := c.Dup()
		if err != nil {
			return err
		}
		return cmp.Or(chaosAllreduce(dup, n), dup.Free())
	}},
	{"Idup", 3, false, func(c *mpi.Comm, n int) error {
		dup, made := c.Idup()
		return inTurn(func() error { return waited(made) }, func() error { return chaosAllreduce(dup, n) })
	}},
	{"AlltoallSparse", 10, false, func(c *mpi.Comm, n int) error {
		left, right := around(c)
		got, err := mpi.AlltoallSparse(c, map[int][]int{right: count(c.Rank(), n)})
		return same(err, got[left], count(left, n))
	}},
	{"AllreduceValue", 3, false, func(c *mpi.Comm, _ int) error {
		got, err := mpi.AllreduceValue(c, []int{c.Rank()}, func(acc, next []int) []int { return append(acc, next...) })
		return same(err, got, count(0, c.Size()))
	}},
	{"a file", 1, false, func(c *mpi.Comm, n int) error {
		f, err := mpi.FileOpen(c, os.Args[3], os.O_RDWR|os.O_CREATE)
		if err != nil {
			return err
		}
		left, _ := around(c)
		got := make([]int, n)
		if err = mpi.WriteAtAll(f, int64(8*n*c.Rank()), count(c.Rank(), n)); err == nil {
			err = inTurn(f.Sync, c.Barrier)
		}
		if err == nil {
			_, err = mpi.ReadAtAll(f, int64(8*n*left), got)
		}
		return cmp.Or(same(err, got, count(left, n)), f.Close())
	}},
	{"SplitHost", 3, false, func(c *mpi.Comm, _ int) error {
		_, err := c.SplitHost(0)
		return err
	}},
	{"Sendrecv", 10, true, func(c *mpi.Comm, n int) error {
		left, right := around(c)
		got := make([]int, n)
		_, err := mpi.Sendrecv(c, count(c.Rank(), n), right, 0, got, left, 0)
		return same(err, got, count(left, n))
	}},
	{"Issend and a wildcard", 10, true, func(c *mpi.Comm, n int) error {
		left, right := around(c)
		sent := mpi.Issend(c, count(c.Rank(), n), right, 1)
		got, _, err := mpi.RecvSlice[int](c, mpi.AnySource, 1)
		if err != nil {
			sent.Cancel()
			return err
		}
		return same(waited(sent), got, count(left, n))
	}},
	{"Fence", 2, false, onWindow(false, fenced)},
	{"Fence on allocated memory", 2, false, onWindow(true, fenced)},
	{"Lock", 2, false, onWindow(false, locked)},
	{"Lock on allocated memory", 2, false, onWindow(true, locked)},
	{"Post and Start", 2, false, onWindow(false, posted)},
	{"shmem", 1, false, func(c *mpi.Comm, _ int) error {
		pe, err := shmem.New(c)
		if err != nil {
			return err
		}
		flags, err := shmem.Alloc[int](pe, 1)
		_, right := around(c)
		for round := 1; round <= 20 && err == nil; round++ {
			if err = shmem.Set(flags, right, 0, round); err == nil {
				_, err = shmem.WaitUntil(flags, 0, shmem.GE, round)
			}
		}
		if err != nil {
			return err
		}
		return pe.Close()
	}},
}
