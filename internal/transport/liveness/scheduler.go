package liveness

import (
	"runtime"
	"sync"
	"time"
)

// A Scheduler measures how long a goroutine of this process waits for its turn.
// The zero value is ready for Run, and is not responsive until that has run for a timeout.
type Scheduler struct {
	mu     sync.Mutex // guards the rest
	prompt int        // samples in a row that came on time
	due    time.Time  // the next sample is late after this
}

// Run takes a sample in each Period until stop is closed. A timeout of zero returns at once.
func (s *Scheduler) Run(timeout time.Duration, stop <-chan struct{}) {
	AwaitSilence(timeout, stop, func() bool {
		// A timer's goroutine runs ahead of the others. Yielding puts it at the back
		// of the queue, where one that waited for a socket is put.
		runtime.Gosched()
		s.mu.Lock()
		defer s.mu.Unlock()
		now := time.Now()
		if s.prompt++; !s.due.IsZero() && now.After(s.due) {
			s.prompt = 0
		}
		s.due = now.Add(Period(timeout) * 3 / 2)
		return true
	})
}

// Responsive reports whether the process was neither stopped nor too busy to answer
// its peers, at any time in the last timeout.
func (s *Scheduler) Responsive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prompt >= checks && time.Now().Before(s.due)
}
