// Package recovery is what lets a job go on after ranks have died, and take on new ones.
//
// A job has one [Authority], in its coordinator. It declares deaths, passes on
// revocations, decides agreements and admits newcomers, and every process hears its [Event]s in the
// same order. So survivors cannot disagree, whoever dies and whenever. Each process
// has a [View], which applies the events and answers for the local ranks.
//
// Ranks are numbered as in the job. A communicator is named by its first context.
package recovery

import (
	"fmt"
	"iter"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// A Request goes from a process to the authority. It has one of these, and Recovered if that is Returned.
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
	// Met says that the process can reach the newcomers of all introductions up to this one.
	Met int `json:"met,omitempty"`
	// Withdraw asks for a Grow or a Spawn to be cancelled.
	Withdraw *Round `json:"withdraw,omitempty"`
}

// An Event goes from the authority to every process. One field is set, but a newcomer's first has a Growth and a Death.
type Event struct {
	Growth   *Growth   `json:"growth,omitempty"`
	Death    *Death    `json:"death,omitempty"`
	Revoke   *Notice   `json:"revoke,omitempty"`
	Damaged  *Notice   `json:"damaged,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
}

// A Growth tells of processes that have been enlisted, or introduced, or both.
type Growth struct {
	// Starts, if set, has the first rank of each process from First on, and then the number of ranks.
	First  int   `json:"first,omitempty"`
	Starts []int `json:"starts,omitempty"`
	// Introduction, if not 0, is the number to answer with once the Arrivals can be reached.
	Introduction int       `json:"introduction,omitempty"`
	Arrivals     []Arrival `json:"arrivals,omitempty"`
}

// An Arrival says how a process is reached.
type Arrival struct {
	Process int    `json:"process"`
	Card    []byte `json:"card,omitempty"`
	Host    string `json:"host,omitempty"` // for messages; empty in a job on one host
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

// A Round names one agreement: the Number-th call of Agree or Shrink on a communicator or, if Growing, of Grow or Spawn.
type Round struct {
	Context uint64 `json:"context"`
	Number  uint64 `json:"number"`
	Growing bool   `json:"growing,omitempty"`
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
	// NewContext is 0 for Agree, and otherwise an unused context. For Spawn it is the intercommunicator's.
	NewContext uint64 `json:"newContext,omitempty"`
	// Wish and Recovered are set in a round that is Growing. Recovered is as in a Request.
	Wish      Wish  `json:"wish,omitzero"`
	Recovered []int `json:"recovered,omitempty"`
}

// A Wish is the arguments of a Grow or a Spawn.
type Wish struct {
	AtLeast int      `json:"atLeast,omitempty"`
	Spawn   *Command `json:"spawn,omitempty"`
	Errand  int      `json:"errand,omitempty"` // for the Admission
}

// A Command is what a Spawn runs. Its words are bytes, since JSON would rewrite what is not UTF-8.
type Command struct {
	Ranks int      `json:"ranks"`
	Words [][]byte `json:"words"`
}

func (w Wish) String() string {
	if w.Spawn == nil {
		return fmt.Sprintf("Grow(%d)", w.AtLeast)
	}
	return fmt.Sprintf("Spawn(%d, %.200q)", w.Spawn.Ranks, w.Spawn.Words)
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
	// A round that is Growing has one of these, or neither if nobody is added.
	Admission *Admission `json:"admission,omitempty"`
	Refusal   *Refusal   `json:"refusal,omitempty"`
}

// An Admission makes newcomers ranks of the job. They and the members, who have voted, share the decision's NewContext.
type Admission struct {
	Processes []int `json:"processes"`
	Members   Runs  `json:"members"`
	Newcomers Runs  `json:"newcomers"`
	Spawned   bool  `json:"spawned,omitempty"`
	Errand    int   `json:"errand,omitempty"` // what the newcomers are admitted for, or 0 for a program's own Grow
}

// A Refusal says why a Grow or a Spawn has failed.
type Refusal struct {
	Reason Reason `json:"reason"`
	Text   string `json:"text,omitempty"`
}

// A Reason is the kind of a Refusal.
type Reason uint8

// The reasons.
const (
	MemberDead Reason = iota
	Revoked
	Withdrawn
	Mismatch
	Unavailable // the newcomers cannot be had
)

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

// Ranks returns the list.
func (r Runs) Ranks() []int { return slices.Collect(r.within(0, topo.MaxRanks)) }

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
