package recovery

import (
	"sync"
)

// This file is a View's side of roster.go.

// OnGrowth has prepare called when the job has enlisted newcomers, before any of them is introduced. It may block.
func (v *View) OnGrowth(prepare func()) { v.prepare = prepare }

// OnArrival has meet called for each process that is introduced to this one. A device calls it while it opens, and
// meet makes it able to reach that process. meet must not block, and starts what would in pending. It gets the card that
// the process gave to the job's Exchange, and returns what is left of that for the devices that registered later.
func (v *View) OnArrival(meet func(a Arrival, pending *sync.WaitGroup) (rest []byte)) {
	v.meets = append(v.meets, meet)
}

func (v *View) applyGrowth(g *Growth) {
	if g.Starts != nil {
		if v.table.Grow(g.First, g.Starts); v.prepare != nil {
			v.prepare()
		}
	}
	if g.Introduction == 0 {
		return
	}
	pending := new(sync.WaitGroup)
	for _, a := range g.Arrivals {
		if a.Process == v.table.Self() {
			continue
		}
		for _, meet := range v.meets {
			a.Card = meet(a, pending)
		}
		v.table.Reach(a.Process, a.Host)
	}
	before, done := v.lastMet, make(chan struct{})
	v.lastMet = done
	go func() {
		if pending.Wait(); before != nil {
			<-before
		}
		v.post(Request{Met: g.Introduction})
		close(done)
	}()
}

// Admitted gets the decision that admits this process, if it is a newcomer.
func (v *View) Admitted() <-chan *Decision { return v.admitted }

// Withdraw asks for a Grow or a Spawn to fail at all its ranks. A decision follows in any case.
func (v *View) Withdraw(round Round) { v.post(Request{Withdraw: &round}) }
