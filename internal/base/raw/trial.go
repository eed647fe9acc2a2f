package raw

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// A Trial finds out whether data for another core is better written past the caches. That takes half the time
// between cores that share no cache, and 1.5 times as long between those that do. Threads move, and a
// virtual machine hides which cores it has. So the writer times its copies, and now and then tries the other way.
//
// It is safe for concurrent use, and may then miss a measurement.
type Trial struct {
	turn             atomic.Uint32
	sources          atomic.Uint64 // a bit for each slice that StreamsFrom has seen lately
	cached, streamed atomic.Uint32 // nanoseconds for a MiB; 0 until measured
}

const (
	firstTrial, trialEvery = 64, 512
	// trialTurns is more than one, because the first copy finds the lines where the other way has left them.
	trialTurns = 3
	// maxSources is how many slices a program may send in turn.
	maxSources = 24
)

// Streams reports whether the next copy should use [Stream].
func (t *Trial) Streams() bool {
	isTrial := (t.turn.Add(1)-1-firstTrial)%trialEvery < trialTurns
	return CanStream() && t.streamIsQuicker() != isTrial
}

// streamIsQuicker allows for the reader, who has to fetch a stream from memory.
func (t *Trial) streamIsQuicker() bool {
	streamed := t.streamed.Load()
	return streamed != 0 && streamed+streamed/2+streamed/4 < t.cached.Load()
}

// StreamsFrom is Streams where the other way is one copy from slice to slice. That is slow only if the program
// uses the data between messages, which it may not do with every slice. So a new one gets a trial.
func (t *Trial) StreamsFrom(source []byte) bool {
	const goldenRatio = 0x9e3779b97f4a7c15
	if seen, bit := t.sources.Load(), uint64(1)<<(uint64(Address(source))*goldenRatio>>58); seen&bit == 0 {
		if bits.OnesCount64(seen) == maxSources {
			seen = 0
		}
		if t.sources.Store(seen | bit); t.streamIsQuicker() {
			t.turn.Store(firstTrial)
		}
	}
	return t.Streams()
}

// Took records a copy of size bytes. An estimate rises only slowly, since any copy may be interrupted.
func (t *Trial) Took(d time.Duration, size int, streamed bool) {
	estimate := &t.cached
	if streamed {
		estimate = &t.streamed
	}
	now := min(float64(d)*(1<<20)/float64(size), math.MaxInt32)
	if before := estimate.Load(); before != 0 {
		now = min(now, 1.125*float64(before))
	}
	estimate.Store(uint32(now))
}
