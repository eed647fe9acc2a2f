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
			r.mu.Lock()
			if !r.settleLocked() {
				waiting = r
			} else if !r.reported {
				r.reported, found = true, append(found, i)
			}
			r.mu.Unlock()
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

// awaitOne returns once one of the requests that are not yet reported is done.
func (reqs Requests) awaitOne() error {
	owners, held := make([]*Request, 0, reqs.Len), make([]*xdev.Request, 0, reqs.Len)
	defer func() {
		for i, r := range owners {
			r.drop(held[i])
		}
	}()
	for i := range reqs.Len {
		r := reqs.At(i)
		if r == nil {
			continue
		}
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
