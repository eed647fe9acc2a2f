package rma

import (
	"cmp"
	"errors"

	"github.com/mpjgo/mpj/xdev"
)

// A lockCall is a request to take or release a lock, which may need a reply.
type lockCall struct {
	reply *xdev.Request
	err   error // the result, if there is no reply
}

func (w *Window) result(call lockCall) error {
	if call.reply != nil {
		return w.finish(call.reply)
	}
	return call.err
}

// startTry asks for a lock without joining its queue. The result is errBusy if it is held.
func (w *Window) startTry(target, name int, mode LockMode) lockCall {
	c := claim{header: header{verb: verbLock, a: uint8(mode), b: 1, offset: name, origin: w.rank}}
	switch r := w.regions[target]; {
	case r != nil && name == WindowLock:
		return lockCall{err: r.tryDirectly(&c, w.Size()).err(target)}
	case r != nil && r.server != nil:
		result, _ := r.acquire(c, w.Size())
		return lockCall{err: result.err(target)}
	}
	return lockCall{reply: w.ask(target, c.header, nil, xdev.Buffer{})}
}

func (w *Window) startUnlock(target, name int) lockCall {
	h := header{verb: verbUnlock, offset: name, origin: w.rank}
	switch r := w.regions[target]; {
	case r != nil && name == WindowLock && r.releaseDirectly(w.rank):
		return lockCall{}
	case r != nil && r.server != nil:
		return lockCall{err: r.unlock(h).err(target)}
	}
	return lockCall{reply: w.ask(target, h, nil, xdev.Buffer{})}
}

// Lock waits for the lock that has the given name, which is not negative, at a target.
func (w *Window) Lock(target, name int, mode LockMode) error {
	r := w.regions[target]
	local := r != nil && r.server != nil
	if local || r != nil && name == WindowLock { // a try needs no message, and allocates nothing
		if err := w.startTry(target, name, mode).err; err == nil {
			return w.Err()
		} else if !errors.Is(err, errBusy) {
			return err
		}
	}
	h := header{verb: verbLock, a: uint8(mode), offset: name, origin: w.rank}
	if !local {
		return w.finish(w.ask(target, h, nil, xdev.Buffer{}))
	}
	g := new(grant)
	result, queued := r.acquire(claim{h, g}, w.Size())
	if queued {
		return w.await(&g.signal, g.given.Load)
	}
	return cmp.Or(result.err(target), w.Err())
}

// TryLock is Lock of an Exclusive lock, but reports false instead of joining the queue.
func (w *Window) TryLock(target, name int) (bool, error) {
	call := w.startTry(target, name, Exclusive)
	switch err := w.result(call); {
	case !errors.Is(err, errBusy):
		err = cmp.Or(err, w.Err())
		return err == nil, err
	case call.reply == nil:
		return false, w.Poll()
	}
	return false, nil
}

// Unlock releases a lock. The target has by then served all that the caller sent
// it, other than Deferred operations.
func (w *Window) Unlock(target, name int) error {
	if err := w.result(w.startUnlock(target, name)); err != nil {
		return err
	}
	return w.Err()
}

// lockAll takes the Shared WindowLock of every target. It tries many at once, but never
// waits for one while it holds a later one: that could deadlock with Exclusive claims.
func (w *Window) lockAll() error {
	var room [8]lockCall
	for next := 0; next < w.Size(); {
		first, calls := next, room[:0]
		for ; next < w.Size() && len(calls) < w.overlap; next++ {
			calls = append(calls, w.startTry(next, WindowLock, Shared))
		}
		busy, failure := -1, error(nil)
		for i, call := range calls {
			calls[i] = lockCall{}
			switch err := w.result(call); {
			case err == nil && busy >= 0:
				calls[i] = w.startUnlock(first+i, WindowLock)
			case !errors.Is(err, errBusy):
				failure = cmp.Or(failure, err)
			case busy < 0:
				busy = first + i
			}
		}
		if failure = cmp.Or(failure, w.results(calls)); failure == nil && busy >= 0 {
			failure, next = w.Lock(busy, WindowLock, Shared), busy+1
		}
		if failure != nil {
			return failure
		}
	}
	return w.Err()
}

func (w *Window) unlockAll() (err error) {
	var room [8]lockCall
	calls := room[:0]
	for target := range w.Size() {
		if call := w.startUnlock(target, WindowLock); call.reply == nil {
			err = cmp.Or(err, call.err)
		} else if calls = append(calls, call); len(calls) == w.overlap {
			err, calls = cmp.Or(err, w.results(calls)), calls[:0]
		}
	}
	return cmp.Or(err, w.results(calls), w.Err())
}

// results waits for all the calls, and returns the first error.
func (w *Window) results(calls []lockCall) (err error) {
	for _, call := range calls {
		err = cmp.Or(err, w.result(call))
	}
	return err
}
