package mpi_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// briefly returns c bound to a context that ends after the given time.
func briefly(t *testing.T, c *mpi.Comm, d time.Duration) *mpi.Comm {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return c.WithContext(ctx)
}

func TestContextEndsPointToPointCalls(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		for _, call := range []func(*mpi.Comm) error{
			func(c *mpi.Comm) error { return errorOf(mpi.Recv(c, blank(1), peer, 1)) },
			func(c *mpi.Comm) error { return errorOf2(mpi.RecvSlice[int](c, mpi.AnySource, 1)) },
			func(c *mpi.Comm) error { return errorOf(c.Probe(peer, 1)) },
			func(c *mpi.Comm) error { return errorOf2(c.Mprobe(peer, 1)) },
			func(c *mpi.Comm) error { return mpi.Ssend(c, blank(1), peer, 2) },
			func(c *mpi.Comm) error { return mpi.Send(c, blank(20000), peer, 2) },
			func(c *mpi.Comm) error { return errorOf(mpi.Sendrecv(c, blank(20000), peer, 2, blank(1), peer, 1)) },
			func(c *mpi.Comm) error { return errorOf2(mpi.WaitAny(mpi.Irecv(c, blank(1), peer, 1))) },
		} {
			for _, d := range []time.Duration{0, time.Millisecond} {
				err := call(briefly(t, c, d))
				expectError(err, context.DeadlineExceeded)
				expectError(err, mpi.ErrCancelled)
			}
		}
		expectQuiet(c)

		cause := errors.New("the user gave up")
		ctx, cancel := context.WithCancelCause(t.Context())
		child := valueOf(c.WithContext(ctx).Dup())
		cancel(cause)
		expectError(mpi.Send(c.WithContext(ctx), blank(1), peer, 0), cause)
		verifyAll(child)
	})
}

func TestCancelledReceiveConsumesNothing(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		for i := range 100 {
			data := series(i, sizes[i%len(sizes)])
			if c.Rank() == 0 {
				noError(mpi.Ssend(c, data, 1, i))
				continue
			}
			got := blank(len(data))
			for patience := time.Microsecond; ; patience *= 2 {
				s, err := mpi.Recv(briefly(t, c, patience), got, 0, mpi.AnyTag)
				if err == nil {
					expect(s.Tag, i)
					break
				}
				expectError(err, context.DeadlineExceeded)
				expectAll(got, blank(len(data))...)
			}
			expectAll(got, data...)
		}
	})
}

func TestCancelledCollectiveRevokes(t *testing.T) {
	onRanks(t, 5, func(world *mpi.Comm) {
		for i, name := range []string{"Allreduce", "Alltoall", "Allgatherv", "Allreduce"} {
			c, m := valueOf(world.Dup()), modelNamed(name)
			a, _ := m.prepare(c, 1+i%2*5000, 0, 0)
			var err error
			switch c.Rank() {
			case i: // never joins the collective
				_, err = mpi.Recv(c, blank(1), mpi.AnySource, 0)
			case i + 1:
				a.c = briefly(t, c, 2*time.Millisecond)
				err = m.call(a, i < 3)
				expectError(err, context.DeadlineExceeded)
			default:
				err = m.call(a, i < 3)
			}
			expectError(err, mpi.ErrRevoked)
			expectError(c.Barrier(), mpi.ErrRevoked)
			expectError(mpi.Send(c, blank(1), 0, 0), mpi.ErrRevoked)
			expectError(errorOf(c.Dup()), mpi.ErrRevoked)
			noError(c.Free())
		}
		verifyAll(world)
	})
}

// A collective that is cancelled at any moment either has its right result or
// fails. Each rank then writes its buffers, which is a race if a peer still has them.
func TestCancellationRacesWithCollectives(t *testing.T) {
	for _, np := range []int{2, scaled(3, 5)} {
		onRanks(t, np, func(world *mpi.Comm) {
			random := rand.New(rand.NewPCG(uint64(np), 0))
			for round := range scaled(1, 2) * len(collModels) {
				c, m := valueOf(world.Dup()), collModels[round%len(collModels)]
				n, patience, blocking := []int{1, 200, 9000}[random.IntN(3)], time.Duration(random.IntN(800))*time.Microsecond, random.IntN(4) > 0
				if c.Rank() == random.IntN(np) {
					c = briefly(t, c, patience)
				}
				for step := 0; ; step++ {
					a, want := m.prepare(c, n, step%np, step)
					err := m.call(a, blocking)
					wrong := wantSlice(m.name, nil, a.recv, want)
					clear(a.send)
					if clear(a.recv); err != nil {
						expectError(err, mpi.ErrRevoked)
						break
					}
					noError(wrong)
				}
			}
		})
	}
}

func TestTwoBlockingCollectivesAtOnce(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		if c.Rank() == 1 {
			valueOf(mpi.Recv[int](c, nil, 0, 0))
			noError(c.Barrier())
			return
		}
		results := make(chan error)
		for range 2 {
			go func() { results <- c.Barrier() }()
		}
		expectError(<-results, mpi.ErrComm)
		noError(mpi.Send[int](c, nil, 1, 0))
		noError(<-results)
	})
}

func TestCommContextEndsWithItsCause(t *testing.T) {
	full, late := errors.New("disk full"), errors.New("too late")
	seen := make(chan error, 1)
	_ = runJob(mpi.Config{NP: 2, Instances: 2}, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(late)
		expectError(context.Cause(c.WithContext(ctx).Context()), late)
		bound := c.WithContext(context.Background()).Context()
		noError(bound.Err())
		if c.Rank() == 1 {
			return cmp.Or(errorOf(mpi.Recv[int](c, nil, 0, 0)), full)
		}
		noError(mpi.Send[int](c, nil, 1, 0))
		<-bound.Done()
		seen <- context.Cause(bound)
		return nil
	})
	if len(seen) == 0 {
		t.Fatal("rank 0 did not get to the end")
	}
	if err := <-seen; !errors.Is(err, mpi.ErrProcFailed) || !strings.Contains(err.Error(), "disk full") {
		t.Errorf("the cause is %v", err)
	}
}
