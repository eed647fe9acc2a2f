package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

var errDies = errors.New("dies on purpose")

// surviving runs body under Survive on every device. Any error but errDies fails the test.
func surviving(t *testing.T, np int, body func(world *mpi.Comm) error) {
	t.Helper()
	if devices[0].Device == "nativedev" {
		t.Skip("an MPI library ends the job when a process dies")
	}
	t.Parallel()
	withConfig(t, mpi.Config{NP: np, Survive: true}, func(world *mpi.Comm) error {
		err := body(world)
		if err != nil && !errors.Is(err, errDies) {
			t.Errorf("rank %d: %v", world.Rank(), err)
			world.Abort(1)
		}
		world.AckFailed() // a death that nobody recovers from would fail the job
		return err
	})
}

// worldRanks lists g's members as ranks of the world.
func worldRanks(world *mpi.Comm, g mpi.Group) []int {
	ranks, _ := g.TranslateRanks(series(0, g.Size()), world.Group())
	return ranks
}

func awaitDeaths(c *mpi.Comm, n int) {
	for c.Failed().Size() < n {
		time.Sleep(100 * time.Microsecond)
	}
}

func TestDeathFailsOnlyCallsThatNeedTheDead(t *testing.T) {
	surviving(t, 3, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return errDies
		}
		other, large := 3-world.Rank(), make([]byte, 1<<20)
		_, wildcard := mpi.Recv(world, large, mpi.AnySource, 0)
		_, named := mpi.Recv(world, large, 0, 0)
		_, probe := world.Probe(0, 0)
		for what, err := range inOrder(map[string]error{
			"Recv from AnySource": wildcard, "Recv": named, "Probe": probe, "Send": mpi.Send(world, large[:1], 0, 0),
			"Barrier": world.Barrier(), "Bcast": mpi.Bcast(world, large, 1),
		}) {
			if !errors.Is(err, mpi.ErrProcFailed) || !strings.Contains(err.Error(), "rank 0 is dead") {
				return fmt.Errorf("%s: got %q", what, fmt.Sprint(err))
			}
		}
		if err := wantSlice("AckFailed", nil, worldRanks(world, world.AckFailed()), []int{0}); err != nil {
			return err
		}
		got := []int{0}
		_, err := mpi.Sendrecv(world, []int{world.Rank()}, other, 1, got, mpi.AnySource, 1)
		return wantSlice("between survivors", err, got, []int{other})
	})
}

func TestDeathEndsWaitingSends(t *testing.T) {
	surviving(t, 3, func(world *mpi.Comm) error {
		large := make([]byte, 1<<20)
		switch world.Rank() {
		case 0:
			return wantError("Send", mpi.Send(world, large, 2, 0), mpi.ErrProcFailed)
		case 1: // rank 0 is alive, and never enters this collective
			_, err := mpi.Ibcast(world, large, 1).Wait()
			return wantError("Ibcast", err, mpi.ErrProcFailed)
		}
		_, _ = world.Probe(0, 0)
		return errDies
	})
}

func TestAgreeReportsADeathUntilAllAcknowledge(t *testing.T) {
	surviving(t, 4, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			panic(errDies)
		}
		for _, acks := range []bool{false, world.Rank() == 0} {
			if acks {
				world.AckFailed()
			}
			if ok, err := world.Agree(true); !ok || !errors.Is(err, mpi.ErrProcFailed) {
				return fmt.Errorf("before all acknowledge: got %v and %q", ok, fmt.Sprint(err))
			}
		}
		world.AckFailed()
		if ok, err := world.Agree(world.Rank() != 3); ok || err != nil {
			return fmt.Errorf("after: got %v and %q", ok, fmt.Sprint(err))
		}
		return nil
	})
}

func TestRevokeAndShrinkOutliveASecondDeath(t *testing.T) {
	surviving(t, 6, func(world *mpi.Comm) error {
		switch world.Rank() {
		case 0:
			return errDies
		case 3:
			awaitDeaths(world, 1)
			return errors.Join(world.Revoke(), errDies)
		case 5:
			return nil // nobody waits for a rank that has returned
		}
		_, err := mpi.Recv(world, []int{0}, 5, 0)
		if err := wantError("Recv", err, mpi.ErrRevoked); err != nil {
			return err
		}
		small, err := world.Shrink()
		if err != nil {
			return err
		}
		all := make([]int, small.Size())
		return errors.Join(
			wantSlice("Failed", nil, worldRanks(world, world.Failed()), []int{0, 3}),
			wantSlice("survivors", mpi.Allgather(small, []int{world.Rank()}, all), all, []int{1, 2, 4}))
	})
}

func TestRecoveryOnAnIntercommunicator(t *testing.T) {
	surviving(t, 5, func(world *mpi.Comm) error {
		side := world.Rank() % 2
		half, err := world.Split(side, 0)
		if err != nil {
			return err
		}
		inter, err := half.IntercommCreate(0, world, 1-side, 0)
		if err != nil {
			return err
		}
		if ok, err := inter.Agree(side == 0); err != nil || ok != (side == 1) {
			return fmt.Errorf("Agree: got %v and %q", ok, fmt.Sprint(err))
		}
		if world.Rank() == 2 {
			return errDies
		}
		small, err := inter.Shrink()
		if err != nil {
			return err
		}
		others := make([]int, 2)
		return wantSlice("the other group", mpi.Allgather(small, []int{world.Rank()}, others), others, [][]int{{1, 3}, {0, 4}}[side])
	})
}

