package pool

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/mpi"
)

const (
	// handBackAfter is how long a batch may take before its remaining tasks go back to be dealt again.
	handBackAfter = 5 * batchTime
	// dealerTurn is how often rank 0's workers let the dealer run, which may share their only thread.
	dealerTurn = 200 * time.Microsecond
)

// A worker runs one task at a time, on a goroutine of its own.
type worker[In, Out any] struct {
	*crew
	work     func(context.Context, In) (Out, error)
	inputs   value.Codec[In]
	outputs  value.Codec[Out]
	results  results // of the batch in hand
	replaced bool    // another goroutine has taken over, since a task overran its deadline
}

func startWorkers[In, Out any](k *crew, work func(context.Context, In) (Out, error)) {
	k.workers.Add(k.workerCount)
	for number := range k.workerCount {
		w := &worker[In, Out]{crew: k, work: work, inputs: value.NewCodec[In](), outputs: value.NewCodec[Out](), results: results{Worker: number}}
		go w.run()
	}
}

// run serves the dealer, and breaks up the crew if that ends in any way but a dismissal.
func (w *worker[In, Out]) run() {
	err := errExited
	defer func() {
		if w.replaced {
			return
		}
		if err != nil {
			w.breakUp(err)
		}
		w.workers.Done()
	}()
	err = w.serve()
}

func (w *worker[In, Out]) serve() error {
	for {
		b, _, err := mpi.RecvValue[batch](w.comm, 0, tagFirstWorker+w.results.Worker)
		if err != nil || b.Dismissed {
			return err
		}
		w.runBatch(&b.Tasks)
		if err := w.send(report{Results: &w.results}); err != nil {
			return err
		}
	}
}

func (w *worker[In, Out]) runBatch(tasks *values) {
	r := &w.results
	r.Values.reset()
	r.Failure, r.Abandoned, r.Took = nil, false, 0
	start, turn := time.Now(), time.Duration(0)
	for i := 0; i < tasks.len() && r.Took < handBackAfter && w.tasks.Err() == nil; i++ {
		out, err := w.try(tasks.at(i))
		add(&r.Values, w.outputs, out)
		if r.Took = time.Since(start); err != nil {
			r.Failure = errwire.Of(err)
			return // so that the dealer hears of it now
		}
		if w.comm.Rank() == 0 && r.Took-turn > dealerTurn {
			turn = r.Took
			_, _, _ = w.comm.Iprobe(0, tagVerdict) // only to deliver the reports that have come
			runtime.Gosched()
		}
	}
}

// try runs a task once. A panic is that task's error.
func (w *worker[In, Out]) try(task []byte) (out Out, err error) {
	in, err := decode("its input", w.inputs, task)
	if err != nil {
		return out, err
	}
	ctx := w.tasks
	if w.deadline > 0 {
		var returned func()
		ctx, returned = w.startDeadline()
		defer returned()
	}
	defer w.comm.Region("pool task")()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return w.work(ctx, in)
}
