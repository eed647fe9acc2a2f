package stall

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// A job may stand still because it has no work: a rank waits on a channel for the
// next request, and the others wait for that rank. This file tells that from a deadlock.

// snapshotWithoutDump returns a snapshot without dumping the goroutines. It says whom each
// rank waits for, but not where, and takes a rank with nothing parked to be idle.
func (m *Monitor) snapshotWithoutDump(q Question) *Snapshot {
	endpoints := m.process.Endpoints()
	s := &survey{Monitor: m, Snapshot: Snapshot{Round: q.Round, Policy: m.policy, Stale: true, Ranks: make([]Rank, len(endpoints))}}
	for i, e := range endpoints {
		s.Ranks[i] = Rank{Rank: e.Rank(), Returned: m.ranks[i].returned.Load()}
		for _, goals := range e.Waiter().Parked() {
			s.Ranks[i].Waits = append(s.Ranks[i].Waits, Wait{Goals: goals})
		}
	}
	for i := range s.Ranks {
		s.findTeamWorker(&s.Ranks[i])
	}
	s.resolveMeetings()
	for i := range s.Ranks {
		r := &s.Ranks[i]
		r.Idle = len(r.Waits) == 0 && !r.Returned
		r.trim()
	}
	s.Pulse = m.read()
	return &s.Snapshot
}

// findTeamWorker handles a rank that is in a meeting while another member deals
// with other processes on its endpoint. That wait is the other member's, which is not idle.
func (s *survey) findTeamWorker(r *Rank) {
	var team []int
	work := -1
	for i, w := range r.Waits {
		for _, g := range w.Goals {
			if g.Kind == wait.Meeting {
				team = g.Team
			} else if !pointToPoint(g.Context) && !oneSided(g) {
				work = i
			}
		}
	}
	if work < 0 {
		return
	}
	for _, member := range team {
		if worker := &s.Ranks[member-s.Ranks[0].Rank]; len(worker.Waits) == 0 && !worker.Returned {
			worker.Waits = []Wait{r.Waits[work]}
			r.Waits = slices.Delete(r.Waits, work, work+1)
			return
		}
	}
}

// idles reports whether some rank is idle, and every rank that waits may be
// waiting for an idle one, directly or through others.
func idles(processes map[int][]Rank) bool {
	var free []int // ranks that may go on, and whose waiters have yet to be freed
	stuck, waiters, anyIdle := map[int]bool{}, map[int][]int{}, false
	for _, ranks := range processes {
		for _, r := range ranks {
			open := r.Idle // whether anyone at all may wake it
			for _, w := range r.Waits {
				stuck[r.Rank], open = true, open || len(w.Goals) == 0 || w.More > 0
				for _, g := range w.Goals {
					waiters[g.Peer], open = append(waiters[g.Peer], r.Rank), open || g.Peer < 0
				}
			}
			if anyIdle = anyIdle || r.Idle; open {
				free = append(free, r.Rank)
			}
		}
	}
	for len(free) > 0 {
		rank := free[0]
		free = append(free[1:], waiters[rank]...)
		delete(waiters, rank)
		delete(stuck, rank)
	}
	return anyIdle && len(stuck) == 0
}
