package core

import (
	"fmt"

	"github.com/mpjgo/mpj/xdev"
)

// Requests is a list of them, some of which may be nil.
type Requests struct {
	Len int
	At  func(i int) *Request
}

// Collect appends the indices of up to limit requests that are done and not yet
// reported, and marks them so. It also reports whether any is still in progress.
func (reqs Requests) Collect(found []int, limit int, wait bool) (_ []int, pending bool, err error) {
	for polled := false; ; polled = true {
		var waiting *Request
		for i := range reqs.Len {
			r := reqs.At(i)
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
	s := r.lock()
	for ; s == unreportedResult; s = r.lock() {
		if r.state.CompareAndSwap(s, emptyResult) {
			return true, true
		}
	}
	if s.shared {
		return true, false
	}
	defer s.mu.Unlock()
	if done = s.settleLocked(); done {
		fresh, s.reported = !s.reported, true
	}
	return done, fresh
}

// awaitOne returns once one of the requests that are not yet reported is done.
func (reqs Requests) awaitOne() error {
	owners, held := make([]*requestState, 0, reqs.Len), make([]*xdev.Request, 0, reqs.Len)
	defer func() {
		for i, r := range owners {
			r.drop(held[i])
		}
	}()
	for i := range reqs.Len {
		if reqs.At(i) == nil {
			continue
		}
		r := reqs.At(i).pin()
		r.mu.Lock()
		active, reported := r.holdLocked(), r.reported
		r.mu.Unlock()
		if active == nil && !reported {
			return nil
		}
		if active != nil {
			owners, held = append(owners, r), append(held, active)
			if r.comm.endpoint != owners[0].comm.endpoint {
				return r.comm.Fail("WaitAny", fmt.Errorf("%w: the requests belong to different ranks; is the slice shared between them?", ErrArg))
			}
		}
	}
	if len(held) > 0 {
		if c := owners[0].comm; c.watch != nil {
			defer c.watch.enter(c, Call{Name: "WaitAny"}).leave()
		}
		xdev.WaitAny(held, nil)
	}
	return nil
}
