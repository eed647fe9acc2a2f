//go:build !linux

package trace

import "time"

func hostClock() (at time.Time, reading int64) {
	at = time.Now()
	return at, at.UnixNano()
}

// Clock identifies the clock of Now, which starts from the host's time of day.
func Clock(host string) string { return host }
