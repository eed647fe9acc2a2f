// Package pool runs tasks on all the ranks of a communicator.
//
//	squares, err := pool.Map(world, numbers, func(ctx context.Context, n int) (int, error) {
//		return n * n, nil
//	})
//
// Every rank makes the call. Rank 0 deals the tasks to workers as they come free, works
// too, and gets the results. Each task and result is copied when it is handed over, as by
// mpi.SendValue, so its memory may be reused at once.
//
// A task's panic is its error. Errors cross between ranks as text: errors.Is
// compares that, and knows the standard library's errors. errors.As finds none
// of the program's types, so put details in the result.
//
// Under -survive, rank 0's process runs no task while another process lives. The tasks
// of a worker that dies go to others, so a task may run more than once; its result
// is delivered once. A task that keeps killing its workers fails with [ErrGivenUp].
// If rank 0 dies, the call returns mpi.ErrProcFailed everywhere else.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// Map returns work's result for each task, in the order of the tasks. Only rank 0's
// tasks are read, and the other ranks get nil. The first task that fails, or the end of
// c's context, cancels the context of the running tasks, and every rank returns that error.
func Map[In, Out any](c *mpi.Comm, tasks []In, work func(context.Context, In) (Out, error), opts ...Option) ([]Out, error) {
	defer c.Region("pool.Map")()
	var results []Out
	if c != nil && c.Rank() == 0 {
		results = make([]Out, len(tasks))
	}
	count := len(tasks)
	next := func() (in In, ok bool) {
		if ok = len(tasks) > 0; ok {
			in, tasks = tasks[0], tasks[1:]
		}
		return in, ok
	}
	done := func(index int, out Out, err error) error {
		results[index] = out
		return err
	}
	if err := run(c, clientOf(count, next, done), work, opts); err != nil {
		return nil, (*core.Comm)(c).Return(fmt.Errorf("pool: Map: %w", err))
	}
	return results, nil
}

// Each is Map for a stream of any length, in bounded memory. It calls done at rank 0
// once for each task, as the results come, with the task's place in the stream. If done
// returns an error, the rest is stopped, and every rank returns that error; if it returns
// nil for a task that failed, the rest goes on. A nil done stops at the first task that fails.
//
// tasks and done run in turn, and never at the same time. While either blocks, no task
// is dealt and no result is delivered, so tasks must not wait for something that done does.
func Each[In, Out any](c *mpi.Comm, tasks iter.Seq[In], work func(context.Context, In) (Out, error),
	done func(index int, out Out, err error) error, opts ...Option) error {
	defer c.Region("pool.Each")()
	if done == nil {
		done = func(_ int, _ Out, err error) error { return err }
	}
	if tasks == nil {
		tasks = func(func(In) bool) {}
	}
	next, stop := iter.Pull(tasks)
	defer stop()
	if err := run(c, clientOf(unknown, next, done), work, opts); err != nil {
		return (*core.Comm)(c).Return(fmt.Errorf("pool: Each: %w", err))
	}
	return nil
}

func clientOf[In, Out any](count int, next func() (In, bool), done func(int, Out, error) error) client {
	inputs, outputs := value.NewCodec[In](), value.NewCodec[Out]()
	return client{
		count: count,
		next: func(tasks *values) bool {
			in, ok := next()
			if ok {
				add(tasks, inputs, in)
			}
			return ok
		},
		done: func(index int, result []byte, err error) error {
			var out Out
			if result != nil {
				var decodeErr error
				out, decodeErr = decode("its result", outputs, result)
				err = cmp.Or(err, decodeErr)
			}
			if err != nil {
				err = fmt.Errorf("task %d: %w", index, err)
			}
			return done(index, out, err)
		},
		checkSignature: checkSignature[In, Out],
		converter:      codecs[In, Out]{inputs, outputs},
	}
}

func run[In, Out any](parent *mpi.Comm, program client, work func(context.Context, In) (Out, error), opts []Option) error {
	s, err := settingsOf(opts)
	if work == nil {
		err = fmt.Errorf("%w: the function for the work is nil", mpi.ErrArg)
	}
	if parent.IsInter() {
		return fmt.Errorf("%w: it is an intercommunicator; Merge it first", mpi.ErrComm)
	}
	if skip, skipErr := skips(parent, s.elastic); skip || skipErr != nil {
		return cmp.Or(err, skipErr)
	}
	c, commErr := privateCopy(parent)
	if commErr != nil {
		return commErr
	}
	k := newCrew(parent.Context(), c, s)
	if err != nil { // a rank with a wrong argument still takes part, so that the others hear of it
		k.stopTasks(err)
	}
	types := signatureOf[In, Out]()
	startWorkers(k, work)
	if c.Rank() == 0 {
		attended := make(chan error, 1)
		go func() { attended <- k.attend(types) }()
		err = deal(c, k, program)
		err = cmp.Or(err, <-attended)
	} else {
		err = k.attend(types)
	}
	k.disband()
	return errors.Join(leaveTogether(c, err), c.Free())
}

// leaveTogether shrinks away the workers that died during the call, even unnoticed, so that their deaths
// do not fail the job. No rank leaves before that, so a later death does. It returns err if that is not nil.
func leaveTogether(c *mpi.Comm, err error) error {
	survivors, shrinkErr := privateCopy(c)
	if shrinkErr == nil {
		shrinkErr = survivors.Free()
	}
	return cmp.Or(err, shrinkErr)
}

// privateCopy returns a communicator of the living ranks of parent, which must include its rank 0.
func privateCopy(parent *mpi.Comm) (*mpi.Comm, error) {
	c, err := parent.WithContext(context.Background()).Shrink()
	if err != nil {
		return nil, err
	}
	if first, _ := c.Group().TranslateRanks([]int{0}, parent.Group()); first[0] != 0 { // 0 is in every group
		return nil, errors.Join(fmt.Errorf("%w: rank 0, which has the tasks, is dead; Shrink, and give them to the new rank 0", mpi.ErrProcFailed), c.Free())
	}
	return c, nil
}
