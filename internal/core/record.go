package core

import (
	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// A record is all that a non-blocking call of the usual kind fills in, from the
// call to the match. Its state is light, and its active request is always its own.
type record struct {
	requestState
	transfer xdev.Request
}

// The shared results of what is no receive, and of a receive from ProcNull, before a Wait or Test has returned them.
var (
	emptyResult = &requestState{shared: true, status: emptyStatus, reported: true}
	sentResult  = &requestState{shared: true, status: emptyStatus, seen: emptyResult}
	nullResult  = &requestState{shared: true, status: nullStatus, seen: &requestState{shared: true, status: nullStatus, reported: true}}
)

// requests is where a rank's Requests and records come from. Its Endpoint's lock guards it.
type requests struct {
	_ cpu.CacheLinePad
	// A slab is Requests allocated together, which is several times cheaper than one
	// by one. They are also collected together, with the buffers of any never waited for.
	slab    *[slabSize]Request
	left    uint // in the slab
	spare   []*requestState
	results [16]*requestState // shared ones, by a hash of their status
	_       cpu.CacheLinePad
}

const (
	slabSize = 64
	// slabUpTo is the largest buffer that a slab may keep from the collector.
	slabUpTo        = 4 << 10
	maxSpareRecords = 256
)

// handleLocked returns a Request that has state s, which refers to no large buffer.
func (p *requests) handleLocked(s *requestState) *Request {
	if p.left == 0 {
		p.slab, p.left = new([slabSize]Request), slabSize
	}
	p.left--
	r := &p.slab[^p.left%slabSize]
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
	n := len(p.spare) - 1
	if n < 0 {
		return newRecord(e)
	}
	s := p.spare[n]
	p.spare = p.spare[:n]
	return s
}

func newRecord(e *xdev.Endpoint) *requestState {
	r := new(record)
	r.light, r.active = e, e.Adopt(&r.transfer)
	return &r.requestState
}

func (p *requests) recycleLocked(s *requestState) {
	s.active.Reset()
	if s.comm = nil; len(p.spare) < maxSpareRecords {
		p.spare = append(p.spare, s)
	}
}

// concludeLocked gives r a shared result in place of its light state s, which is done
// and has no other user. It does nothing and reports false if the operation has failed.
func (r *Request) concludeLocked(s *requestState) bool {
	if s.active.Err() != nil {
		return false
	}
	p, result := &s.comm.owner.requests, emptyResult
	if s.mode == Receiving {
		status := statusOf(s.active.Received())
		cell := &p.results[uint(status.Source*5+status.Tag*3+status.Count)%uint(len(p.results))]
		if result = *cell; result == nil || result.status != status {
			result = &requestState{shared: true, status: status, reported: true}
			*cell = result
		}
	}
	spin.Publish(&r.state, result)
	p.recycleLocked(s)
	return true
}
