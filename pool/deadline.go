package pool

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/errwire"
)

// grace returns how long a task has to notice its deadline and return.
func grace(deadline time.Duration) time.Duration { return max(time.Second, deadline/10) }

// startDeadline returns the context of one try, and a function to call when the task has returned.
//
// Nothing can stop a goroutine. So if the task overruns its grace, a copy of the worker takes
// over on another one, and returned ends the old goroutine before it can touch the results.
func (w *worker[In, Out]) startDeadline() (ctx context.Context, returned func()) {
	ctx, cancel := context.WithTimeout(w.tasks, w.deadline)
	limit := max(w.deadline, w.deadline+grace(w.deadline)) // the sum may overflow
	successor := *w
	overrun := time.AfterFunc(limit, caller.WithLabels(successor.takeOver))
	return ctx, func() {
		if cancel(); overrun.Stop() {
			return
		}
		w.replaced = true
		select {
		case w.lateReturns <- struct{}{}:
		case <-w.broken.Done(): // as it is when the call is over
		}
		runtime.Goexit()
	}
}

// takeOver fails the task that is running, and goes on in its worker's place.
func (w *worker[In, Out]) takeOver() {
	r := &w.results
	add(&r.Values, w.outputs, *new(Out))
	r.Failure = errwire.Of(fmt.Errorf("%w: the task still runs %v after its deadline, and is abandoned", context.DeadlineExceeded, grace(w.deadline)))
	r.Abandoned, r.Took = true, r.Took+w.deadline
	_ = w.send(report{Results: r}) // an error breaks up the crew, which ends run
	w.run()
}
