package rma

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/xdev"
)

// A LockMode says whom a lock's holder keeps out.
type LockMode uint8

// A Shared holder keeps out Exclusive ones, and those everybody.
const (
	Exclusive LockMode = iota
	Shared
)

// A lockTable holds the locks that live at one rank. Each is granted in the order
// that its claims arrived, so a stream of Shared claims starves no Exclusive one.
// A lock that is free takes no memory.
type lockTable struct {
	mu    sync.Mutex // guards locks
	locks map[int]lockState
}

type lockState struct {
	holders int
	mode    LockMode
	owner   int // the holder, if Exclusive
	queue   []claim
}

// A claim is a request for a lock. One from another process is granted by its reply.
type claim struct {
	header
	local *grant
}

type grant struct {
	given  atomic.Bool
	signal xdev.Signal
}

func (l *lockState) admit(c claim) bool {
	mode := LockMode(c.a)
	if l.holders > 0 && (mode != Shared || l.mode != Shared) {
		return false
	}
	l.holders, l.mode, l.owner = l.holders+1, mode, c.origin
	return true
}

// acquire grants a claim, refuses one that only tries, or queues it.
func (t *lockTable) acquire(name int, c claim) (_ outcome, queued bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.locks[name]
	if queued = len(l.queue) > 0 || !l.admit(c); queued {
		if c.b != 0 {
			return lockBusy, false
		}
		l.queue = append(l.queue, c)
	}
	if t.locks == nil {
		t.locks = make(map[int]lockState)
	}
	t.locks[name] = l
	return served, queued
}

// release returns the claims that now hold the lock, and whether origin did.
func (t *lockTable) release(name, origin int) (next []claim, held bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.locks[name]
	if l.holders == 0 || l.mode != Shared && l.owner != origin {
		return nil, false
	}
	l.holders--
	n := 0
	for n < len(l.queue) && l.admit(l.queue[n]) {
		n++
	}
	if next, l.queue = l.queue[:n], l.queue[n:]; l.holders == 0 {
		delete(t.locks, name)
	} else {
		t.locks[name] = l
	}
	return next, true
}

func (r *region) unlock(h header) outcome {
	next, held := r.locks.release(h.offset, h.origin)
	if !held {
		return lockNotHeld
	}
	for _, c := range next {
		if c.local == nil {
			r.server.conclude(c.header, served)
		} else {
			c.local.given.Store(true)
			c.local.signal.Notify()
		}
	}
	return served
}

// Lock waits for the lock that has the given name, which is not negative, at a target.
func (w *Window) Lock(target, name int, mode LockMode) error {
	if got, err := w.tryLocal(target, name, mode); got {
		return err
	}
	h := header{verb: verbLock, a: uint8(mode), offset: name, origin: w.rank}
	r := w.regions[target]
	if r == nil {
		return w.finish(w.ask(target, h, nil, xdev.Buffer{}))
	}
	g := new(grant)
	if _, queued := r.locks.acquire(name, claim{h, g}); queued {
		return w.await(&g.signal, g.given.Load)
	}
	return w.Err()
}

// tryLocal takes a free lock in this process without allocating.
func (w *Window) tryLocal(target, name int, mode LockMode) (bool, error) {
	r := w.regions[target]
	if r == nil {
		return false, nil
	}
	result, _ := r.locks.acquire(name, claim{header: header{a: uint8(mode), b: 1, origin: w.rank}})
	return result == served, w.Err()
}

// TryLock is Lock of an Exclusive lock, but reports false instead of joining the queue.
func (w *Window) TryLock(target, name int) (bool, error) {
	if w.regions[target] != nil {
		if got, err := w.tryLocal(target, name, Exclusive); got {
			return err == nil, err
		}
		return false, w.Poll()
	}
	err := w.finish(w.ask(target, header{verb: verbLock, b: 1, offset: name}, nil, xdev.Buffer{}))
	if errors.Is(err, errBusy) {
		return false, nil
	}
	return err == nil, err
}

// Unlock releases a lock. The target has by then served all that the caller sent
// it, other than Deferred operations.
func (w *Window) Unlock(target, name int) error {
	h := header{verb: verbUnlock, offset: name, origin: w.rank}
	r := w.regions[target]
	if r == nil {
		return w.finish(w.ask(target, h, nil, xdev.Buffer{}))
	}
	if err := r.unlock(h).err(target); err != nil {
		return err
	}
	return w.Err()
}
