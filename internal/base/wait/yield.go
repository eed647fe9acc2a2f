package wait

import (
	"runtime"
	"sync"

	"github.com/mpjgo/mpj/internal/base/race"
)

// Go's scheduler leaves a goroutine queued for 10 ms behind one that polls. These
// counts, which are for the whole OS process, tell the poller when to step aside.
var (
	awake race.Counter // ranks and the goroutines of Go, less all that are parked here
	woken race.Counter // goroutines that were notified or started here, and have not run since
	ranks race.Counter // enrolled
	procs race.Counter // GOMAXPROCS

	serving race.Counter // calls of Serving
)

// Enroll counts ranks in or, with a negative number, out of this OS process.
func Enroll(n int) {
	ranks.Add(int64(n))
	awake.Add(int64(n))
	procs.Store(int64(runtime.GOMAXPROCS(0)))
}

// Go runs f on a goroutine that works beside a rank, and that ranks make way for.
func Go(f func()) {
	woken.Add(1)
	go func() {
		awake.Add(1)
		woken.Add(-1)
		defer awake.Add(-1)
		f()
	}()
}

// markAsleep, notify and markAwake keep the counts as a goroutine parks, is notified, and runs again.
func (z *sleeper) markAsleep() {
	awake.Add(-1)
	z.asleep.Store(true)
}

func (z *sleeper) notify() {
	if z.asleep.Swap(false) {
		woken.Add(1)
	}
	select {
	case z.wake <- struct{}{}:
	default:
	}
}

func (z *sleeper) markAwake() {
	awake.Add(1)
	if !z.asleep.Swap(false) {
		woken.Add(-1)
	}
}

// Yield lets whatever is runnable on the caller's CPU go first. It calls Go's
// scheduler only if that may be full, because the call wakes idle threads.
func Yield() {
	if Oversubscribed() {
		start := Now()
		if runtime.Gosched(); Now()-start > preemption {
			lendThreads()
		}
	}
	yieldThread()
}

// makeWayForNewcomers lets goroutines run that the program has just started, and reports whether there
// were any. They are queued behind the one that started them, which may be waiting for what they do.
func (w *Waiter) makeWayForNewcomers() bool {
	before := w.countGoroutines()
	if before == w.goroutines.Load() {
		return false
	}
	if runtime.Gosched(); w.countGoroutines() >= before { // they seem to have come to stay
		w.goroutines.Store(before)
	}
	return true
}

// countGoroutines returns how many the process has, and notes if some have ended.
func (w *Waiter) countGoroutines() int64 {
	n := int64(runtime.NumGoroutine())
	if n < w.goroutines.Load() {
		w.goroutines.Store(n)
	}
	return n
}

// Serving says that, until done is called, a goroutine has to answer a socket on which some rank may depend.
// Go looks at sockets promptly only if a thread is idle, so meanwhile a wait parks almost at once if none is.
func Serving() (done func()) {
	serving.Add(1)
	return sync.OnceFunc(func() { serving.Add(-1) })
}

// Oversubscribed reports whether a goroutine may be queued behind the caller.
func Oversubscribed() bool { return awake.Load() >= procs.Load() || woken.Load() > 0 }

// MakeWay is Yield for a rank that has a CPU to itself: it yields only if some
// other goroutine is known to want one.
func MakeWay() {
	if awake.Load() > ranks.Load() || woken.Load() > 0 {
		Yield()
	}
}
