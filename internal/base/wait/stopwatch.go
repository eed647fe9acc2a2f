package wait

import (
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// A stopwatch runs while any goroutine is between its start and its stop.
type stopwatch struct {
	mu      spin.Mutex // guards the rest
	running int        // goroutines
	since   time.Duration
	total   time.Duration // before since
}

func (s *stopwatch) start() {
	s.mu.Lock()
	if s.running++; s.running == 1 {
		s.since = Now()
	}
	s.mu.Unlock()
}

func (s *stopwatch) stop() {
	s.mu.Lock()
	if s.running--; s.running == 0 {
		s.total += Now() - s.since
	}
	s.mu.Unlock()
}

func (s *stopwatch) read() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running > 0 {
		return s.total + Now() - s.since
	}
	return s.total
}
