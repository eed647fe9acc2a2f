package rma

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A goroutine that waits for its region to change lists itself as a waiter, and sets the bits of
// its words in the control block. A writer fences and then reads those bits. The waiter
// sets them before its last look at the memory, so one of the two sees the other.
//
// A plain store notifies nobody. So a timer polls the memory that goroutines wait
// on, less and less often. It wakes them only if that has changed, since a job whose
// waits kept waking would burn CPU, and would never be reported as deadlocked.
const (
	firstPoll  = 4 * time.Millisecond
	rarestPoll = 256 * time.Millisecond
)

// A waiterList holds the waiters on one region. A lone waiter gets first, which
// a writer notifies without the lock.
type waiterList struct {
	first  waiter
	others atomic.Int32 // the number of waiters in byWord

	mu        sync.Mutex // guards the rest, each waiter but for its signal, and stores to control.awaited
	firstUsed bool
	byWord    map[int][]*waiter // by the word that holds all of a waiter's bytes, or else severalWords
	timer     *time.Timer
	period    time.Duration // 0 while the timer is not set
	closed    bool          // the control block may be a later window's
}

const severalWords = -1

// A waiter is a goroutine in Await.
type waiter struct {
	signal       wait.Signal
	offset, size int
	digest       uint64 // of its bytes, at the last poll
}

var digestSeed = maphash.MakeSeed()

// words returns the first and last 8-byte word of some bytes.
func words(offset, size int) (first, last int) { return offset >> 3, (offset + max(size, 1) - 1) >> 3 }

// wordBits has bit i%64 set for each word i of some bytes.
func wordBits(offset, size int) uint64 {
	first, last := words(offset, size)
	return bits.RotateLeft64(^uint64(0)>>(63-min(last-first, 63)), first)
}

func (x *waiter) key() int {
	if first, last := words(x.offset, x.size); first == last {
		return first
	}
	return severalWords
}

// Await returns once ready is true. It looks again when an operation writes any of size
// bytes from an offset of the caller's region, after Wake, and some time after a plain store to them.
func (w *Window) Await(offset, size int, ready func() bool) error {
	if ready() {
		return nil
	}
	x := w.own.addWaiter(offset, size)
	defer w.own.waiters.remove(x)
	return w.await(&x.signal, ready)
}

// Wake has the caller's goroutines in Await look again.
func (w *Window) Wake() { w.own.waiters.notify(0, MaxSize) }

func (r *region) addWaiter(offset, size int) *waiter {
	l, digest := &r.waiters, maphash.Bytes(digestSeed, r.memory[offset:offset+size])
	l.mu.Lock()
	defer l.mu.Unlock()
	x := &l.first
	if l.firstUsed {
		x = new(waiter)
	}
	x.offset, x.size, x.digest, l.firstUsed = offset, size, digest, true
	if x != &l.first {
		if l.byWord == nil {
			l.byWord = make(map[int][]*waiter)
		}
		l.byWord[x.key()] = append(l.byWord[x.key()], x)
		l.others.Add(1)
	}
	if l.closed {
		return x
	}
	// Only the timer clears bits, so a series of waits leaves the word in the writers' caches.
	if set, want := r.control.awaited.Load(), wordBits(offset, size); set&want != want {
		r.control.awaited.Store(set | want)
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(firstPoll, r.pollAwaited)
	} else if l.period != firstPoll {
		l.timer.Reset(firstPoll)
	}
	l.period = firstPoll
	return x
}

func (l *waiterList) remove(x *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if x == &l.first {
		l.firstUsed = false
		return
	}
	l.others.Add(-1)
	if list := l.byWord[x.key()]; len(list) > 1 {
		i := slices.Index(list, x)
		l.byWord[x.key()] = slices.Delete(list, i, i+1)
	} else {
		delete(l.byWord, x.key())
	}
}

func (l *waiterList) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

func (l *waiterList) allLocked() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		going := !l.firstUsed || yield(&l.first)
		for _, list := range l.byWord {
			for _, x := range list {
				going = going && yield(x)
			}
		}
	}
}

// notify wakes the first waiter, and those others that wait on any of size bytes from an offset.
func (l *waiterList) notify(offset, size int) {
	if l.first.signal.Notify(); l.others.Load() == 0 {
		return
	}
	wake := func(list []*waiter) {
		for _, x := range list {
			if x.offset-offset < size && offset < x.offset+x.size {
				x.signal.Notify()
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	first, last := words(offset, size)
	if last-first >= len(l.byWord) {
		for _, list := range l.byWord {
			wake(list)
		}
		return
	}
	for word := first; word <= last; word++ {
		wake(l.byWord[word])
	}
	wake(l.byWord[severalWords])
}

func (r *region) pollAwaited() {
	l := &r.waiters
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	var awaited uint64
	for x := range l.allLocked() {
		awaited |= wordBits(x.offset, x.size)
		if digest := maphash.Bytes(digestSeed, r.memory[x.offset:x.offset+x.size]); digest != x.digest {
			x.digest = digest
			x.signal.Notify()
		}
	}
	if r.control.awaited.Store(awaited); awaited == 0 {
		l.period = 0
		return
	}
	l.period = min(max(2*l.period, firstPoll), rarestPoll)
	l.timer.Reset(l.period)
}

// notify wakes the waiters after a fenced write to a region of this process.
func (r *region) notify(offset, size int) {
	if awaited := r.control.awaited.Load(); awaited != 0 && awaited&wordBits(offset, size) != 0 {
		r.waiters.notify(offset, size)
	}
}

// afterWrite wakes the waiters after a fenced write to any region, and returns the operation's result.
func (w *Window) afterWrite(r *region, offset, size int) error {
	if awaited := r.control.awaited.Load(); awaited != 0 && awaited&wordBits(offset, size) != 0 {
		return w.wakeWaiters(r, offset, size)
	}
	return w.endpoint.Check(w.context)
}

// wakeWaiters sends a message if they are in another process, and have stopped polling.
func (w *Window) wakeWaiters(r *region, offset, size int) error {
	if r.server != nil {
		r.waiters.notify(offset, size)
	} else if w.host.Parked(w.endpoint.Process().Job().ProcessOf(w.group.Rank(r.rank))) {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		defer w.wakeUps.markUnconfirmed(r.rank)
		le.PutUint64(s[:], uint64(size))
		return w.send(r.rank, header{verb: verbWake, offset: offset}, xdev.Contiguous(s[:8]), false)
	}
	return w.Err()
}

// FlushWakeUps returns once no message that wakes a waiter is on its way. Call it before Close's synchronization.
func (w *Window) FlushWakeUps() error { return w.wakeUps.Flush(Everyone) }
