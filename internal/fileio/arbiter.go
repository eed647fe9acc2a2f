package fileio

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/xdev"
)

// An arrival says that a rank has come to a collective call, or to the end of a scope.
type arrival struct {
	rank   int
	Ticket int // the tag of the answer

	Comm     uint64 // the call's communicator
	Members  int    // its size, or 0 at the scope's end
	Closing  bool   // the call is Close
	Blocking bool   // the scope's own goroutine waits for the answer

	Err    []byte // at the end: the rank's error, from errwire
	Origin origin // of Err
}

// An origin says whether an error is a cause or an effect. The lowest explains a failure best.
type origin int

const (
	thisRank    origin = iota
	anyRank            // a mismatch or a revocation, which a rank that left could have caused
	anotherRank        // a call on a file has failed because a rank left
)

// An answer lets a rank go on. The zero answer lets it make its call, or ends the scope with success.
type answer struct {
	Err   []byte // from errwire
	Alone bool   // close the file without the other ranks
}

// An arbiter decides which collective calls of a scope take place. It does no I/O.
// All members of a call get the same answer, since it comes from this one place.
type arbiter struct {
	size  int
	reply func(to arrival, a answer)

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
	} else {
		a.end(v)
	}
	switch {
	case a.done():
		a.release(everyone, a.verdict())
		for _, v := range a.ended {
			a.reply(v, a.verdict())
		}
	case a.failed != nil && a.failed.Origin == thisRank:
		a.release(everyone, a.verdict())
	case v.Members > 0 && len(a.waiting[v.Comm]) == v.Members:
		a.releaseCall(v.Comm, everyone, answer{})
	case a.blocked == a.size:
		// A rank in Close may be returning an error, through a deferred call. Let it, to learn the cause.
		a.diverged = true
		if a.release(func(v arrival) bool { return v.Closing }, answer{Alone: true}); a.blocked == a.size {
			a.release(everyone, a.verdict())
		}
	}
}

func (a *arbiter) end(v arrival) {
	a.ended = append(a.ended, v)
	if f := a.failed; v.Err != nil && (f == nil || cmp.Or(cmp.Compare(v.Origin, f.Origin), v.rank-f.rank) < 0) {
		a.failed = &v
	}
}

var errDiverged = fmt.Errorf("%w: a rank returned nil, or was in another call, while others waited for it in a call on a file", xdev.ErrMismatch)

// verdict returns why the scope fails, if it does.
func (a *arbiter) verdict() answer {
	switch {
	case a.failed != nil:
		return answer{Err: a.failed.Err}
	case a.diverged:
		return answer{Err: errwire.Encode(errDiverged, causes)}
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
