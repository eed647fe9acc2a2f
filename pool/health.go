package pool

import (
	"math"
	"time"
)

// A worker that fails at once would get most of the tasks, since it is always free. So one that keeps
// failing, or has only failed, counts as sick. It rests before each batch, for longer each time.
const (
	sickLevel = 2 // see health.update
	firstRest = 400 * time.Microsecond
	maxRest   = 30 * time.Second
)

// A history shows how often tasks fail on workers that are in order.
type history struct {
	successes int
	failures  int // only those that a success of the same worker has followed
}

type health struct {
	streak    int  // failures in a row
	succeeded bool // ever
	sick      bool
	restUntil time.Time
}

// proven reports whether the worker's last task succeeded.
func (h *health) proven() bool { return h.succeeded && h.streak == 0 }

// update takes the outcome of a batch: some successes, and then perhaps a failure.
func (h *health) update(all *history, successes int, failed bool, now time.Time) {
	if successes > 0 {
		all.successes, all.failures = all.successes+successes, all.failures+h.streak
		*h = health{succeeded: true}
	}
	if !failed {
		return
	}
	h.streak++
	// The rest doubles with each level. Where tasks often fail by themselves, sound workers
	// have long streaks too, so the streak is measured against the usual one.
	level := float64(h.streak) / (1 + 2*float64(all.failures)/float64(max(1, all.successes)))
	if h.sick = level >= sickLevel || !h.succeeded; h.sick {
		h.restUntil = now.Add(time.Duration(min(float64(maxRest), float64(firstRest)*math.Exp2(level-sickLevel))))
	}
}
