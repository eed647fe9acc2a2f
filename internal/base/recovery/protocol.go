// Package recovery is what lets a job go on after ranks have died.
//
// A job has one [Authority], in its coordinator. It declares deaths, passes on
// revocations and decides agreements, and every process hears its [Event]s in the
// same order. So survivors cannot disagree, whoever dies and whenever. Each process
// has a [View], which applies the events and answers for the local ranks.
//
// Ranks are numbered as in the job. A communicator is named by its first context.
package recovery

import (
	"iter"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// A Request goes from a process to the authority. One of its pointers is set.
type Request struct {
	Vote *Vote `json:"vote,omitempty"`
	// Revoke asks for a communicator to be revoked at all its members.
	Revoke *Notice `json:"revoke,omitempty"`
	// Damaged says that a communicator has a dead member. A member whose call to
	// make it failed does not know of it, and must still refuse its messages.
	Damaged *Notice `json:"damaged,omitempty"`
	// Returned is a rank whose body has returned nil. No agreement waits for it.
	Returned *int `json:"returned,omitempty"`
	// Recovered comes with Returned. It lists dead ranks that this one acknowledged or shrank away.
	Recovered []int `json:"recovered,omitempty"`
}

// An Event goes from the authority to every process. One field is set.
type Event struct {
	Death    *Death    `json:"death,omitempty"`
	Revoke   *Notice   `json:"revoke,omitempty"`
	Damaged  *Notice   `json:"damaged,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
}

// A Death lists ranks that were alive until now, and the processes that have died with them.
type Death struct {
	Ranks     []int `json:"ranks,omitempty"`
	Processes []int `json:"processes,omitempty"`
}

// A Notice names a communicator and its members.
type Notice struct {
	Context uint64 `json:"context"`
	Members Runs   `json:"members"`
}

// A Round names one agreement: the Number-th call of Agree or Shrink on a communicator.
type Round struct {
	Context uint64 `json:"context"`
	Number  uint64 `json:"number"`
}

// A Vote is one rank's part in an agreement.
type Vote struct {
	Round
	Rank int `json:"rank"`
	// Members is sent only by the first rank of each process to vote.
	Members Runs `json:"members,omitempty"`
	// No is set for each group of the communicator to which the rank says false.
	No [2]bool `json:"no"`
	// Acked is how many of the job's deaths, in order, the rank has acknowledged on the communicator.
	Acked int `json:"acked,omitempty"`
	// NewContext is an unused context for Shrink, and 0 for Agree.
	NewContext uint64 `json:"newContext,omitempty"`
}

// A Decision is the outcome of an agreement.
type Decision struct {
	Round
	// No is the OR of the votes, and NewContext one of theirs.
	No         [2]bool `json:"no"`
	NewContext uint64  `json:"newContext,omitempty"`
	// Gone lists the members that are dead, or returned without voting.
	Gone []int `json:"gone,omitempty"`
	// Unacked says that a member died without voting, and some survivor has not acknowledged that.
	Unacked bool `json:"unacked,omitempty"`
	// Mismatch says that some ranks called Agree, and others Shrink.
	Mismatch bool `json:"mismatch,omitempty"`
}

// Runs is a list of ranks, as the first and the length of each consecutive run.
type Runs [][2]int

// RunsOf returns the members of g.
func RunsOf(g *topo.Group) (runs Runs) {
	for i := range g.Size() {
		if rank, last := g.Rank(i), len(runs)-1; last >= 0 && runs[last][0]+runs[last][1] == rank {
			runs[last][1]++
		} else {
			runs = append(runs, [2]int{rank, 1})
		}
	}
	return runs
}

// within yields the ranks that are at least low and below high.
func (r Runs) within(low, high int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, run := range r {
			for rank := max(run[0], low); rank < min(run[0]+run[1], high); rank++ {
				if !yield(rank) {
					return
				}
			}
		}
	}
}
