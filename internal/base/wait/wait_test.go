package wait

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/mpjgo/mpj/internal/base/topo"
)

type counter struct{ polls, parked atomic.Int64 }

func (c *counter) Poll(bool) bool { c.polls.Add(1); return false }
func (c *counter) Park(bool)      { c.parked.Add(1) }
func (c *counter) Unpark(bool)    { c.parked.Add(-1) }

func TestALongWaitStopsPolling(t *testing.T) {
	for _, spin := range []bool{true, false} {
		var driver counter
		var w Waiter
		w.Init(&driver, spin)
		cancel, result := make(chan struct{}), make(chan bool)
		go func() { result <- w.Until(topo.Network, cancel, func() bool { return false }, new(Signal)) }()
		for driver.parked.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		polls := driver.polls.Load()
		time.Sleep(10 * Patience)
		if more := driver.polls.Load() - polls; more != 0 {
			t.Errorf("a parked waiter polled %d times", more)
		}
		close(cancel)
		if <-result || driver.parked.Load() != 0 {
			t.Error("a cancelled wait succeeded, or stayed parked")
		}
	}
}

func TestAnEndedWaitKeepsNothing(t *testing.T) {
	var w Waiter
	w.Init(new(counter), false)
	cancel, signal := make(chan struct{}), new(Signal)
	close(cancel)
	w.Sleep(topo.Heap, cancel, func() bool { return false }, signal)
	spare := w.parked.newSleeper()
	held, z := weak.Make(signal), weak.Make(spare)
	if runtime.GC(); held.Value() != nil {
		t.Error("the sleeper keeps its signal")
	}
	runtime.KeepAlive(spare)
	if runtime.GC(); z.Value() != nil {
		t.Error("the waiter keeps a sleeper that has left")
	}
	runtime.KeepAlive(&w)
}

// Goroutines pass a turn round. One lost wake-up would stop them all.
func TestNoWakeUpIsLost(t *testing.T) {
	const goroutines, rounds = 8, 2000
	var w Waiter
	var turn atomic.Int64
	var signals [2]Signal
	var group sync.WaitGroup
	w.Init(new(counter), false)
	for g := range int64(goroutines) {
		group.Go(func() {
			for mine := g; mine < goroutines*rounds; mine += goroutines {
				w.Until(topo.Heap, nil, func() bool { return turn.Load() == mine }, &signals[0], &signals[1])
				signals[turn.Add(1)/3%2].Notify()
			}
		})
	}
	group.Wait()
	if turn.Load() != goroutines*rounds || signals[0].first != nil || signals[1].first != nil {
		t.Errorf("the turn ended at %d, or a sleeper is still listed", turn.Load())
	}
}
