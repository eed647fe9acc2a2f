// Package check is the observer behind -check. It fails a rank that misuses MPI, even
// if the program ignores the error. Each kind of rule has a file: errors.go, memory.go,
// gift.go, collective.go, window.go and, for what a rank leaves behind, leftovers.go.
//
// The runtime's part is to buffer no send and to end a deadlock, which exposes
// unsafe sends and lost messages.
package check

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/mpjgo/mpj/internal/observe/site"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// A checker observes one rank.
type checker struct {
	rank      *core.Rank
	monitor   *stall.Monitor
	fail      func(error)
	comparing sync.WaitGroup // the comparisons of non-blocking collectives
	revoked   sync.Once
	loans     loans

	mu            sync.Mutex // guards the rest
	pending       map[*operation]struct{}
	started       int // operations so far
	reads, writes claims
	gifts         gifts
	windows       map[uint64]madeWindow // those not freed, by their own communicators
	collectives   map[uint64]*operation // the blocking ones in progress, by communicator
	comparisons   map[uint64][]func()   // those that a goroutine has yet to finish, by communicator
	bsends        map[route]*site.Trace // the last on each route
}

// New returns the checker of a rank. It ends the job through fail.
func New(rank *core.Rank, monitor *stall.Monitor, fail func(error)) core.Observer {
	rank.CopiesGifts = true
	k := &checker{
		rank: rank, monitor: monitor, fail: fail, pending: map[*operation]struct{}{},
		windows: map[uint64]madeWindow{}, collectives: map[uint64]*operation{},
		comparisons: map[uint64][]func(){}, bsends: map[route]*site.Trace{},
		loans: loans{byWindow: map[*core.Win]map[int][]*loan{}},
	}
	return core.Observer{Enter: k.enter, Failed: k.failed, Opened: k.opened, Lent: k.lent, Completing: k.completing, Returned: k.returned}
}

// An operation is a checker's notes on one.
type operation struct {
	*core.Operation
	trace  site.Trace
	number int
	claims []*claim
	digest uint64 // of what it reads
}

// where names the operation, and the place in the program that started it.
func (op *operation) where() string {
	place, called := op.trace.Find()
	if called = cmp.Or(called, op.Name); op.Mode != core.Collective || op.Restart {
		called = op.Describe()
	}
	return called + " at " + cmp.Or(place, "an unknown place")
}

// finding words a misuse by the call that at leads to. If that is in a helper, a last line names the helper's callers.
func finding(at *site.Trace, format string, args ...any) error {
	err := fmt.Errorf("check: "+format, args...)
	if callers := at.Callers(); len(callers) > 0 {
		place, _ := at.Find()
		err = fmt.Errorf("%w\n  the call is at %s", err, site.Chain(place, callers))
	}
	return err
}

func (k *checker) report(at *site.Trace, format string, args ...any) {
	k.fail(finding(at, format, args...))
}

func (k *checker) enter(_ *core.Comm, _ core.Call, starts []*core.Operation) (leave func()) {
	for _, op := range starts {
		k.start(op)
	}
	return nil
}

func (k *checker) start(observed *core.Operation) {
	op := &operation{Operation: observed}
	op.trace.Take()
	k.mu.Lock()
	k.started++
	op.number = k.started
	k.pending[op] = struct{}{}
	k.noteBsendLocked(op)
	k.mu.Unlock()
	k.claimMemory(op)
	if op.Mode == core.Collective && !op.Restart {
		k.enterCollective(op)
	}
	op.OnEnd(func(_ core.Status, err error) { k.finish(op, err) })
}

func (k *checker) finish(op *operation, err error) {
	k.mu.Lock()
	delete(k.pending, op)
	if k.collectives[op.Comm.ID()] == op {
		delete(k.collectives, op.Comm.ID())
	}
	k.mu.Unlock()
	if k.releaseMemory(op, err); op.Given && err == nil {
		k.keepGift(op)
	}
	if !op.Blocking && isMisuse(err) {
		k.report(&op.trace, "%s: %w", op.where(), core.CauseOf(err))
	}
}
