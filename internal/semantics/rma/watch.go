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

// A goroutine that waits for its region to change lists a watch, and sets the bits of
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

// A watchList holds the watches on one region. A lone waiter gets first, which
// a writer notifies without the lock.
type watchList struct {
	first  watch
	others atomic.Int32 // the number of watches in byWord

	mu        sync.Mutex // guards the rest, each watch but for its signal, and stores to control.watched
	firstUsed bool
	byWord    map[int][]*watch // by the word that holds all of a watch, or else severalWords
	timer     *time.Timer
	period    time.Duration // 0 while the timer is not set
	closed    bool          // the control block may be a later window's
}

const severalWords = -1

type watch struct {
	signal       wait.Signal
	offset, size int
	digest       uint64
}

var digestSeed = maphash.MakeSeed()

// words returns the first and last 8-byte word of some bytes.
func words(offset, size int) (first, last int) { return offset >> 3, (offset + max(size, 1) - 1) >> 3 }

// wordBits has bit i%64 set for each word i of some bytes.
func wordBits(offset, size int) uint64 {
	first, last := words(offset, size)
	return bits.RotateLeft64(^uint64(0)>>(63-min(last-first, 63)), first)
}

func (x *watch) key() int {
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
	x := w.own.watch(offset, size)
	defer w.own.watches.remove(x)
	return w.await(&x.signal, ready)
}

// Wake has the caller's goroutines in Await look again.
func (w *Window) Wake() { w.own.watches.notify(0, MaxSize) }

func (r *region) watch(offset, size int) *watch {
	l, digest := &r.watches, maphash.Bytes(digestSeed, r.memory[offset:offset+size])
	l.mu.Lock()
	defer l.mu.Unlock()
	x := &l.first
	if l.firstUsed {
		x = new(watch)
	}
	x.offset, x.size, x.digest, l.firstUsed = offset, size, digest, true
	if x != &l.first {
		if l.byWord == nil {
			l.byWord = make(map[int][]*watch)
		}
		l.byWord[x.key()] = append(l.byWord[x.key()], x)
		l.others.Add(1)
	}
	if l.closed {
		return x
	}
	// Only the timer clears bits, so a series of waits leaves the word in the writers' caches.
	if set, want := r.control.watched.Load(), wordBits(offset, size); set&want != want {
		r.control.watched.Store(set | want)
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(firstPoll, r.pollWatches)
	} else if l.period != firstPoll {
		l.timer.Reset(firstPoll)
	}
	l.period = firstPoll
	return x
}

func (l *watchList) remove(x *watch) {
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

func (l *watchList) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

func (l *watchList) allLocked() iter.Seq[*watch] {
	return func(yield func(*watch) bool) {
		going := !l.firstUsed || yield(&l.first)
		for _, list := range l.byWord {
			for _, x := range list {
				going = going && yield(x)
			}
		}
	}
}

// notify wakes the first waiter, and those others that watch any of size bytes from an offset.
func (l *watchList) notify(offset, size int) {
	if l.first.signal.Notify(); l.others.Load() == 0 {
		return
	}
	wake := func(list []*watch) {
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

func (r *region) pollWatches() {
	l := &r.watches
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	var watched uint64
	for x := range l.allLocked() {
		watched |= wordBits(x.offset, x.size)
		if digest := maphash.Bytes(digestSeed, r.memory[x.offset:x.offset+x.size]); digest != x.digest {
			x.digest = digest
			x.signal.Notify()
		}
	}
	if r.control.watched.Store(watched); watched == 0 {
		l.period = 0
		return
	}
	l.period = min(max(2*l.period, firstPoll), rarestPoll)
	l.timer.Reset(l.period)
}

// notify follows a fenced write to a region of this process.
func (r *region) notify(offset, size int) {
	if watched := r.control.watched.Load(); watched != 0 && watched&wordBits(offset, size) != 0 {
		r.watches.notify(offset, size)
	}
}

// wrote follows a fenced write to any region, and returns the operation's result.
func (w *Window) wrote(r *region, offset, size int) error {
	if watched := r.control.watched.Load(); watched != 0 && watched&wordBits(offset, size) != 0 {
		return w.wakeWaiters(r, offset, size)
	}
	return w.endpoint.Check(w.context)
}

// wakeWaiters needs a message if they are in another process, and have stopped polling.
func (w *Window) wakeWaiters(r *region, offset, size int) error {
	if r.server != nil {
		r.watches.notify(offset, size)
	} else if w.host.Parked(w.endpoint.Process().Job().ProcessOf(w.group.Rank(r.rank))) {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		defer w.wakeUps.mark(r.rank)
		le.PutUint64(s[:], uint64(size))
		return w.send(r.rank, header{verb: verbWake, offset: offset}, xdev.Contiguous(s[:8]), false)
	}
	return w.Err()
}

// FlushWakeUps returns once no message that wakes a waiter is on its way. Call it before Close's synchronization.
func (w *Window) FlushWakeUps() error { return w.wakeUps.Flush(Everyone) }
