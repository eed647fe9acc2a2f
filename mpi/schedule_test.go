package mpi_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// A communicator changes to shared memory after some tens of collectives.
func TestLongLivedCommunicatorsInProcesses(t *testing.T) {
	mpitest.RunConfig(t, mpi.Config{NP: 6, Instances: 3}, checked(func(world *mpi.Comm) {
		half := valueOf(world.Split(world.Rank()/3, 0))
		inter := valueOf(half.IntercommCreate(0, world, 3-world.Rank()/3*3, 0))
		for _, c := range []*mpi.Comm{world, half, inter, valueOf(inter.Merge(false)), valueOf(world.Split(world.Rank()%2, -world.Rank())), ring(world)} {
			for range 40 {
				noError(c.Barrier())
				expect(valueOf(mpi.AllreduceOne(c, 1, mpi.Sum)), c.Size())
			}
		}
	}))
}

// Each of the calls revokes the communicator from a goroutine of its own, and one of them has to tell the other rank.
func TestCancellingManyCallsReachesTheOthersInProcesses(t *testing.T) {
	mpitest.Run(t, 2, checked(func(world *mpi.Comm) {
		for range 1000 {
			c := valueOf(world.Dup())
			if noError(world.Barrier()); c.Rank() == 1 {
				expectError(errorOf(mpi.Recv[int](c, nil, 0, 0)), mpi.ErrRevoked)
				continue
			}
			ctx, cancel := context.WithCancel(context.Background())
			var requests []*mpi.Request
			for range 16 {
				requests = append(requests, c.WithContext(ctx).Ibarrier())
			}
			cancel()
			expectError(mpi.WaitAll(requests...), mpi.ErrRevoked)
		}
	}))
}

// The sizes choose different algorithms, whose messages would never meet.
func TestCountsThatChooseOtherAlgorithmsInProcesses(t *testing.T) {
	noError(runJob(mpi.Config{NP: 6, Instances: 3, NoSharedMemory: true}, checked(func(c *mpi.Comm) {
		n := c.Size() * (1 + 6000*min(1, c.Rank()))
		expectError(mpi.WaitAll(mpi.Ialltoall(c, make([]int, n), make([]int, n))), mpi.ErrMismatch, mpi.ErrRevoked)
	})))
	noError(runJob(mpi.Config{NP: 10, Device: "niodev"}, checked(func(c *mpi.Comm) {
		if c.Rank() != 0 {
			_ = mpi.Gather(c, []int{1}, nil, 0) // it may only send
			return
		}
		err := mpi.Gatherv(c, []int{1}, make([]int, 10), slices.Repeat([]int{1}, 10), 0)
		expect(err != nil && strings.Contains(err.Error(), "the v form"), true)
	})))
}

// Rank 2 is parked when it has to pass the data on to rank 3, which calls only after rank 2 has finished.
func TestCollectiveOfAParkedRankIsBufferedInProcesses(t *testing.T) {
	mpitest.Run(t, 4, checked(func(c *mpi.Comm) {
		if c.Rank() == 0 {
			time.Sleep(20 * time.Millisecond)
		} else if c.Rank() == 3 {
			valueOf(mpi.Recv[int](c, nil, 2, 0))
		}
		if noError(mpi.WaitAll(mpi.Ibcast(c, make([]byte, 8192), 0))); c.Rank() == 2 {
			noError(mpi.Send[int](c, nil, 3, 0))
		}
	}))
}

func TestStartingDoesNotRunTheUsersOperation(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		var mu sync.Mutex
		add := mpi.NewOp(func(acc, next []int) {
			mu.Lock()
			defer mu.Unlock()
			acc[0] += next[0]
		}, true)
		sum := []int{1}
		time.Sleep(time.Duration(c.Rank()) * 10 * time.Millisecond) // so that rank 1 finds the other's data there
		mu.Lock()
		r := mpi.Iallreduce(c, sum, sum, add)
		mu.Unlock()
		noError(mpi.WaitAll(r))
		expect(sum[0], 2)
	})
}
