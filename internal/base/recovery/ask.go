package recovery

import (
	"maps"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// These methods ask the authority for something. A rank waits for the answer on Changed.

// Changed is notified when an answer comes, and when the result of Err may have changed.
func (v *View) Changed() *wait.Signal { return &v.changed }

// Err returns why a rank need wait for no answer: the error of Close, or ifDead if the rank is dead.
func (v *View) Err(rank int, ifDead error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, dead := v.deaths[rank]; dead && v.closed == nil {
		return ifDead
	}
	return v.closed
}

// Revoke asks for a communicator to be revoked at all its members.
func (v *View) Revoke(context uint64, group *topo.Group) {
	v.mu.Lock()
	_, asked := v.revoked[context]
	if !asked {
		v.revoked[context] = false
	}
	v.mu.Unlock()
	if !asked {
		v.post(Request{Revoke: &Notice{context, RunsOf(group)}})
	}
}

// Revoked reports whether the authority has revoked a communicator. If so, every survivor will hear of it.
func (v *View) Revoked(context uint64) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.revoked[context]
}

func (v *View) applyRevocation(n *Notice) {
	concerned := false
	for rank := range n.Members.within(v.table.LocalRanks()) {
		v.endpoints.Revoke(rank, n.Context)
		concerned = true
	}
	if concerned {
		v.mu.Lock()
		v.revoked[n.Context] = true
		v.mu.Unlock()
		v.changed.Notify()
	}
}

// An outcome is where the local ranks that voted in a round find its decision.
type outcome struct{ decision *Decision }

// Vote fills in the vote's Members and Acked, and sends it. The function that it
// returns gives the decision, or nil until that has come. Nobody may change the decision.
func (v *View) Vote(vote Vote, group *topo.Group) func() *Decision {
	v.mu.Lock()
	o := v.rounds[vote.Round]
	first := o == nil
	if first {
		o = new(outcome)
		v.rounds[vote.Round] = o
	}
	if c := v.comms[vote.Context]; c != nil {
		vote.Acked = c.acked[vote.Rank]
	}
	if vote.Growing {
		vote.Recovered = slices.Sorted(maps.Keys(v.recovered[vote.Rank]))
	}
	v.mu.Unlock()
	if first {
		vote.Members = RunsOf(group)
	}
	v.post(Request{Vote: &vote})
	return func() *Decision {
		v.mu.Lock()
		defer v.mu.Unlock()
		for i := 0; i < len(vote.Recovered) && o.decision != nil && o.decision.Admission != nil; i++ {
			delete(v.recovered[vote.Rank], vote.Recovered[i]) // the authority has them now
		}
		return o.decision
	}
}

func (v *View) applyDecision(d *Decision) {
	if d.Admission != nil && slices.Contains(d.Admission.Processes, v.table.Self()) {
		v.admitted <- d
	}
	v.mu.Lock()
	o := v.rounds[d.Round]
	if o != nil {
		o.decision = d
		delete(v.rounds, d.Round)
	}
	v.mu.Unlock()
	if o != nil {
		v.changed.Notify()
	}
}
