//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include <unistd.h>
import "C"

import "time"

// MPI has no descriptor to sleep on, so a waiter must poll, and backs off between polls.
const (
	// backoffDivisor bounds the delay: polling late adds at most an eighth to a wait.
	backoffDivisor = 8
	// maxBackoff keeps an idle process well under 1% of a CPU.
	maxBackoff = 5 * time.Millisecond
	// TimerGrain is the shortest sleep that an idle Go scheduler can time.
	TimerGrain = time.Millisecond
)

// BackoffTime returns how long to leave the library alone when nothing has happened for idle.
func BackoffTime(idle time.Duration) time.Duration { return min(idle/backoffDivisor, maxBackoff) }

// Backoff sleeps for BackoffTime(idle), or as little more as the kernel allows.
func Backoff(idle time.Duration) { C.usleep(C.useconds_t(BackoffTime(idle).Microseconds() + 1)) }
