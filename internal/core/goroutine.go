package core

import (
	"regexp"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A call on a nil communicator does not say which rank made it. Observers still have
// to hear of its error, so the goroutines of watched ranks are listed by their ids.
var (
	watchedGoroutines sync.Map // id to watch
	watchedRanks      atomic.Int64
)

// goroutineIDs matches the id of the goroutine in a stack trace, and that of its creator.
var goroutineIDs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^| in )goroutine (\d+)`) })

// enrollGoroutine lists the caller as r's, if r is watched, and returns what undoes that.
func (r *Rank) enrollGoroutine() (undo func()) {
	if r.watch == nil {
		return func() {}
	}
	id := string(goroutineIDs().FindSubmatch(debug.Stack())[1])
	watchedGoroutines.Store(id, r.watch)
	watchedRanks.Add(1)
	return func() {
		watchedGoroutines.Delete(id)
		watchedRanks.Add(-1)
	}
}

// watchOfGoroutine returns the watch of the rank whose body the caller runs, or whose body started the caller.
func watchOfGoroutine() watch {
	if watchedRanks.Load() == 0 {
		return nil
	}
	for _, match := range goroutineIDs().FindAllSubmatch(debug.Stack(), 2) {
		if w, ok := watchedGoroutines.Load(string(match[1])); ok {
			return w.(watch)
		}
	}
	return nil
}
