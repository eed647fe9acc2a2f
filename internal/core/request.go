package core

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// A Request is an operation in progress. A nil one is done, and its methods are safe from
// several goroutines. mpi.Request has the same fields.
//
// A program may keep a Request for ever and ask for its result again, so only the collector
// can free one. To keep that garbage small, a Request is one word. While its operation runs,
// that points to a state which Wait then takes back for the next, leaving in its place a result
// that all requests which ended alike share.
type Request struct{ state atomic.Pointer[requestState] }

// The shared results of sends and collectives, before and after a Wait or Test has returned them.
var (
	unreportedResult = &requestState{shared: true, status: emptyStatus}
	emptyResult      = &requestState{shared: true, status: emptyStatus, reported: true}
)

// requests is where a rank's Requests and their states come from.
type requests struct {
	slab    atomic.Pointer[slab]
	results [16]atomic.Pointer[requestState] // shared ones, by a hash of their status

	mu    spin.Mutex // guards spare
	spare []*requestState
}

// A slab is Requests allocated together, which is several times cheaper than one
// by one. They are also collected together, with the buffers of any never waited for.
type slab struct {
	used     atomic.Int64
	requests [63]Request
}

const (
	// slabUpTo is the largest buffer that a slab may keep from the collector.
	slabUpTo       = 4 << 10
	maxSpareStates = 256
)

// request returns a Request that has state s. size is the bytes that s refers to.
func (p *requests) request(s *requestState, size int) *Request {
	var r *Request
	if size > slabUpTo {
		r = new(Request)
	} else if current := p.slab.Load(); current != nil {
		if i := current.used.Add(1); i < int64(len(current.requests)) {
			r = &current.requests[i]
		}
	}
	if r == nil {
		next := new(slab)
		p.slab.Store(next)
		r = &next.requests[0]
	}
	spin.Publish(&r.state, s)
	return r
}

// newState returns a blank state that Wait may take back.
func (p *requests) newState() (s *requestState) {
	p.mu.Lock()
	if n := len(p.spare) - 1; n >= 0 {
		s, p.spare = p.spare[n], p.spare[:n]
	}
	p.mu.Unlock()
	if s == nil {
		s = &requestState{reuse: mayReuse}
	}
	return s
}

// result returns a shared, reported result with the given status.
func (p *requests) result(status Status) *requestState {
	if status == emptyStatus {
		return emptyResult
	}
	cell := &p.results[uint(status.Source*5+status.Tag*3+status.Count)%uint(len(p.results))]
	s := cell.Load()
	if s == nil || s.status != status {
		s = &requestState{shared: true, status: status, reported: true}
		cell.Store(s)
	}
	return s
}

// request returns a Request that keeps s for good.
func (s *requestState) request() *Request {
	s.own.state.Store(s)
	return &s.own
}

// lock returns r's state, which it has locked unless that is a shared result. A goroutine
// may lock a state that has just gone to another request, so it looks again under the lock.
func (r *Request) lock() *requestState {
	for {
		s := r.state.Load()
		if s == nil { // the zero Request
			return emptyResult
		}
		if s.shared {
			return s
		}
		if s.mu.Lock(); r.state.Load() == s {
			return s
		}
		s.mu.Unlock()
	}
}

// pin returns a state that is r's alone, and stays so.
func (r *Request) pin() *requestState {
	for {
		s := r.lock()
		if !s.shared {
			s.reuse = pinned
			s.mu.Unlock()
			return s
		}
		own := &requestState{status: s.status, reported: s.reported}
		if r.state.CompareAndSwap(s, own) || r.state.CompareAndSwap(nil, own) {
			return own
		}
	}
}

// Wait returns once the operation is done, with its result. It may be called
// again, and gives the same. Only a receive has a meaningful Status.
func (r *Request) Wait() (Status, error) {
	if r == nil {
		return emptyStatus, nil
	}
	s := r.lock()
	for s == unreportedResult && !r.state.CompareAndSwap(s, emptyResult) {
		s = r.lock()
	}
	if s.shared {
		return s.status, nil
	}
	if s.reuse == mayReuse {
		s.reuse = awaited
	} else {
		s.reuse = pinned
	}
	status, err := s.waitLocked()
	if s.reuse != awaited || s.extra != nil {
		if s.mu.Unlock(); err != nil {
			s.comm.exitIfFatal(err)
		}
		return status, err
	}
	p := &s.comm.owner.requests
	spin.Publish(&r.state, p.result(status))
	s.reuse, s.reported, s.offloaded, s.comm = mayReuse, false, false, nil
	s.mu.Unlock()
	p.mu.Lock()
	if len(p.spare) < maxSpareStates {
		p.spare = append(p.spare, s)
	}
	p.mu.Unlock()
	return status, nil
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
		s := r.lock()
		if s.shared {
			break
		}
		done, c := s.settleLocked(), s.comm
		if s.mu.Unlock(); done || !progress || polls == maxPolls {
			return done
		}
		progress = c.endpoint.Poll()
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
