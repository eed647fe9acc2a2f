// Package liveness tells a dead peer from one that is busy or was suspended.
//
// Go's scheduler can keep a goroutine waiting for tens of seconds, and a batch
// system can stop a whole job for hours, so no time limit here runs on the clock.
// [AwaitSilence] counts silence only while this process runs. A device never gives a peer
// up: it reports an xdev.Suspicion, and the runtime decides, with a [Scheduler] on each side.
package liveness

import "time"

// checks is how many checks in a row a peer must fail.
const checks = 8

// Period returns the time between two checks, or two beats, for a timeout.
func Period(timeout time.Duration) time.Duration { return max(timeout/checks, time.Millisecond) }

// AwaitSilence calls alive once in each Period. It returns true when that has been false
// for a whole timeout, and false when stop is closed. A timeout of zero, which
// means no limit, returns false at once.
//
// It counts calls and not time, so a suspension of this process is one period.
func AwaitSilence(timeout time.Duration, stop <-chan struct{}, alive func() bool) (silent bool) {
	if timeout <= 0 {
		return false
	}
	timer := time.NewTimer(Period(timeout))
	defer timer.Stop()
	for missed := 0; missed < checks; timer.Reset(Period(timeout)) {
		select {
		case <-stop:
			return false
		case <-timer.C:
		}
		if missed++; alive() {
			missed = 0
		}
	}
	return true
}

// AfterFunc is time.AfterFunc for time in which this process runs, as AwaitSilence counts it.
// Call the function that it returns at most once, to cancel f.
func AfterFunc(limit time.Duration, f func()) (cancel func()) {
	stop := make(chan struct{})
	go func() {
		if AwaitSilence(limit, stop, func() bool { return false }) {
			f()
		}
	}()
	return func() { close(stop) }
}
