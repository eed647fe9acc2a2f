package mpi

import (
	"errors"
	"unsafe"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// WaitAll waits for every request, whichever fail, and joins their errors.
// Each one's Wait then gives its own result.
func WaitAll(reqs ...*Request) error { return cores(reqs).WaitAll() }

// TestAll is WaitAll if every request is done. Otherwise it reports false.
func TestAll(reqs ...*Request) (done bool, err error) {
	for _, r := range reqs {
		if !r.core().Poll() {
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
	found, _, err := cores(reqs).Collect(one[:0], 1, true)
	return firstOf(found, reqs, err)
}

// TestAny is WaitAny, but reports false, with the index Undefined, instead of waiting.
func TestAny(reqs ...*Request) (index int, status Status, done bool, err error) {
	var one [1]int
	found, pending, err := cores(reqs).Collect(one[:0], 1, false)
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
	found, pending, err := cores(reqs).Collect(nil, len(reqs), wait)
	for _, i := range found {
		_, failure := reqs[i].Wait()
		err = errors.Join(err, failure)
	}
	return found, len(found) > 0 || !pending, err
}

// cores views a list as the core's. That is sound because a Request has the fields of the core's.
func cores(reqs []*Request) core.Requests { return *(*core.Requests)(unsafe.Pointer(&reqs)) }
