package mpi

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/xdev"
)

// WaitAll waits for every request, whichever fail, and joins their errors.
// Each one's Wait then gives its own result.
func WaitAll(reqs ...*Request) error {
	var errs []error
	for _, r := range reqs {
		if _, err := r.Wait(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// TestAll is WaitAll if every request is done. Otherwise it reports false.
func TestAll(reqs ...*Request) (done bool, err error) {
	for _, r := range reqs {
		if !r.poll() {
			return false, nil
		}
	}
	return true, WaitAll(reqs...)
}

// WaitAny waits for one request, and returns its index and its result. It
// passes over nil ones, and those whose completion any Wait or Test has returned
// before, so a loop gets each once. When none is left, the index is Undefined.
func WaitAny(reqs ...*Request) (index int, status Status, err error) {
	var one [1]int
	found, _, err := collect(one[:0], 1, true, reqs)
	return firstOf(found, reqs, err)
}

// TestAny is WaitAny, but reports false, with the index Undefined, instead of waiting.
func TestAny(reqs ...*Request) (index int, status Status, done bool, err error) {
	var one [1]int
	found, pending, err := collect(one[:0], 1, false, reqs)
	index, status, err = firstOf(found, reqs, err)
	return index, status, len(found) > 0 || !pending, err
}

func firstOf(found []int, reqs []*Request, err error) (int, Status, error) {
	if len(found) == 0 {
		return Undefined, emptyStatus, err
	}
	status, err := reqs[found[0]].Wait()
	return found[0], status, err
}

// WaitSome is WaitAny, but returns the indices of all that are done, and joins
// their errors. When none is left, it returns no index.
func WaitSome(reqs ...*Request) (indices []int, err error) {
	indices, _, err = some(true, reqs)
	return indices, err
}

// TestSome is WaitSome, but reports false instead of waiting. So true with no
// index means that none is left.
func TestSome(reqs ...*Request) (indices []int, done bool, err error) { return some(false, reqs) }

func some(wait bool, reqs []*Request) ([]int, bool, error) {
	found, pending, err := collect(nil, len(reqs), wait, reqs)
	for _, i := range found {
		_, failure := reqs[i].Wait()
		err = errors.Join(err, failure)
	}
	return found, len(found) > 0 || !pending, err
}

// collect appends the indices of up to limit requests that are done and not yet
// reported, and marks them so. It also reports whether any is still in progress.
func collect(found []int, limit int, wait bool, reqs []*Request) (_ []int, pending bool, err error) {
	for polled := false; ; polled = true {
		var waiting *Request
		for i, r := range reqs {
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
			waiting.poll()
		default:
			if err := awaitOne(reqs); err != nil {
				return nil, true, err
			}
		}
	}
}

// awaitOne returns once one of the requests that are not yet reported is done.
func awaitOne(reqs []*Request) error {
	owners, held := make([]*Request, 0, len(reqs)), make([]*xdev.Request, 0, len(reqs))
	defer func() {
		for i, r := range owners {
			r.drop(held[i])
		}
	}()
	for _, r := range reqs {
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
				return r.comm.fail("WaitAny", fmt.Errorf("%w: the requests belong to different ranks; is the slice shared between them?", ErrArg))
			}
		}
	}
	if len(held) > 0 {
		if c := owners[0].comm; c.watch != nil {
			defer c.watch.leave(c.watch.enter(c, call{name: "WaitAny"}))
		}
		xdev.WaitAny(held, nil)
	}
	return nil
}
