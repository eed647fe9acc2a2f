package core

import (
	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// A record is a pooled requestState and its xdev.Request in one allocation: all that a
// usual Isend or Irecv (see usual.go) fills in, from the call to the match.
type record struct {
	requestState
	transfer xdev.Request
}

// The shared results of what is no receive, and of a receive from ProcNull, before a Wait or Test has returned them.
var (
	emptyResult = &requestState{shared: true, status: emptyStatus, reported: true}
	sentResult  = &requestState{shared: true, status: emptyStatus, asReported: emptyResult}
	nullResult  = &requestState{shared: true, status: nullStatus, asReported: &requestState{shared: true, status: nullStatus, reported: true}}
)

// requests is where a rank's Requests and records come from. Its Endpoint's lock guards it.
type requests struct {
	_ cpu.CacheLinePad
	// A slab is Requests allocated together, which is several times cheaper than one
	// by one. They are also collected together, with the buffers of any never waited for.
	slab    *[slabSize]Request
	used    uint          // of the slab
	spare   *requestState // records, linked by next
	spares  int
	results [16]*requestState // shared ones, by a hash of their status
	_       cpu.CacheLinePad
}

const (
	// With its header, a slab is 1 KiB. Go keeps the pointer map of smaller objects in their pages, and reads
	// that before it writes it, which makes a fresh page fault twice.
	slabSize = 127
	// slabUpTo is the largest buffer that a slab may keep from the collector.
	slabUpTo        = 4 << 10
	maxSpareRecords = 256
)

// handleLocked returns a Request that has state s, which refers to no large buffer.
func (p *requests) handleLocked(s *requestState) *Request {
	i := p.used
	if i-1 >= slabSize-1 { // it is full, or there is none
		p.slab, i = new([slabSize]Request), 0
	}
	r := &p.slab[i]
	p.used = i + 1
	spin.Publish(&r.state, s)
	return r
}

// requestLocked is handleLocked for a state that refers to size bytes.
func (p *requests) requestLocked(s *requestState, size int) *Request {
	if size <= slabUpTo {
		return p.handleLocked(s)
	}
	r := new(Request)
	spin.Publish(&r.state, s)
	return r
}

// finished returns the Request of a call that has ended well without a message.
func (c *Comm) finished(m Mode) *Request {
	result := sentResult
	if m == Receiving {
		result = nullResult
	}
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	return c.owner.requests.handleLocked(result)
}

// recordLocked returns the state of a record whose request is ready to be filled in.
func (p *requests) recordLocked(e *xdev.Endpoint) *requestState {
	s := p.spare
	if s == nil {
		return newRecord(e)
	}
	p.spare, p.spares, s.next = s.next, p.spares-1, nil
	return s
}

//go:noinline
func newRecord(e *xdev.Endpoint) *requestState {
	r := new(record)
	r.endpoint, r.active = e, e.Adopt(&r.transfer)
	return &r.requestState
}

func (p *requests) recycleLocked(s *requestState) {
	if s.active.Reset(); p.spares < maxSpareRecords {
		s.comm, s.next, p.spare, p.spares = nil, p.spare, s, p.spares+1
	}
}

// finishLocked waits for the operation of r, whose state was the pooled s, and gives r a shared result in
// its place. It reports false if the operation has failed, or another goroutine has got in the way.
func (r *Request) finishLocked(s *requestState) bool {
	if r.state.Load() != s || s.users > 0 { // s may have gone to another request since it was loaded
		return false
	}
	if !s.active.Done() {
		s.users++
		s.active.WaitLocked(nil)
		if s.users--; r.state.Load() != s {
			return false
		}
	}
	t := s.active
	if t.Err() != nil {
		return false
	}
	p, result := &s.comm.owner.requests, emptyResult
	if s.mode == Receiving {
		env, size := t.Received()
		cell := &p.results[uint(int(env.Source)*5+env.Tag*3+size+size>>4)%uint(len(p.results))]
		if result = *cell; result == nil || result.status.Source != int(env.Source) || result.status.Tag != env.Tag || result.status.Count*t.Type.Size() != size {
			result = newResult(cell, t)
		}
	}
	spin.Publish(&r.state, result)
	p.recycleLocked(s)
	return true
}

//go:noinline
func newResult(cell **requestState, t *xdev.Request) *requestState {
	*cell = &requestState{shared: true, status: statusOf(t.Received()), reported: true}
	return *cell
}
