package mpi_test

import (
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpjbuf"
)

func TestUnreceivedMessagesGoWithTheirCommunicator(t *testing.T) {
	withConfig(t, mpi.Config{NP: 2, Budget: 1 << 20}, checked(func(world *mpi.Comm) {
		data := make([]byte, 16<<10)
		for round := range 200 { // three times the budget
			c, late := valueOf(world.Dup()), round%2 == 1
			if world.Rank() == 0 && !late {
				noError(mpi.Send(c, data, 1, 0))
			}
			if noError(world.Barrier()); world.Rank() == 1 {
				noError(c.Free())
			}
			if noError(world.Barrier()); world.Rank() == 0 && late {
				noError(mpi.Send(c, data, 1, 0))
			}
		}
		// Both send first, which needs the budget.
		noError(mpi.Send(world, data, 1-world.Rank(), 0))
		valueOf(mpi.Recv(world, data, 1-world.Rank(), 0))
	}))
}

func TestUnreceivedMessagesGoWithACollectedCommunicator(t *testing.T) {
	onRanks(t, 2, func(world *mpi.Comm) {
		if c := valueOf(world.Dup()); world.Rank() == 0 {
			expectError(mpi.Ssend(c, []int{1}, 1, 0), mpi.ErrRevoked)
		}
		for over, done := world.Ibarrier(), false; !done; runtime.GC() {
			_, done, _ = over.Test()
		}
	})
}

func TestCheckFindsAMessageOnAFreedCommunicator(t *testing.T) {
	t.Setenv("MPJ_DEADLOCK", "20ms")
	err := runJob(mpi.Config{NP: 2, Check: true}, func(world *mpi.Comm) error {
		c := valueOf(world.Dup())
		if c.Rank() == 0 {
			noError(mpi.Send(c, []int{1}, 1, 0))
		}
		return c.Free()
	})
	if err := wantError("Run", err, mpi.ErrDeadlock); err != nil {
		t.Error(err)
	}
}

func TestWhatIsPendingOutlastsFree(t *testing.T) {
	onRanks(t, 2, func(world *mpi.Comm) {
		c, peer := valueOf(world.Dup()), 1-world.Rank()
		posted, probed, sum := blank(1), blank(1), blank(20000)
		noError(mpi.Send(c, []int{1}, peer, 1))
		message, _, err := c.Mprobe(peer, 1)
		noError(err)
		requests := []*mpi.Request{mpi.Irecv(c, posted, peer, 2)}
		if world.Rank() == 1 { // it starts once the other has freed c
			noError(world.Barrier())
		}
		requests = append(requests, mpi.Isend(c, []int{2}, peer, 2), mpi.Iallreduce(c, series(0, len(sum)), sum, mpi.Sum))
		if noError(c.Free()); world.Rank() == 0 {
			noError(world.Barrier())
		}
		noError(mpi.WaitAll(requests...))
		valueOf(mpi.Mrecv(message, probed))
		expectAll([]int{probed[0], posted[0], sum[7]}, 1, 2, 14)
	})
}

func TestFreeEndsWaitingProbesInSynctestBubbles(t *testing.T) {
	for _, eagerLimit := range []int{0, -1} {
		synctest.Test(t, func(t *testing.T) {
			err := mpi.Run(t.Context(), mpi.Config{NP: 1, EagerLimit: eagerLimit}, checked(func(world *mpi.Comm) {
				c, other, results := valueOf(world.Dup()), valueOf(world.Dup()), make(chan error, 4)
				go func() { results <- errorOf(c.Probe(0, 1)) }()
				go func() { _, _, err := c.Mprobe(mpi.AnySource, mpi.AnyTag); results <- err }()
				go func() { results <- errorOf(mpi.RecvBuffer(c, new(mpjbuf.Buffer), 0, 2)) }()
				go func() { results <- errorOf(other.Probe(0, 1)) }()
				synctest.Wait()
				noError(c.Free())
				for range 3 {
					expectError(<-results, mpi.ErrComm)
				}
				sent := mpi.Isend(other, []int{1}, 0, 1)
				noError(<-results)
				valueOf(mpi.Recv(other, blank(1), 0, 1))
				valueOf(sent.Wait())
			}))
			if err != nil {
				t.Error(err)
			}
		})
	}
}
