package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/npy"
	"github.com/mpjgo/mpj/pool"
	"github.com/mpjgo/mpj/shmem"
)

// The cases of this file have no twin in C, which must not notice them.

func errOf[T any](_ T, err error) error { return err }

func refusals() {
	c, buf := world, ints(1, 2, 3, 4)
	_, _, received := mpi.RecvValue[string](c, prev, 0)
	_, _, latest := checkpoint.Latest(c, "none")
	for _, err := range []error{
		mpi.SendValue(c, "text", next, 0), received, errOf(mpi.BcastValue(c, "text", 0)),
		errOf(mpi.AllreduceValue(c, 1, func(a, b int) int { return a + b })),
		errOf(mpi.BcastSlice(c, buf, 0)), errOf(mpi.AllgatherSlices(c, buf)), errOf(mpi.AlltoallSlices(c, make([][]int32, size))),
		errOf(mpi.AlltoallSparse(c, map[int][]int32{})), c.BarrierInit().Start(), errOf(c.SplitShared(0)),
		errOf(c.GraphCreate([]int{0}, nil, false)), errOf(c.DistGraphCreateAdjacent(nil, nil, nil, nil, false)),
		errOf(c.DistGraphCreate(nil, nil, nil, nil, false)), c.Revoke(), errOf(c.Agree(true)), errOf(c.Shrink()),
		errOf(mpi.AllreduceOne(c, mpi.Loc[uint8]{}, mpi.MinLoc)),
		errOf(mpi.WinCreate(c, buf)), errOf(mpi.FileOpen(c, "none", os.O_RDONLY)), errOf(shmem.New(c)), latest,
		errOf(npy.Shape(c, "none")), errOf(pool.Map(c, buf, func(_ context.Context, n int32) (int32, error) { return n, nil })),
	} {
		fails(err, errors.ErrUnsupported)
	}
	fails(mpi.Send(c, buf, size, 0), mpi.ErrRank)
	fails(mpi.Send(c, buf, next, 1<<40), mpi.ErrTag)
}

func alone() {
	self, in := world.Self(), ints(0, 0)
	r := mpi.Irecv(self, in, 0, 0)
	r.Cancel()
	fails(errOf(r.Wait()), mpi.ErrCancelled)

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fails(errOf(mpi.Recv(self.WithContext(ctx), in, 0, 0)), context.DeadlineExceeded)
	fails(errOf(self.WithContext(ctx).Probe(0, 0)), context.DeadlineExceeded)

	if os.Getenv("OMPI_COMM_WORLD_RANK") != "" { // MPICH aborts
		sent := mpi.Isend(self, []byte{1, 2, 3}, 0, 0)
		fails(errOf(mpi.Recv(self, in, 0, 0)), mpi.ErrType)
		ok(mpi.WaitAll(sent, mpi.Isend(self, []byte{1, 2, 3, 4, 5}, 0, 0)))
		_, _, err := mpi.RecvSlice[int32](self, 0, 0)
		fails(err, mpi.ErrType)
	}

	// Goroutines wait in each way, for long enough to park.
	var all sync.WaitGroup
	const goroutines = 30
	for tag := range goroutines {
		all.Go(func() {
			in := ints(-1)
			switch tag % 3 {
			case 0:
				must(mpi.Recv(self, in, 0, tag))
			case 1:
				<-mpi.Irecv(self, in, 0, tag).Done()
			default:
				in, _, _ = mpi.RecvSlice[int32](self, 0, tag)
			}
			equal(in, ints(tag))
		})
	}
	time.Sleep(20 * time.Millisecond)
	for tag := range goroutines {
		ok(mpi.Ssend(self, ints(tag), 0, tag))
	}
	all.Wait()
}

// pendingAtFree frees communicators that calls still use.
func pendingAtFree() {
	c, sum := must(world.Self().Dup()), ints(0)
	dup, made := c.Idup()
	reduced := mpi.Iallreduce(c, ints(5), sum, mpi.Sum)
	stop, cancel := context.WithCancel(context.Background())
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if _, _, err := mpi.RecvSlice[int32](c.WithContext(stop), 0, 0); !errors.Is(err, mpi.ErrComm) { // if Free came first
			fails(err, context.Canceled)
		}
	})
	time.Sleep(10 * time.Millisecond)
	ok(c.Free())
	ok(mpi.WaitAll(made, reduced))
	equal(sum, ints(5))
	time.Sleep(10 * time.Millisecond)
	cancel()
	waiting.Wait()
	ok(dup.Free())
}

// leaveWaiting starts calls that the end of the rank must withdraw.
func leaveWaiting() {
	self := world.Self()
	mpi.Irecv(self, ints(0), 0, 0)
	go func() { fails(errOf(mpi.Recv(self, ints(0), 0, 0)), mpi.ErrProcFailed) }()
	go func() { fails(errOf(self.Probe(0, 0)), mpi.ErrProcFailed) }()
	time.Sleep(10 * time.Millisecond)
}

// In a scenario, the other ranks are C programs that wait for a message.
var scenarios = map[string]func() error{
	"error": func() error { return errors.New("on purpose") },
	"abort": func() error { world.Abort(7); return nil },
	"exit":  func() error { os.Exit(0); return nil },
	// bsend returns before its message has been received.
	"bsend": func() error { return mpi.Bsend(world, series(0, 256), 1, 0) },
}
