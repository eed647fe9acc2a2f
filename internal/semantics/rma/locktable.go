package rma

import (
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A LockMode says whom a lock's holder keeps out.
type LockMode uint8

// A Shared holder keeps out Exclusive ones, and those everybody.
const (
	Exclusive LockMode = iota
	Shared
)

// WindowLock names the lock of MPI's epochs. Its word is in the region's control block,
// so whoever addresses that takes and releases it there, as long as nobody is queued.
const WindowLock = 0

// A lockWord is the state of a lock. Its low 32 bits are the number of Shared
// holders, or the rank of the Exclusive one. That of a free lock is 0.
type lockWord uint64

const (
	heldExclusively lockWord = 1 << (32 + iota)
	hasQueue
)

func (l lockWord) valid(ranks int) bool { return l&^(heldExclusively|hasQueue) <= lockWord(ranks) }

// with returns l with one more holder, if that is allowed.
func (l lockWord) with(c *claim) (lockWord, bool) {
	if LockMode(c.a) == Shared {
		return l + 1, l&heldExclusively == 0
	}
	return l | heldExclusively | lockWord(c.origin), l&^hasQueue == 0
}

// without returns l once a rank has released it, if that rank can be a holder.
func (l lockWord) without(origin int) (lockWord, bool) {
	if l&heldExclusively != 0 {
		return l & hasQueue, l&^hasQueue == heldExclusively|lockWord(origin)
	}
	return l - 1, l&^hasQueue != 0
}

// A lockTable holds the locks that live at one rank, in that rank's process. Each is granted
// in the order that its claims arrived, so a stream of Shared claims starves no Exclusive one.
// A lock that is free takes no memory.
type lockTable struct {
	mu     sync.Mutex       // guards the maps, and each word's hasQueue
	words  map[int]lockWord // by name, but for WindowLock
	queues map[int][]claim
}

// A claim is a request for a lock. One from another process is granted by its reply.
type claim struct {
	header
	local *grant
}

type grant struct {
	given  atomic.Bool
	signal wait.Signal
}

// loadLock needs the table's mutex, unless name is WindowLock. So does swapLock.
func (r *region) loadLock(name int) lockWord {
	if name == WindowLock {
		return lockWord(r.control.lock.Load())
	}
	return r.locks.words[name]
}

// swapLock is a compare-and-swap of a lock's word.
func (r *region) swapLock(name int, old, next lockWord) bool {
	switch t := &r.locks; {
	case name == WindowLock:
		if race.Enabled && r.shared { // the race detector does not see the word
			race.Order()
			defer race.Order()
		}
		return r.control.lock.CompareAndSwap(uint64(old), uint64(next))
	case next == 0:
		delete(t.words, name)
	case t.words == nil:
		t.words = map[int]lockWord{name: next}
	default:
		t.words[name] = next
	}
	return true
}

// tryDirectly takes a lock if nobody is queued for it, and it is not held against c.
func (r *region) tryDirectly(c *claim, ranks int) outcome {
	for {
		old := r.loadLock(c.offset)
		switch next, ok := old.with(c); {
		case !old.valid(ranks):
			return damaged
		case !ok || old&hasQueue != 0:
			return lockBusy
		case r.swapLock(c.offset, old, next):
			return served
		}
	}
}

// releaseDirectly releases WindowLock, unless that takes more than changing its word.
func (r *region) releaseDirectly(origin int) bool {
	for {
		old := r.loadLock(WindowLock)
		next, ok := old.without(origin)
		if !ok || old&hasQueue != 0 {
			return false
		}
		if r.swapLock(WindowLock, old, next) {
			return true
		}
	}
}

// acquire grants a claim, refuses one that only tries, or queues it.
func (r *region) acquire(c claim, ranks int) (_ outcome, queued bool) {
	t, name := &r.locks, c.offset
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		if result := r.tryDirectly(&c, ranks); result != lockBusy || c.b != 0 {
			return result, false
		}
		old := r.loadLock(name)
		if old&hasQueue != 0 && len(t.queues[name]) == 0 {
			return damaged, false
		}
		// Once hasQueue is set, the holders release the lock through this table.
		if _, free := old.with(&c); old&hasQueue != 0 || !free && r.swapLock(name, old, old|hasQueue) {
			if t.queues == nil {
				t.queues = make(map[int][]claim)
			}
			t.queues[name] = append(t.queues[name], c)
			return served, true
		}
	}
}

// release returns the claims that now hold the lock, and whether origin did.
func (r *region) release(name, origin int) (granted []claim, held bool) {
	t := &r.locks
	t.mu.Lock()
	defer t.mu.Unlock()
	for queue := t.queues[name]; ; {
		old := r.loadLock(name)
		word, ok := old.without(origin)
		if !ok {
			return nil, false
		}
		n := 0
		for ; n < len(queue); n++ {
			next, ok := word.with(&queue[n])
			if !ok {
				break
			}
			word = next
		}
		if n == len(queue) {
			word &^= hasQueue
		}
		if !r.swapLock(name, old, word) {
			continue
		}
		if n == len(queue) {
			delete(t.queues, name)
		} else {
			t.queues[name] = queue[n:]
		}
		return queue[:n], true
	}
}

func (r *region) unlock(h header) outcome {
	granted, held := r.release(h.offset, h.origin)
	if !held {
		return lockNotHeld
	}
	for _, c := range granted {
		if c.local == nil {
			r.server.conclude(c.header, served)
		} else {
			c.local.given.Store(true)
			c.local.signal.Notify()
		}
	}
	return served
}
