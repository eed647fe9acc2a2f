package fileio

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// This file frees the ranks of a scope that wait for one which has left it, in calls that did not ask the arbiter.

const (
	reportEvery = 50 * time.Millisecond
	// waitInVain is how long a rank waits for one that has left before it is freed. The message may still be on its way.
	waitInVain = 500 * time.Millisecond
)

// An awaited is something that a goroutine is parked for. It needs all of some ranks of the job, or AnySource.
type awaited struct {
	Context uint64
	Ranks   []int
}

// reportProgress tells the arbiter of each change in what the calling goroutine waits for,
// and in the number of collectives begun. Nothing is sent once stop has returned.
func (s *scope) reportProgress() (stop func()) {
	goals, unfollow := s.comm.Owner().Endpoint.Waiter().Follow()
	last := arrival{Report: true, Begun: s.parent.Coll().Begun()}
	ticker, done := time.NewTicker(reportEvery), make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			v := s.progress(goals)
			if !reflect.DeepEqual(v, last) && sendJSON(s.comm, 0, arrivalTag, v) != nil {
				return // the rank's next arrival fails too
			}
			last = v
		}
	})
	return func() {
		close(done)
		reporter.Wait()
		ticker.Stop()
		unfollow()
	}
}

func (s *scope) progress(goals func() []wait.Goal) arrival {
	v := arrival{Report: true, Begun: s.parent.Coll().Begun()} // read first, so that the loop counts no call twice
	for _, g := range goals() {
		if g.Context == s.parent.ID()+1 && g.Tag == coll.TagCheck {
			v.Begun++ // it waits in the check that comes before a collective is counted
		}
		switch {
		case g.Context == s.comm.ID(): // the arbiter knows
		case g.Kind == wait.Meeting:
			v.Waits = append(v.Waits, awaited{g.Context, g.Team})
		default:
			v.Waits = append(v.Waits, awaited{g.Context, []int{g.Peer}})
		}
	}
	return v
}

// stranded is the arbiter's view of such waits. It revokes the communicators on which they cannot end.
type stranded struct {
	// These are the scope's parent. Its collectives use the next context.
	group        *topo.Group
	context      uint64
	revokeParent func()

	revoke func(context uint64) // for any communicator

	mostBegun int64    // collectives on parent, at any rank
	shortest  *arrival // of the ranks that have left, the one that began the fewest

	left   map[int]bool           // by rank in the job
	parked map[int]arrival        // the last report of each rank that waits
	timers map[uint64]*time.Timer // by the context that each will revoke
}

func newStranded(group *topo.Group, context uint64, revokeParent func(), revoke func(context uint64)) *stranded {
	return &stranded{
		group: group, context: context, revokeParent: revokeParent, revoke: revoke,
		left: map[int]bool{}, parked: map[int]arrival{}, timers: map[uint64]*time.Timer{},
	}
}

// update takes every arrival. Until a rank has failed, a wait may be for another goroutine of one that has left.
func (s *stranded) update(v arrival, failed bool) {
	switch {
	case v.Report && len(v.Waits) > 0:
		s.parked[v.rank] = v
	case v.Report || v.Blocking:
		delete(s.parked, v.rank)
	}
	if !v.Report && v.Members == 0 {
		if s.left[s.group.Rank(v.rank)] = true; s.shortest == nil || v.Begun < s.shortest.Begun {
			s.shortest = &v
		}
	}
	if s.mostBegun = max(s.mostBegun, v.Begun); s.skipper() != nil {
		s.revokeParent()
	}
	if failed {
		s.setTimers()
	}
}

// skipper returns the end of a rank that left before a collective on the parent which another has begun, or nil.
func (s *stranded) skipper() *arrival {
	if s.shortest != nil && s.shortest.Begun < s.mostBegun {
		return s.shortest
	}
	return nil
}

// inCollectivesAfter counts the ranks that wait in a collective on the parent, and have begun more than n.
func (s *stranded) inCollectivesAfter(n int64) (count int) {
	for _, v := range s.parked {
		if v.Begun > n && v.Waits[0].Context == s.context+1 {
			count++
		}
	}
	return count
}

// mayEnd reports whether w needs no rank that has left.
func (s *stranded) mayEnd(w awaited) bool {
	if w.Context == s.context && slices.Contains(w.Ranks, core.AnySource) {
		return len(s.left)+len(s.parked) < s.group.Size()
	}
	return !slices.ContainsFunc(w.Ranks, func(rank int) bool { return s.left[rank] })
}

// setTimers keeps a timer running for just the contexts on which a rank waits in vain.
func (s *stranded) setTimers() {
	inVain := map[uint64]bool{}
	for _, v := range s.parked {
		if !slices.ContainsFunc(v.Waits, s.mayEnd) {
			inVain[v.Waits[0].Context] = true
		}
	}
	for context, timer := range s.timers {
		if !inVain[context] {
			timer.Stop()
			delete(s.timers, context)
		}
	}
	for context := range inVain {
		if s.timers[context] == nil {
			s.timers[context] = time.AfterFunc(waitInVain, func() { s.revoke(context) })
		}
	}
}

func (s *stranded) stop() {
	for _, timer := range s.timers {
		timer.Stop()
	}
}
