package fileio

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/xdev"
)

// An arrival says that a rank has come to a collective call, or to the end of a scope. Or it only reports progress.
type arrival struct {
	rank   int
	Ticket int // the tag of the answer

	Begun  int64     // collectives so far on the scope's parent
	Report bool      // it wants no answer
	Waits  []awaited // in a report: what the scope's own goroutine is parked for

	Comm     uint64 // the call's communicator
	Members  int    // its size, or 0 at the scope's end
	Closing  bool   // the call is Close
	Blocking bool   // the scope's own goroutine waits for the answer

	Err   *errwire.Error // at the end: the rank's error
	Blame blame          // of Err
}

// A blame says whether an error is a cause or an effect. The lowest explains a failure best.
type blame int

const (
	thisRank    blame = iota
	anyRank           // a mismatch or a revocation, which a rank that left could have caused
	anotherRank       // a call on a file has failed because a rank left
)

// An answer lets a rank go on. The zero answer lets it make its call, or ends the scope with success.
type answer struct {
	Err   *errwire.Error
	Alone bool // close the file without the other ranks
}

// An arbiter decides which collective calls of a scope take place. It does no I/O.
// All members of a call get the same answer, since it comes from this one place.
type arbiter struct {
	size     int
	reply    func(to arrival, a answer)
	stranded *stranded

	waiting  map[uint64][]arrival // by communicator
	ended    []arrival
	blocked  int      // ranks that have ended, or whose own goroutine waits
	failed   *arrival // the end whose error best explains the failure
	diverged bool     // the ranks have been in different calls, with none left to join them
}

// done reports whether every rank has had its last answer.
func (a *arbiter) done() bool { return len(a.ended) == a.size }

func (a *arbiter) arrive(v arrival) {
	if v.Blocking {
		a.blocked++
	}
	if v.Members > 0 {
		a.waiting[v.Comm] = append(a.waiting[v.Comm], v)
	} else if !v.Report {
		a.end(v)
	}
	a.stranded.update(v, a.failed != nil)
	switch {
	case a.done():
		a.release(everyone, a.verdict())
		for _, v := range a.ended {
			a.reply(v, a.verdict())
		}
	case a.failed != nil && a.failed.Blame == thisRank:
		a.release(everyone, a.verdict())
	case v.Members > 0 && len(a.waiting[v.Comm]) == v.Members:
		a.releaseCall(v.Comm, everyone, answer{})
	case a.stalled():
		// A rank in Close may be returning an error, through a deferred call. Let it, to learn the cause.
		a.diverged = true
		if a.release(func(v arrival) bool { return v.Closing }, answer{Alone: true}); a.stalled() {
			a.release(everyone, a.verdict())
		}
	}
}

// stalled reports whether every rank is blocked here, or in a collective that one which waits here has not begun.
func (a *arbiter) stalled() bool {
	if a.blocked == a.size || a.blocked+len(a.stranded.parked) < a.size {
		return a.blocked == a.size
	}
	fewest := int64(math.MaxInt64)
	for _, call := range a.waiting {
		for _, v := range call {
			if v.Blocking {
				fewest = min(fewest, v.Begun)
			}
		}
	}
	return a.blocked+a.stranded.inCollectivesAfter(fewest) == a.size
}

func (a *arbiter) end(v arrival) {
	a.ended = append(a.ended, v)
	if f := a.failed; v.Err != nil && (f == nil || cmp.Or(cmp.Compare(v.Blame, f.Blame), v.rank-f.rank) < 0) {
		a.failed = &v
	}
}

var errDiverged = fmt.Errorf("%w: a rank returned nil, or was in another call, while others waited for it in a call on a file", xdev.ErrMismatch)

// verdict returns why the scope fails, if it does.
func (a *arbiter) verdict() answer {
	switch skipper := a.stranded.skipper(); {
	case skipper != nil && skipper.Err == nil && (a.failed == nil || a.failed.Blame != thisRank):
		return answer{Err: errwire.Of(fmt.Errorf("%w: rank %d returned nil, and skipped a collective call that others made", xdev.ErrMismatch, skipper.rank))}
	case a.failed != nil:
		return answer{Err: a.failed.Err}
	case a.diverged:
		return answer{Err: errwire.Of(errDiverged)}
	}
	return answer{}
}

func everyone(arrival) bool { return true }

// release answers the chosen ranks, in every call.
func (a *arbiter) release(chosen func(arrival) bool, with answer) {
	for comm := range a.waiting {
		a.releaseCall(comm, chosen, with)
	}
}

func (a *arbiter) releaseCall(comm uint64, chosen func(arrival) bool, with answer) {
	for _, v := range a.waiting[comm] {
		if !chosen(v) {
			continue
		}
		if a.reply(v, with); v.Blocking {
			a.blocked--
		}
	}
	if a.waiting[comm] = slices.DeleteFunc(a.waiting[comm], chosen); len(a.waiting[comm]) == 0 {
		delete(a.waiting, comm)
	}
}
