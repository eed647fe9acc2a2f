//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include <unistd.h>
import "C"

import "time"

// MPI has no descriptor to sleep on, so a waiter must poll, and backs off between polls.
const (
	// backoffDivisor bounds the delay: polling late adds at most an eighth to a wait.
	backoffDivisor = 8
	// maxPause keeps an idle process well under 1% of a CPU.
	maxPause = 5 * time.Millisecond
	// TimerGrain is the shortest sleep that an idle Go scheduler can time.
	TimerGrain = time.Millisecond
)

// Pause returns how long to leave the library alone when nothing has happened for idle.
func Pause(idle time.Duration) time.Duration { return min(idle/backoffDivisor, maxPause) }

// Backoff sleeps for Pause(idle), or as little more as the kernel allows.
func Backoff(idle time.Duration) { C.usleep(C.useconds_t(Pause(idle).Microseconds() + 1)) }
