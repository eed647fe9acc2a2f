// Package wait is the one way a rank waits: it makes progress itself for a
// bounded time, and then parks until it is signalled.
package wait

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
)

const (
	// Patience is how long a waiter polls without progress before it parks.
	// A park and its wake-up can cost a tenth of this, and make the peer park in turn.
	Patience = 2 * time.Millisecond
	// yieldEvery is how often a spinning waiter yields its CPU to others, in case
	// the one it waits for was scheduled behind it.
	yieldEvery = 20 * time.Microsecond
	// MemoryStride and networkStride are the polls between looks at the clock. Polling the heap or shared memory is a few
	// loads; polling the network is a system call.
	MemoryStride, networkStride = 128, 8
	// stillBursts is how many bursts of polls stand in for Patience while the clock does not
	// move. In a testing/synctest bubble, it moves only once every goroutine has parked.
	stillBursts = 4096
	// heapYields is how often an oversubscribed waiter lets other goroutines run before it parks.
	heapYields = 2
	// schedulerTurn is how many yields to other processes go to one that includes goroutines.
	schedulerTurn = 16
)

// A Driver makes progress for one rank.
type Driver interface {
	// Poll does what it can without blocking, and reports whether it did anything.
	// It always looks at the heap and at shared memory, and at the network if asked to.
	Poll(network bool) bool
	// Park says that a waiter stops polling, and Unpark that it is back. With
	// remote set, it waits for another process, on this host or another.
	Park(remote bool)
	Unpark(remote bool)
}

// A Waiter is shared by the goroutines of one rank.
type Waiter struct {
	driver     Driver
	spin       bool        // there is a CPU for each rank
	background bool        // other goroutines bring what comes from the network
	spinning   atomic.Bool // one goroutine polls for long; the rank's others park
	parked     parked
	waited     stopwatch
	goroutines atomic.Int64 // of the process, not counting newcomers

	// These belong to the goroutine that set spinning.
	yields    uint          // by yieldToHost
	displaced int           // yields in a row during which another thread ran
	moved     time.Duration // when it last changed CPU
}

// Init sets w up. Without spin, it yields its CPU between polls.
func (w *Waiter) Init(driver Driver, spin bool) { w.driver, w.spin = driver, spin }

// NetworkInBackground says that polling cannot find what the network brings: goroutines
// read it, which Go's scheduler wakes promptly only if a thread is idle. A wait
// for it then parks almost at once. Call it before the first wait.
func (w *Waiter) NetworkInBackground() { w.background = true }

// Until returns true once ready does, or false once cancel is closed. One of
// signals must be notified whenever ready may have become true. After ready
// has returned true it is not called again. from is the distance of the farthest
// rank that ready depends on.
func (w *Waiter) Until(from topo.Distance, cancel <-chan struct{}, ready func() bool, signals ...*Signal) bool {
	network := from == topo.Network
	if ok, _ := w.burst(w.stride(network), network, ready); ok { // without reading the clock
		return true
	}
	w.waited.start()
	defer w.waited.stop()
	for !w.pollPatiently(from, cancel, ready) && !w.Sleep(from, cancel, ready, signals...) {
		if closed(cancel) {
			return false
		}
	}
	return true
}

// Waited returns for how long any goroutine has been in Until, up to now. The first
// polls of each call are left out, since reading the clock would slow the shortest waits.
func (w *Waiter) Waited() time.Duration { return w.waited.read() }

// Sleep parks once, without polling first, and returns what ready says after it.
func (w *Waiter) Sleep(from topo.Distance, cancel <-chan struct{}, ready func() bool, signals ...*Signal) bool {
	z, remote := w.parked.newSleeper(), from != topo.Heap
	z.listen(signals)
	w.driver.Park(remote)
	ok := ready()
	if !ok {
		w.parked.add(z)
		z.markAsleep()
		block(z, cancel)
		z.markAwake()
		w.parked.remove(z)
	}
	w.driver.Unpark(remote)
	z.leave(signals)
	w.parked.recycle(z)
	return ok || ready()
}

// pollPatiently reports whether ready became true before patience ran out.
func (w *Waiter) pollPatiently(from topo.Distance, cancel <-chan struct{}, ready func() bool) bool {
	if !w.spin && from == topo.Heap {
		return w.yield(ready)
	}
	network := from == topo.Network
	stride := w.stride(network)
	crowded := w.spin && w.makeWayForNewcomers() // their threads may share a CPU with this rank or its peer
	if network && w.background || serving.Load() > 0 && Oversubscribed() || w.spinning.Swap(true) {
		return w.yield(ready)
	}
	defer w.spinning.Store(false)
	active := Now()
	yielded, last, still := active, active, 0
	for !closed(cancel) {
		ok, progress := w.burst(stride, network, ready)
		if ok {
			return true
		}
		now := Now()
		if still++; progress || now != last {
			last, still = now, 0
		}
		if progress {
			active = now
		} else if now-active > Patience || still > stillBursts {
			break
		}
		due := now-yielded > yieldEvery
		if due {
			yielded = now
			if !network && w.driver.Poll(true) {
				active = now
			}
		}
		switch {
		case w.spin && due:
			w.yieldOrMove()
			w.countGoroutines()
		case crowded:
			yieldThread()
		case w.spin || progress:
		case network:
			Yield()
		default:
			w.yieldToHost()
		}
	}
	return false
}

func (w *Waiter) stride(network bool) int {
	switch {
	case !w.spin:
		return 1
	case network:
		return networkStride
	}
	return MemoryStride
}

func (w *Waiter) burst(polls int, network bool, ready func() bool) (ok, progress bool) {
	for range polls {
		if ready() {
			return true, progress
		}
		if w.driver.Poll(network) {
			progress = true
		}
	}
	return ready(), progress
}

func (w *Waiter) yield(ready func() bool) bool {
	for range heapYields {
		if ok, _ := w.burst(1, false, ready); ok {
			return true
		}
		runtime.Gosched()
	}
	return ready()
}

// yieldToHost is Yield for an oversubscribed rank that waits for another process
// of its host. Go's scheduler costs as much as the rest of a turn, so it is called
// only now and then, unless another goroutine is known to want the thread.
func (w *Waiter) yieldToHost() {
	if w.yields++; w.yields%schedulerTurn == 0 || awake.Load() > procs.Load() || woken.Load() > 0 {
		Yield()
	} else {
		yieldThread()
	}
}

// yieldOrMove is Yield for a rank that spins. If another thread keeps taking the CPU
// although each rank should have its own, the kernel has put two on one, and
// would take tens of milliseconds to part them. So this one moves, at a random
// turn: the other notices just as soon, and in step would follow it every time.
func (w *Waiter) yieldOrMove() {
	before := Now()
	Yield()
	now := Now()
	if now-before < yieldEvery/2 {
		w.displaced = 0
	} else if w.displaced++; w.displaced >= 3 && now-w.moved > 2*time.Millisecond && rand.N(4) == 0 {
		w.displaced, w.moved = 0, now
		changeCPU()
	}
}

var epoch = time.Now()

// Now reads the monotonic clock, at half the cost of time.Now.
func Now() time.Duration { return time.Since(epoch) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
