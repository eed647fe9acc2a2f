//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"math"
	"math/bits"
	"sync"
	"time"

	"github.com/mpjgo/mpj/xdev"
)

// Whether the library's algorithm beats ours depends on the library, the network and the call: on one host,
// its time ranges from 0.7 to 30 times ours. So each takes some of the first calls of a sort, which are timed.
// The next call's vote gives every rank the same times, and the faster algorithm takes all later calls.

const (
	trialCalls = 16 // half for each
	// A sort of call that is shorter than trialAtOnce has to come warmUpCalls times first, since a trial costs a native communicator.
	trialAtOnce = 64 << 10
	warmUpCalls = 16
)

// A runner is whose algorithm takes a call.
type runner uint8

const (
	byLibrary runner = iota
	byUs
)

// times has each runner's best, in nanoseconds for a MiB.
type times [2]uint64

// A sort is the calls that share a trial.
type sort struct {
	kind     Kind
	blocking bool
	log2     int // of the size
}

// A trial is one rank's record of a sort. Its calls begin in the same order at every rank.
type trial struct {
	mu      sync.Mutex // guards the rest
	calls   int        // that have begun, until one more than trialCalls; negative while warming up
	best    times
	decided bool
	winner  runner
	waiting []*xdev.Request // of later calls, which cannot begin until it is decided
}

// trialOf returns the trial for a call. The caller holds busy.
func (n *nativeComms) trialOf(k *call) *trial {
	s := sort{k.Kind, k.blocking, bits.Len(uint(k.Size))}
	if n.trials[s] == nil {
		if n.trials == nil {
			n.trials = map[sort]*trial{}
		}
		if n.trials[s] = (&trial{best: times{math.MaxUint64, math.MaxUint64}}); k.Size < trialAtOnce {
			n.trials[s].calls = -warmUpCalls
		}
	}
	return n.trials[s]
}

// A turn is a call's part in a trial.
type turn uint8

const (
	oursAtOnce turn = iota // with no vote
	timesLibrary
	timesOurs
	decides
	awaitsDecision
	triesLibrary // after the trial
)

// begin returns the next call's turn, and the times for its vote.
func (t *trial) begin(k *call) (turn, times) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.decided:
		return t.winner.turn(), t.best
	case t.calls > trialCalls:
		t.waiting = append(t.waiting, k.expect())
		return awaitsDecision, t.best
	}
	switch t.calls++; {
	case t.calls <= 0:
		return oursAtOnce, t.best
	case t.calls > trialCalls:
		return decides, t.best
	case t.calls <= trialCalls/2:
		return timesLibrary, t.best
	}
	return timesOurs, t.best
}

func (r runner) turn() turn {
	if r == byLibrary {
		return triesLibrary
	}
	return oursAtOnce
}

func (t *trial) record(r runner, took time.Duration, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.best[r] = min(t.best[r], uint64(float64(took)*(1<<20)/float64(size)))
}

// decide ends the trial with the slowest rank's times. Calls that overlap may leave a runner untimed at some rank, and then ours wins.
func (t *trial) decide(slowest times) runner {
	t.mu.Lock()
	if t.decided, t.winner = true, byUs; slowest[byLibrary] < slowest[byUs] && slowest[byUs] != math.MaxUint64 {
		t.winner = byLibrary
	}
	waiting, winner := t.waiting, t.winner
	t.waiting = nil
	t.mu.Unlock()
	for _, r := range waiting {
		r.Finish(nil)
	}
	return winner
}

// expect returns a request that the call's next wait step waits for.
func (k *call) expect() *xdev.Request {
	k.lock()
	r := k.endpoint.NewStepLocked(k.work)
	k.sends = append(k.sends, r)
	k.unlock()
	return r
}
