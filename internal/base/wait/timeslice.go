package wait

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// Go preempts a goroutine that has run for 10 ms. If that finds it in C, the runtime's monitor
// thread then wakes every 20 µs for a while, and takes the CPU from a rank each time.
const renewSliceAfter = 4 * time.Millisecond

// A TimeSlice is the time slice of whichever goroutine calls into C again and again.
type TimeSlice struct {
	calls atomic.Uint32 // may miss some
	began atomic.Int64
}

// Renew yields now and then, which starts a new slice. The caller holds no engine's lock.
func (s *TimeSlice) Renew() {
	calls := s.calls.Load() + 1
	if spin.Release32(&s.calls, calls); calls%16 == 0 {
		s.renewIfOld()
	}
}

func (s *TimeSlice) renewIfOld() {
	if now := Now(); now-time.Duration(s.began.Load()) > renewSliceAfter {
		s.began.Store(int64(now))
		runtime.Gosched()
	}
}
