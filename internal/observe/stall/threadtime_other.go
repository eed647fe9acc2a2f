//go:build !linux

package stall

import "time"

var started = time.Now()

// threadTime returns a time that rises at least as fast as this thread's CPU time.
func threadTime() time.Duration { return time.Since(started) }
