package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

const (
	// handBackAfter is how long a batch may take before its remaining tasks go back to be dealt again.
	handBackAfter = 5 * batchTime
	// dealerTurn is how often rank 0's workers let the dealer run, which may share their only thread.
	dealerTurn = 200 * time.Microsecond
)

// A crew is the workers of one rank.
type crew struct {
	running sync.WaitGroup
	// broken ends when a worker can no longer talk to the dealer, and takes the others' calls with it.
	broken  context.Context
	breakUp context.CancelCauseFunc
}

// errExited breaks a crew in which a task has ended its goroutine.
var errExited = errors.New("a task ended its goroutine")

func startCrew[In, Out any](ctx context.Context, c *mpi.Comm, work func(context.Context, In) (Out, error), s settings) *crew {
	k := new(crew)
	k.broken, k.breakUp = context.WithCancelCause(context.Background())
	for number := range s.workers {
		w := worker[In, Out]{ctx, c.WithContext(k.broken), number, work, s}
		k.running.Go(func() {
			err := errExited
			defer func() {
				if err != nil {
					k.breakUp(err)
				}
			}()
			err = w.serve()
		})
	}
	return k
}

// wait returns the call's result once the workers have ended. If a task ended its
// goroutine, as Abort does, then so does the rank.
func (k *crew) wait(verdict error) error {
	k.running.Wait()
	cause := context.Cause(k.broken)
	if k.breakUp(nil); errors.Is(cause, errExited) {
		runtime.Goexit()
	}
	return cmp.Or(verdict, cause)
}

// awaitVerdict returns the error that rank 0 ends the call with. It does not poll, and so leaves the rank's CPU to the workers.
func awaitVerdict(c *mpi.Comm, k *crew) error {
	verdict := mpi.IrecvValue[remoteError](c.WithContext(k.broken), 0, tagVerdict)
	<-verdict.Request().Done()
	texts, _, err := verdict.Wait()
	if err != nil {
		k.breakUp(err)
		return context.Cause(k.broken)
	}
	return texts.err()
}

type worker[In, Out any] struct {
	ctx    context.Context // of the tasks
	comm   *mpi.Comm
	number int
	work   func(context.Context, In) (Out, error)
	settings
}

func (w *worker[In, Out]) serve() error {
	r := report[Out]{Process: fmt.Sprint(w.comm.ProcessorName(), "/", os.Getpid())}
	for {
		if r.Worker, r.Workers = w.number, w.workers; r.Stop == nil {
			r.Stop = toRemote(context.Cause(w.ctx))
		}
		err := mpi.SendValue(w.comm, r, 0, tagReport)
		if errors.Is(err, mpi.ErrType) { // a result cannot be sent, and the dealer still expects a report
			err = mpi.SendValue(w.comm, report[Out]{Worker: w.number, Workers: w.workers, Stop: toRemote(err)}, 0, tagReport)
		}
		if err != nil {
			return err
		}
		batch, _, err := mpi.RecvValue[[]In](w.comm, 0, tagFirstWorker+w.number)
		switch r = (report[Out]{Results: r.Results[:0]}); {
		case errors.Is(err, mpi.ErrType):
			r.Stop = toRemote(err)
		case err != nil || len(batch) == 0:
			return err
		default:
			w.runBatch(batch, &r)
		}
	}
}

func (w *worker[In, Out]) runBatch(batch []In, r *report[Out]) {
	start, turn := time.Now(), time.Duration(0)
	for place := 0; place < len(batch) && r.Took < handBackAfter && w.ctx.Err() == nil; place++ {
		out, err := w.try(batch[place])
		for retry := 0; err != nil && retry < w.retries && w.ctx.Err() == nil; retry++ {
			out, err = w.try(batch[place])
		}
		if r.Results, r.Took = append(r.Results, out), time.Since(start); err != nil {
			r.Failures = append(r.Failures, failure{place, toRemote(err)})
			return // so that the dealer hears of it now
		}
		if w.comm.Rank() == 0 && r.Took-turn > dealerTurn {
			turn = r.Took
			_, _, _ = w.comm.Iprobe(0, tagVerdict) // it finds nothing, but delivers the reports that have come
			runtime.Gosched()
		}
	}
}

// try runs a task once. A panic is that task's error.
func (w *worker[In, Out]) try(task In) (out Out, err error) {
	defer w.comm.Region("pool task")()
	ctx := w.ctx
	if w.deadline > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, w.deadline)
		defer cancel()
	}
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return w.work(ctx, task)
}
