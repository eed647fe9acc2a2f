package rendezvous

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// A Door says whether a rendezvous stays open once its job has formed. A process that
// comes then, or whose index is past the job's count, is a newcomer. Its index does not matter.
type Door struct {
	Open bool
	// Remote says that newcomers may be on other hosts, even if all the founders are on one.
	Remote bool
}

// serveNewcomer enlists p once the job has formed, and serves it until it hangs up.
func (s *Server) serveNewcomer(p *peer, silent *atomic.Bool) {
	s.mu.Lock()
	s.connected++
	for s.setup == nil && s.outcome == nil {
		s.changed.Wait()
	}
	formed := s.setup != nil
	s.mu.Unlock()
	var starts []int
	if formed {
		s.place()
		starts = s.coordinator.Enlist([]int{p.Ranks}, recovery.Round{})
	}
	process := len(starts) - 2
	if s.welcomeNewcomer(p, starts) {
		cause, how := p.conn.Explain(s.relay(process, p), silent.Load(), s.settings.Source)
		s.lose(starts, process, p, cause, how)
	} else {
		p.conn.Flush(time.Second)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newcomers[process] != nil {
		delete(s.newcomers, process)
		s.poolRanks[p.Pool] -= p.Ranks
	}
	s.connected--
	s.closeIfFinished()
}

// welcomeNewcomer sends p its setup, as the last process of starts, or else the job's outcome. It reports whether it was the setup.
func (s *Server) welcomeNewcomer(p *peer, starts []int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if starts == nil || s.outcome != nil {
		refusal := control.Failf(control.Direct, 1, "the job takes no newcomer: it is failing, or has had %d ranks", xdev.MaxRanks)
		p.conn.Post(*cmp.Or(s.outcome, &control.Message{Kind: control.End, Failure: refusal}))
		return false
	}
	own := *s.setup
	own.Starts, own.Process, own.Host, own.Secret = starts, len(starts)-2, p.Host, p.conn.mask(s.setup)
	s.newcomers[own.Process] = p
	s.poolRanks[p.Pool] += p.Ranks
	own.HostRanks = s.poolRanks[p.Pool]
	p.conn.Post(control.Message{Kind: control.Welcome, Setup: &own})
	return true
}
