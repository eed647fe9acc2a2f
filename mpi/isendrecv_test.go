package mpi_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestIsendrecv(t *testing.T) {
	body := func(c *mpi.Comm) {
		left, right := cycle(c)
		for _, n := range sizes {
			in, both := blank(n+1), series(c.Rank(), n)
			first := mpi.Isendrecv(c, series(c.Rank(), n), right, 1, in, mpi.AnySource, 1)
			second := mpi.IsendrecvReplace(c, both, left, 2, right, 2)
			<-second.Done()
			expect(valueOf(first.Wait()), mpi.Status{Source: left, Tag: 1, Count: n})
			expect(valueOf(second.Wait()), mpi.Status{Source: right, Tag: 2, Count: n})
			expectAll(in, append(series(left, n), untouched)...)
			expectAll(both, series(right, n)...)
			noError(c.Barrier())
		}
		odd, buf := valueOf(mpi.TypeVector(2, 1, 2, mpi.TypeOf[int]())), series(10*c.Rank(), 3)
		noError(mpi.WaitAll(mpi.IsendrecvReplace(c, buf, right, 0, left, 0, mpi.As(odd, 1))))
		expectAll(buf, 10*left, 10*c.Rank()+1, 10*left+2)
		expect(valueOf(mpi.IsendrecvReplace(c, buf, mpi.ProcNull, 0, mpi.ProcNull, 0).Wait()).Source, mpi.ProcNull)
	}
	onRanks(t, 3, body)
	noError(runJob(mpi.Config{NP: 3, Check: true}, checked(body)))
}

func TestIsendrecvFailures(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		expectError(mpi.WaitAll(mpi.Isendrecv(c, blank(1), 2, 0, blank(1), peer, 0)), mpi.ErrRank)
		expectError(mpi.WaitAll(mpi.Isendrecv(c, blank(2), peer, 0, blank(1), peer, 0)), mpi.ErrTruncate)

		r := mpi.Isendrecv(c, blank(1<<15), peer, 1, blank(1), peer, 2)
		r.Cancel()
		expectError(mpi.WaitAll(r), mpi.ErrCancelled)
		ctx, cancel := context.WithCancel(context.Background())
		r = mpi.IsendrecvReplace(c.WithContext(ctx), blank(1), mpi.ProcNull, 1, peer, 2)
		cancel()
		expectError(mpi.WaitAll(r), context.Canceled)
		noError(c.Barrier())
	})
}

func TestIdup(t *testing.T) {
	key := &mpi.Keyval[int]{Copy: func(_ *mpi.Comm, n int) (int, bool, error) { return n + 1, true, nil }}
	body := func(world *mpi.Comm) {
		for _, c := range []*mpi.Comm{valueOf(world.CartCreate([]int{5}, nil, false)), twoGroups(world)} {
			noError(mpi.SetAttr(c, key, 1))
			first, firstDone := c.Idup()
			second, secondDone := c.Idup()
			noError(mpi.SetAttr(c, key, 7))
			noError(mpi.WaitAll(secondDone, firstDone))
			n, _ := mpi.GetAttr(first, key)
			expect(n, 2)
			expect(first.Topology(), c.Topology())
			expect(first.Compare(c), mpi.Congruent)
			// Each has a space of its own, and the same one at every rank.
			if c.Rank() == 0 {
				sends := []*mpi.Request{mpi.Isend(c, []int{0}, 0, 0), mpi.Isend(first, []int{1}, 0, 0), mpi.Isend(second, []int{2}, 0, 0)}
				got := blank(3)
				for i, c := range []*mpi.Comm{second, first, c} {
					valueOf(mpi.Recv(c, got[i:i+1], 0, 0))
				}
				noError(wantSlice("messages", mpi.WaitAll(sends...), got, []int{2, 1, 0}))
			}
			noError(mpi.WaitAll(second.Ibarrier(), first.Ibarrier()))
		}
	}
	onRanks(t, 5, body)
	noError(runJob(mpi.Config{NP: 5, Check: true}, checked(body)))
}

func TestIdupFailures(t *testing.T) {
	noError(runJob(mpi.Config{NP: 2}, checked(func(c *mpi.Comm) {
		_, r := (*mpi.Comm)(nil).Idup()
		expectError(mpi.WaitAll(r), mpi.ErrComm)
		if c.Rank() == 0 {
			key := &mpi.Keyval[int]{Copy: func(*mpi.Comm, int) (int, bool, error) { return 0, false, context.Canceled }}
			noError(mpi.SetAttr(c, key, 1))
			dup, r := c.Idup()
			expectError(dup.Barrier(), mpi.ErrComm)
			expect(strings.Contains(dup.Barrier().Error(), "came from Idup"), true)
			noError(mpi.Send(c, blank(0), 1, 0))
			expectError(mpi.WaitAll(r), context.Canceled)
			return
		}
		valueOf(mpi.Recv(c, blank(0), 0, 0))
		_, r = c.Idup()
		noError(mpi.WaitAll(r))
	})))
}

func TestIdupAndIsendrecvCostNoGoroutines(t *testing.T) {
	const n = 500
	noError(runJob(mpi.Config{NP: 2}, checked(func(c *mpi.Comm) {
		if c.Rank() == 1 {
			valueOf(mpi.Recv(c, blank(0), 0, 1))
		}
		var requests []*mpi.Request
		before := runtime.NumGoroutine()
		for range n {
			_, r := c.Idup()
			requests = append(requests, r, mpi.IsendrecvReplace(c, blank(1), 1-c.Rank(), 0, 1-c.Rank(), 0))
		}
		expect(runtime.NumGoroutine()-before < n/2, true)
		if c.Rank() == 0 {
			noError(mpi.Send(c, blank(0), 1, 1))
		}
		noError(mpi.WaitAll(requests...))
	})))
}
