package rma

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

// A plain store notifies nobody. So a timer looks at the memory that goroutines wait
// on, less and less often. It wakes them only if that has changed, since a job whose
// waits kept waking would burn CPU, and would never be reported as deadlocked.
const (
	firstLook  = 4 * time.Millisecond
	rarestLook = 256 * time.Millisecond
)

// A lookout watches a region for the goroutines that wait on it.
type lookout struct {
	mu      sync.Mutex // guards the rest
	watches []watch
	tickets int
	timer   *time.Timer
	period  time.Duration // 0 while the timer is not set
}

type watch struct {
	ticket int
	memory []byte
	digest uint64
}

var digestSeed = maphash.MakeSeed()

// watch has any change of memory, which is part of r's, notified until unwatch.
func (r *region) watch(memory []byte) (ticket int) {
	l, digest := &r.lookout, maphash.Bytes(digestSeed, memory)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tickets++
	l.watches = append(l.watches, watch{l.tickets, memory, digest})
	if l.timer == nil {
		l.timer = time.AfterFunc(firstLook, r.look)
	} else if l.period != firstLook {
		l.timer.Reset(firstLook)
	}
	l.period = firstLook
	return l.tickets
}

func (r *region) unwatch(ticket int) {
	l := &r.lookout
	l.mu.Lock()
	last := len(l.watches) - 1
	l.watches[slices.IndexFunc(l.watches, func(w watch) bool { return w.ticket == ticket })] = l.watches[last]
	l.watches = l.watches[:last]
	l.mu.Unlock()
}

func (r *region) look() {
	l := &r.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.watches) == 0 {
		l.period = 0
		return
	}
	for i := range l.watches {
		w := &l.watches[i]
		if digest := maphash.Bytes(digestSeed, w.memory); digest != w.digest {
			w.digest = digest
			r.changed.Notify()
		}
	}
	l.period = min(max(2*l.period, firstLook), rarestLook)
	l.timer.Reset(l.period)
}
