package trace

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// hostClock returns one moment, and what CLOCK_MONOTONIC showed then.
func hostClock() (at time.Time, reading int64) {
	best := time.Duration(1<<63 - 1)
	for range 8 { // the thread may be preempted between two readings
		var ts unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // the Go runtime depends on it too
		if took := time.Since(before); took < best {
			best, at, reading = took, before.Add(took/2), ts.Nano()
		}
	}
	return at, reading
}

// Clock identifies the clock of Now: the kernel's boot, and the time namespace's offset.
func Clock(host string) string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return host
	}
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // older kernels have no such namespaces
	return string(boot) + string(offsets)
}