func TestDeathOfALocksHolder(t *testing.T) {
	surviving(t, 3, func(world *mpi.Comm) error {
		win, err := mpi.WinCreate(world, make([]int, 1))
		if err == nil && world.Rank() == 2 {
			err = win.Lock(mpi.LockExclusive, 0)
		}
		if _, agreeErr := world.Agree(true); err != nil || agreeErr != nil {
			return errors.Join(err, agreeErr)
		}
		switch world.Rank() {
		case 0:
			return wantError("Lock", win.Lock(mpi.LockExclusive, 0), mpi.ErrProcFailed)
		case 1: // rank 0 is alive, and never posts
			first, _ := world.Group().Incl(0)
			return wantError("Start", win.Start(first), mpi.ErrProcFailed)
		}
		return errDies
	})
}

func TestRecoveryCallsWithoutSurvive(t *testing.T) {
	onEveryDevice(t, 3, func(world *mpi.Comm) error {
		if ok, err := world.Agree(world.Rank() > 0); ok || err != nil {
			return fmt.Errorf("Agree: got %v and %q", ok, fmt.Sprint(err))
		}
		var err error
		if world.Rank() == 0 {
			err = world.Revoke()
		}
		if err = errors.Join(err, wantError("Barrier", world.Barrier(), mpi.ErrRevoked)); err != nil {
			return err
		}
		fresh, err := world.Shrink()
		if err != nil {
			return err
		}
		if fresh.Rank() == 0 {
			_, err = world.Shrink()
		} else {
			_, err = world.Agree(true)
		}
		return errors.Join(wantError("Agree beside Shrink", err, mpi.ErrMismatch), fresh.Barrier())
	})
}

func TestWhatEndsASurvivingJob(t *testing.T) {
	cfg := mpi.Config{NP: 3, Instances: 2, Survive: true}
	err := mpi.Run(context.Background(), cfg, func(*mpi.Comm) error { return errDies })
	if !errors.Is(err, errDies) || !strings.Contains(err.Error(), "no rank has survived") {
		t.Errorf("when all die: got %v", err)
	}
	var woken atomic.Int32
	err = mpi.Run(context.Background(), cfg, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			world.Abort(3)
		}
		if _, err := world.Agree(true); errors.Is(err, mpi.ErrProcFailed) {
			woken.Add(1)
		}
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "Abort") || woken.Load() != 2 {
		t.Errorf("after Abort: got %v, and %d ranks failed in Agree", err, woken.Load())
	}
	cfg.Net = "nativedev"
	if err = mpi.Run(context.Background(), cfg, nil); err == nil || !strings.Contains(err.Error(), "nativedev cannot survive") {
		t.Errorf("on nativedev: got %v", err)
	}
}

func TestDeathWithoutRecoveryFailsTheJob(t *testing.T) {
	// Rank 0 dies first, and then the others do this.
	for name, c := range map[string]struct {
		then    func(world, others *mpi.Comm) error
		culprit int // or -1 if the job succeeds
	}{
		"nothing":            {func(_, _ *mpi.Comm) error { return nil }, 0},
		"Agree":              {func(world, _ *mpi.Comm) error { _, _ = world.Agree(true); return nil }, 0},
		"Shrink":             {func(world, _ *mpi.Comm) error { _, err := world.Shrink(); return err }, -1},
		"Shrink of the rest": {func(_, others *mpi.Comm) error { others.AckFailed(); _, err := others.Shrink(); return err }, 0},
		"one acknowledges": {func(world, _ *mpi.Comm) error {
			if world.Rank() == 2 {
				world.AckFailed()
			}
			return nil
		}, -1},
		"the one who acknowledged dies": {func(world, others *mpi.Comm) error {
			if world.Rank() == 2 {
				world.AckFailed()
				return errDies
			}
			_, err := others.Shrink()
			return err
		}, 0},
		"a death after Shrink": {func(world, _ *mpi.Comm) error {
			if _, err := world.Shrink(); err != nil || world.Rank() == 1 {
				return err
			}
			return errDies
		}, 2},
	} {
		for _, cfg := range []mpi.Config{{}, {Instances: 3}, {Device: "niodev"}, {Device: "gmdev"}} {
			cfg.NP, cfg.Survive, cfg.Logger = 3, true, slog.New(slog.DiscardHandler)
			err := mpi.Run(t.Context(), cfg, func(world *mpi.Comm) error {
				others, err := world.Split(min(world.Rank(), 1), 0)
				if _, agreeErr := world.Agree(true); err != nil || agreeErr != nil {
					world.Abort(9)
				}
				if world.Rank() == 0 {
					return errDies
				}
				awaitDeaths(world, 1)
				return c.then(world, others)
			})
			e, failed := errors.AsType[*mpi.RankError](err)
			if c.culprit < 0 && err != nil || c.culprit >= 0 && (!failed || e.Rank != c.culprit || e.Code != 1 || e.Err.Error() != errDies.Error()) {
				t.Errorf("%s, on %+v: got %v", name, cfg, err)
			}
		}
	}
}
