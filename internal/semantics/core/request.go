package core

import (
	"errors"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// A Request is an operation in progress. A nil one is done, and its methods are safe from
// several goroutines. mpi.Request has the same fields.
//
// A program may keep a Request for ever and ask for its result again, so only the collector
// can free one. To keep that garbage small, a Request is one word. While its operation runs,
// that points to a state which Wait then takes back for the next, leaving in its place a result
// that all requests which ended alike share.
type Request struct{ state atomic.Pointer[requestState] }

// load returns r's state. That of the zero Request is an empty result.
func (r *Request) load() *requestState {
	if s := r.state.Load(); s != nil {
		return s
	}
	return emptyResult
}

// pin returns a state that is r's alone, and stays so.
func (r *Request) pin() *requestState {
	for {
		switch s := r.load(); {
		case s.shared:
			own := &requestState{status: s.status, reported: s.reported}
			if r.state.CompareAndSwap(s, own) || r.state.CompareAndSwap(nil, own) {
				return own
			}
		case s.endpoint != nil:
			s.endpoint.Lock()
			if r.state.Load() == s { // the record is left to the collector, as a goroutine may be waiting on it
				r.state.Store(&requestState{comm: s.comm, name: s.name, active: s.active, status: s.status, users: 1, mode: s.mode})
			}
			s.endpoint.Unlock()
		default:
			return s
		}
	}
}

// WaitAll waits for every request, whichever fail, and joins their errors. It holds their
// rank's lock from one to the next, for as long as they are of the usual kind and succeed.
func (reqs Requests) WaitAll() error {
	var locked *xdev.Endpoint
	i := 0
	for ; i < len(reqs); i++ {
		r := reqs[i]
		if r == nil {
			continue
		}
		s := r.load()
		if s.shared {
			if s.asReported != nil {
				spin.Publish(&r.state, s.asReported)
			}
			continue
		}
		if s.endpoint == nil || locked != nil && locked != s.endpoint {
			break
		}
		if locked == nil {
			locked = s.endpoint
			locked.Lock()
		}
		if !r.finishLocked(s) {
			break
		}
	}
	if locked != nil {
		locked.Unlock()
	}
	if i < len(reqs) {
		return reqs[i:].waitEach()
	}
	return nil
}

func (reqs Requests) waitEach() error {
	var errs []error
	for _, r := range reqs {
		if _, err := r.Wait(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Wait returns once the operation is done, with its result. It may be called
// again, and gives the same. Only a receive has a meaningful Status.
func (r *Request) Wait() (Status, error) {
	if r == nil {
		return emptyStatus, nil
	}
	s := r.load()
	if e := s.endpoint; e != nil {
		e.Lock()
		r.finishLocked(s)
		e.Unlock()
		s = r.load()
	}
	if !s.shared {
		return r.pin().wait()
	}
	if s.asReported != nil {
		spin.Publish(&r.state, s.asReported)
	}
	return s.status, nil
}

// Test is Wait, but reports whether the operation is done instead of waiting.
func (r *Request) Test() (status Status, done bool, err error) {
	if !r.Poll() {
		return emptyStatus, false, nil
	}
	status, err = r.Wait()
	return status, true, err
}

// Poll makes some progress, and reports whether r is done.
func (r *Request) Poll() bool {
	// A message may lie behind others, and each poll delivers only some.
	const maxPolls = 256
	for polls, progress := 0, true; r != nil; polls++ {
		var done bool
		s := r.load()
		e := s.endpoint
		switch {
		case s.shared:
			return true
		case e != nil:
			done = s.active.Done() && r.state.Load() == s || r.load().shared
		default:
			if done = s.done(); !done {
				e = s.comm.endpoint
			}
		}
		if done || !progress || polls == maxPolls {
			return done
		}
		progress = e.Poll()
	}
	return true
}

// Cancel asks for a send or receive to end. A collective is ended only by its context.
func (r *Request) Cancel() {
	if r != nil {
		r.pin().cancel()
	}
}

// Done returns a channel that is closed once Wait would not block, for use in a
// select. A persistent request has a new one after each Start.
func (r *Request) Done() <-chan struct{} {
	if r == nil {
		return alreadyDone
	}
	return r.pin().doneChannel()
}

// Comm returns the communicator of a call whose receive grows its own buffer.
func (r *Request) Comm() *Comm { return r.pin().comm }
