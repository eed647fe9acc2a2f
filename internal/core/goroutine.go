package core

import (
	"regexp"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A call on a nil communicator does not say which rank made it. Its error may still be
// fatal, or concern observers, so the goroutines of such ranks are listed by their ids.
var (
	enrolledGoroutines sync.Map // id to *Rank
	enrolledRanks      atomic.Int64
)

// goroutineIDs matches the id of the goroutine in a stack trace, and that of its creator.
var goroutineIDs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^| in )goroutine (\d+)`) })

// enrollGoroutine lists the caller as r's, and returns what undoes that.
func (r *Rank) enrollGoroutine() (undo func()) {
	id := string(goroutineIDs().FindSubmatch(debug.Stack())[1])
	if _, known := enrolledGoroutines.LoadOrStore(id, r); known {
		return func() {}
	}
	enrolledRanks.Add(1)
	return func() {
		enrolledGoroutines.Delete(id)
		enrolledRanks.Add(-1)
	}
}

// rankOfGoroutine returns the enrolled rank whose body the caller runs, or whose body started the caller.
func rankOfGoroutine() *Rank {
	if enrolledRanks.Load() == 0 {
		return nil
	}
	for _, match := range goroutineIDs().FindAllSubmatch(debug.Stack(), 2) {
		if r, ok := enrolledGoroutines.Load(string(match[1])); ok {
			return r.(*Rank)
		}
	}
	return nil
}
