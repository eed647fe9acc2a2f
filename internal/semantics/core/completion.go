package core

import (
	"fmt"

	"github.com/mpjgo/mpj/xdev"
)

// Requests is a list of them, some of which may be nil.
type Requests []*Request

// Collect appends the indices of up to limit requests that are done and not yet
// reported, and marks them so. It also reports whether any is still in progress.
func (reqs Requests) Collect(found []int, limit int, wait bool) (_ []int, pending bool, err error) {
	for polled := false; ; polled = true {
		var waiting *Request
		for i, r := range reqs {
			if r == nil {
				continue
			}
			if done, fresh := r.report(); !done {
				waiting = r
			} else if fresh {
				found = append(found, i)
			}
			if len(found) == limit {
				break
			}
		}
		switch {
		case len(found) > 0 || waiting == nil || polled && !wait:
			return found, waiting != nil, nil
		case !wait:
			waiting.Poll()
		default:
			if err := reqs.awaitOne(); err != nil {
				return nil, true, err
			}
		}
	}
}

// report marks r as reported if it is done, and says whether this call was the one to do so.
func (r *Request) report() (done, fresh bool) {
	for s := r.load(); s.shared || s.endpoint != nil; s = r.load() {
		switch {
		case s.shared && s.asReported == nil:
			return true, false
		case s.shared:
			if r.state.CompareAndSwap(s, s.asReported) {
				return true, true
			}
		case !s.active.Done() && r.state.Load() == s:
			return false, false
		default:
			s.endpoint.Lock()
			fresh = r.finishLocked(s)
			if s.endpoint.Unlock(); fresh {
				return true, true
			}
			r.pin()
		}
	}
	s := r.load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if done = s.settleLocked(); done {
		fresh, s.reported = !s.reported, true
	}
	return done, fresh
}

// hold returns r's state, and its operation if that is in progress. The caller may then use both until it calls drop.
func (r *Request) hold() (s *requestState, active *xdev.Request, reported bool) {
	switch s = r.load(); {
	case s.shared:
		return s, nil, s.reported
	case s.endpoint != nil:
		s.endpoint.Lock()
		own := r.state.Load() == s && s.users == 0
		if own {
			s.users++
		}
		if s.endpoint.Unlock(); own {
			return s, s.active, false
		}
	}
	s = r.pin()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s, s.holdLocked(), s.reported
}

// awaitOne returns once one of the requests that are not yet reported is done.
func (reqs Requests) awaitOne() error {
	const usual = 8
	owners, held := make([]*requestState, 0, usual), make([]*xdev.Request, 0, usual)
	defer func() {
		for i, s := range owners {
			s.drop(held[i])
		}
	}()
	for _, r := range reqs {
		if r == nil {
			continue
		}
		s, active, reported := r.hold()
		if active == nil && !reported {
			return nil
		}
		if active != nil {
			owners, held = append(owners, s), append(held, active)
			if active.Endpoint() != held[0].Endpoint() {
				return s.comm.Fail("WaitAny", fmt.Errorf("%w: the requests belong to different ranks; is the slice shared between them?", ErrArg))
			}
		}
	}
	if len(held) > 0 {
		if c := owners[0].comm; c.observed {
			defer c.enter(Call{Name: "WaitAny"})()
		}
		xdev.WaitAny(held, nil)
	}
	return nil
}
