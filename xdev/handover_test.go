package xdev

import "testing"

// This is a model of how a ring passes between its writer, a goroutine that polls and sweeps, and one
// that parks, as route.go, watchlist.go, wait.go and smpdev have it. The search takes their steps in
// every order. A plain store stays in its processor until a step of its own makes it visible.

type guard uint8

const (
	allGuards       guard = iota
	knocking              // a writer looks whether the ring is watched
	lookingAgain          // one that knocks looks for sleepers again after it has marked the ring
	draining              // a goroutine that parks empties the rings
	settling              // and looks again after Settle
	lockingToListen       // it takes the lock between listening and its last look at the request
	sweepingTwice         // a sweep drops a ring only if it is still idle after Settle
	guards
)

type handOver struct {
	writer, parker, poller uint8 // their next steps
	written, visible, read uint8 // frames; the parker waits for the last
	watched, listed        bool
	leaving, unsettled     bool
	sleeper, listening     bool
	timer, woken           bool
	done, doneIsVisible    bool
}

const (
	modelFrames = 2
	finished    = 255
)

// drain reads up to a frame. It takes the lock, which makes the last holder's stores visible.
func (s *handOver) drain(upTo uint8) {
	if s.doneIsVisible = s.done; s.read < upTo {
		if s.read = upTo; s.read == modelFrames {
			s.done, s.woken = true, s.listening
		}
	}
}

func (s *handOver) unwatch() {
	s.unsettled = s.unsettled || s.listed && s.watched
	s.watched = s.watched && !s.listed
}

func (s *handOver) drainListed() {
	if s.listed && s.read < s.visible {
		s.drain(s.visible)
	}
}

// when returns yes if the condition holds, and otherwise no.
func when(condition bool, yes, no uint8) uint8 {
	if condition {
		return yes
	}
	return no
}

func (s *handOver) write(without guard) bool {
	switch next := when(s.written == modelFrames, finished, 0); s.writer {
	case 0:
		s.visible, s.written, s.writer = s.written, s.written+1, 1 // taking its own lock is a fence
	case 1:
		s.writer = when(s.watched || without == knocking, next, 2)
	case 2:
		s.writer = when(s.sleeper, 3, 4)
	case 3:
		s.visible, s.writer = s.written, next
		s.drain(s.visible)
	case 4:
		s.visible, s.watched, s.writer = s.written, true, 5
	case 5:
		s.listed, s.leaving, s.writer = true, false, 6
	case 6:
		s.writer = when(s.sleeper && without != lookingAgain, 7, next)
	case 7:
		s.unwatch()
		s.writer = 8
	case 8:
		s.drainListed()
		s.timer, s.writer = s.timer || s.unsettled, next
	default:
		return false
	}
	return true
}

func (s *handOver) park(without guard) bool {
	switch s.parker {
	case 0:
		s.listening = true
	case 1:
		s.doneIsVisible = s.doneIsVisible || s.done && without != lockingToListen
	case 2:
		s.sleeper = true
	case 3:
		s.unwatch()
	case 4:
		if without != draining {
			s.drainListed()
		}
		s.timer = s.timer || s.unsettled && without != settling && without != draining
	case 5:
		s.parker = when(s.doneIsVisible, finished, 6)
		return true
	case 6:
		s.parker = when(s.woken, finished, 6)
		return s.woken
	default:
		return false
	}
	s.parker++
	return true
}

func (s *handOver) sweep(without guard) bool {
	switch idle := s.listed && s.read == s.visible; {
	case s.poller == 0 && idle:
		s.leaving, s.watched, s.unsettled, s.poller = true, false, true, 1
	case s.poller == 1 && without == sweepingTwice:
		s.listed, s.poller = s.listed && !s.leaving, finished
	case s.poller == 1 && !s.unsettled:
		s.listed, s.poller = s.listed && (!s.leaving || !idle), finished
	default:
		return false
	}
	return true
}

// successors returns the states after each step that may come next, and whether any of them has to.
func (s handOver) successors(without guard) (next []handOver, moves bool) {
	try := func(inevitable bool, step func(*handOver) bool) {
		if after := s; step(&after) && after != s {
			next, moves = append(next, after), moves || inevitable
		}
	}
	try(true, func(s *handOver) bool { return s.write(without) })
	try(true, func(s *handOver) bool { return s.park(without) })
	try(true, func(s *handOver) bool { s.visible = s.written; return true })
	try(true, func(s *handOver) bool { s.doneIsVisible = s.done; return true })
	try(true, func(s *handOver) bool { // Settle passes, which no store takes to become visible
		if s.visible, s.unsettled = s.written, false; s.timer {
			s.drainListed()
		}
		s.timer = false
		return true
	})
	try(false, func(s *handOver) bool { s.drainListed(); return true })
	try(false, func(s *handOver) bool { s.drain(s.visible); return true }) // a wait for this peer
	try(false, func(s *handOver) bool { return s.sweep(without) })
	return next, moves
}

// strands reports whether some order leaves the parked goroutine asleep for good.
func strands(without guard) bool {
	seen, open := map[handOver]bool{}, []handOver{{}, {watched: true, listed: true}}
	for len(open) > 0 {
		s := open[len(open)-1]
		if open = open[:len(open)-1]; seen[s] {
			continue
		}
		next, moves := s.successors(without)
		if !moves && s.parker != finished {
			return true
		}
		seen[s], open = true, append(open, next...)
	}
	return false
}

func TestNoOrderOfTheHandOverStrandsAParkedRank(t *testing.T) {
	if strands(allGuards) {
		t.Error("a message can be missed")
	}
	for without := allGuards + 1; without < guards; without++ {
		if !strands(without) {
			t.Errorf("nothing goes wrong without guard %d", without)
		}
	}
}
