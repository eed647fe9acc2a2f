// Package caller finds the rank that makes a call which has no communicator. The error of such a
// call may still be fatal, or concern the rank's observers.
package caller

import (
	"regexp"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Rank is a *core.Rank.
type Rank interface {
	// ExitIfFatal ends the job and the calling goroutine if err is fatal.
	ExitIfFatal(err error)
	// IsFatal reports whether its errors are.
	IsFatal() bool
}

var (
	ranks    sync.Map // from a key of the goroutine that runs a rank's body
	enrolled atomic.Int64

	running = struct {
		sync.Mutex
		jobs map[Rank]any // of every rank whose body runs
	}{jobs: map[Rank]any{}}
)

// Running notes that r's body runs, and returns what undoes that. job is the same for all ranks of a job.
func Running(r Rank, job any) (undo func()) {
	running.Lock()
	defer running.Unlock()
	running.jobs[r] = job
	return func() {
		running.Lock()
		defer running.Unlock()
		delete(running.jobs, r)
	}
}

// profilerLabels returns the address of the goroutine's labels. Each rank has its own, and its goroutines
// inherit them at any depth. The runtime promises to keep this name (go.dev/issue/67401).
//
//go:linkname profilerLabels runtime/pprof.runtime_getProfLabel
func profilerLabels() unsafe.Pointer

//go:linkname setProfilerLabels runtime/pprof.runtime_setProfLabel
func setProfilerLabels(unsafe.Pointer)

// WithLabels returns f, made to run under the calling goroutine's labels. A timer's goroutine inherits none.
func WithLabels(f func()) func() {
	labels := profilerLabels()
	return func() {
		setProfilerLabels(labels)
		f()
	}
}

// goroutineIDs matches the id of the goroutine in a stack trace, and that of its creator.
var goroutineIDs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^| in )goroutine (\d+)`) })

// Enroll lists the calling goroutine as r's, and returns what undoes that.
func Enroll(r Rank) (undo func()) {
	keys := []any{wait.GoroutineID()}
	if labels := profilerLabels(); labels != nil {
		keys = append(keys, labels)
	}
	var added []any
	for _, key := range keys {
		if _, known := ranks.LoadOrStore(key, r); !known {
			added = append(added, key)
		}
	}
	enrolled.Add(1)
	return func() {
		for _, key := range added {
			ranks.Delete(key)
		}
		enrolled.Add(-1)
	}
}

// Find returns the enrolled rank that the calling goroutine descends from, or nil.
func Find() Rank {
	if enrolled.Load() == 0 {
		return nil
	}
	if r, ok := ranks.Load(profilerLabels()); ok {
		return r.(Rank)
	}
	// The program may have set labels of its own.
	for _, match := range goroutineIDs().FindAllSubmatch(debug.Stack(), 2) {
		if r, ok := ranks.Load(string(match[1])); ok {
			return r.(Rank)
		}
	}
	return nil
}

// Return returns err, which may be nil, unless it is fatal to the calling rank.
// The caller holds no lock that it would not release in a deferred call.
func Return(err error) error {
	if err != nil {
		exitIfFatal(err)
	}
	return err
}

func exitIfFatal(err error) {
	r := Find()
	if r == nil {
		r = anyOfFatalJob()
	}
	if r != nil {
		r.ExitIfFatal(err)
	}
}

// anyOfFatalJob returns a rank if it does not matter which made a call: all that
// run in this process are of one job, and the errors of all are fatal. Else it returns nil.
func anyOfFatalJob() (found Rank) {
	if enrolled.Load() == 0 {
		return nil
	}
	running.Lock()
	defer running.Unlock()
	for r, job := range running.jobs {
		if !r.IsFatal() || found != nil && job != running.jobs[found] {
			return nil
		}
		found = r
	}
	return found
}
