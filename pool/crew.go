package pool

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/mpi"
)

// A crew is the workers of one rank.
type crew struct {
	settings
	comm *mpi.Comm // bound to broken

	tasks     context.Context
	stopTasks context.CancelCauseFunc
	// broken ends when the rank can no longer talk to the dealer, and ends all its calls on comm.
	broken  context.Context
	breakUp context.CancelCauseFunc

	workers     sync.WaitGroup
	lateReturns chan struct{} // gets a value when an abandoned task returns
}

// errExited breaks a crew in which a task has ended its goroutine.
var errExited = errors.New("a task ended its goroutine")

func newCrew(ctx context.Context, c *mpi.Comm, s settings) *crew {
	k := &crew{settings: s, lateReturns: make(chan struct{})}
	k.tasks, k.stopTasks = context.WithCancelCause(ctx)
	k.broken, k.breakUp = context.WithCancelCause(context.Background())
	k.comm = c.WithContext(k.broken)
	return k
}

// attend sends the rank's own reports, from its greeting to its farewell, and returns the verdict once the workers have ended.
func (k *crew) attend(types signature) error {
	verdict, err := k.awaitVerdict(types)
	if err != nil {
		k.breakUp(err)
	}
	k.stopTasks(cmp.Or(verdict.Err(), context.Cause(k.broken)))
	k.workers.Wait()
	return cmp.Or(verdict.Err(), k.send(report{Farewell: true}))
}

// awaitVerdict does not poll, and so leaves the rank's CPU to the workers.
func (k *crew) awaitVerdict(types signature) (*errwire.Error, error) {
	incoming := mpi.IrecvValue[*errwire.Error](k.comm, 0, tagVerdict)
	err := k.send(report{Greeting: &greeting{k.workerCount, k.retries, k.deadline > 0, types}})
	for stopped := k.tasks.Done(); err == nil; {
		select {
		case <-incoming.Request().Done():
			verdict, _, err := incoming.Wait()
			return verdict, err
		case <-stopped:
			stopped, err = nil, k.send(report{})
		case <-k.lateReturns:
			err = k.send(report{LateReturn: true})
		}
	}
	return nil, err
}

// send gives the dealer a report. Once the tasks' context has ended, each report says so,
// and the dealer takes no result of a task that was cut short.
func (k *crew) send(r report) error {
	r.Stop = errwire.Of(context.Cause(k.tasks))
	if err := mpi.SendValue(k.comm, r, 0, tagReport); err != nil {
		k.breakUp(err)
	}
	return context.Cause(k.broken)
}

// disband comes after attend has returned. If a task ended its goroutine, as Abort does, then so does the rank.
func (k *crew) disband() {
	if k.breakUp(nil); errors.Is(context.Cause(k.broken), errExited) {
		runtime.Goexit()
	}
}
