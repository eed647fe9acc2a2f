package boot_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/runtime/boot"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

var placements = []settings.Job{
	{NP: 4}, {NP: 4, Choice: device.Choice{Device: "smpdev"}}, {NP: 4, Choice: device.Choice{Device: "niodev"}}, {NP: 4, Instances: 3},
	{NP: 4, Instances: 2, Choice: device.Choice{Net: "gmdev"}},
}

// block waits for a message from rank 0 that never comes.
func block(r *boot.Rank) error {
	q := r.Endpoint.NewRequest()
	r.Endpoint.Recv(q)
	return q.Wait(nil)
}

func TestRunReturnsTheFirstCause(t *testing.T) {
	boom := errors.New("boom")
	for _, o := range placements {
		for _, c := range []struct {
			text  string
			wraps bool
			fail  func(*boot.Rank, context.CancelCauseFunc) error
		}{
			{"failed: boom", true, func(*boot.Rank, context.CancelCauseFunc) error { return boom }},
			{"panicked: boom", true, func(*boot.Rank, context.CancelCauseFunc) error { panic(boom) }},
			{"Goexit", false, func(*boot.Rank, context.CancelCauseFunc) error { runtime.Goexit(); return nil }},
			{"Abort with code 0", false, func(r *boot.Rank, _ context.CancelCauseFunc) error { r.Abort(0); return boom }},
			{"boom", true, func(r *boot.Rank, cancel context.CancelCauseFunc) error { cancel(boom); return block(r) }},
		} {
			ctx, cancel := context.WithCancelCause(t.Context())
			var unblocked atomic.Int32
			err := boot.Run(ctx, o, func(r *boot.Rank) error {
				if r.Endpoint.Rank() == 3 {
					return c.fail(r, cancel)
				}
				if errors.Is(block(r), xdev.ErrProcFailed) {
					unblocked.Add(1)
				}
				panic("this is not the cause")
			})
			cancel(nil)
			if err == nil || !strings.Contains(err.Error(), c.text) || errors.Is(err, boom) != c.wraps || unblocked.Load() != 3 {
				t.Errorf("%+v: %v, with %d ranks unblocked; want %q", o, err, unblocked.Load(), c.text)
			}
		}
	}
}

func TestRunLeavesNothing(t *testing.T) {
	before := runtime.NumGoroutine()
	for _, o := range placements {
		var ran atomic.Int32
		err := boot.Run(t.Context(), o, func(r *boot.Rank) error {
			ran.Or(1 << r.Endpoint.Rank())
			return nil
		})
		if err != nil || ran.Load() != 0b1111 {
			t.Errorf("%+v: ranks %b ran, %v", o, ran.Load(), err)
		}
	}
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left of %d", runtime.NumGoroutine(), before)
		}
	}
}

func TestRunRefusesBadOptions(t *testing.T) {
	for _, o := range []settings.Job{
		{}, {NP: -1}, {NP: xdev.MaxRanks + 1}, {NP: 2, Choice: device.Choice{Device: "tcp"}},
		{NP: 2, Choice: device.Choice{Device: "niodev"}, Instances: 2}, {NP: 2, Budget: -1},
	} {
		if err := boot.Run(t.Context(), o, func(*boot.Rank) error { t.Error("a body ran"); return nil }); err == nil {
			t.Errorf("%+v is accepted", o)
		}
	}
}

func TestRankIsCheap(t *testing.T) {
	const ranks = 4000
	held := func() uint64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return m.HeapInuse + m.StackInuse
	}
	var started sync.WaitGroup
	started.Add(ranks)
	before := held()
	err := boot.Run(t.Context(), settings.Job{NP: ranks}, func(r *boot.Rank) error {
		if started.Done(); r.Endpoint.Rank() > 0 {
			return block(r)
		}
		started.Wait()
		if each := (held() - before) / ranks; each > 24<<10 {
			t.Errorf("a waiting rank takes %d bytes", each)
		} else {
			t.Logf("a waiting rank takes %d bytes", each)
		}
		return context.Canceled
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
