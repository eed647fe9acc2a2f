package pool

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

const (
	// batchTime is how long a batch should take: long beside a worker's wait for the next, which
	// can be a millisecond when the dealer shares its CPU with a task.
	batchTime = 30 * time.Millisecond
	maxBatch  = 4096
	// maxDeaths is how many workers may die with a task in hand before it is given up.
	maxDeaths = 3
)

// ErrGivenUp is the error of a task that three workers in turn died running.
var ErrGivenUp = errors.New("given up")

// A task is one that has no result yet.
type task[In any] struct {
	index  int
	in     In
	deaths int // of workers that had it alone
	// suspect says that a worker died with it. It then runs alone, so that a further death is known to be its doing.
	suspect bool
}

type workerID struct{ rank, number int }

// An assignment is a batch that a worker has, and the time that it took to encode and send.
type assignment[In any] struct {
	tasks   []task[In]
	sending time.Duration
}

// A rankState is what the dealer knows of a rank.
type rankState struct {
	workers, dismissed int // workers is 0 until its first report
	process            string
	dead               bool
}

// A dealer hands out the tasks, at rank 0. Only the goroutine of the call uses it.
type dealer[In, Out any] struct {
	comm   *mpi.Comm
	cancel context.CancelCauseFunc // stops rank 0's tasks
	next   func() (In, bool)
	done   func(int, Out, error) error
	line   progressLine

	taken, count int // tasks from the source, and its length if known
	drained      bool
	returned     []task[In] // to be dealt again
	inHand       map[workerID]assignment[In]
	idle         []workerID // they wait for a batch
	ranks        []rankState
	present      int // living ranks that have a worker yet to be dismissed
	batchSize    int

	stopping bool
	verdict  error
}

// deal returns once every living worker has been dismissed, or the job has failed.
func deal[In, Out any](ctx context.Context, cancel context.CancelCauseFunc, c *mpi.Comm, k *crew, tasks source[In], done func(int, Out, error) error, s settings) error {
	next, stop := iter.Pull(tasks.tasks)
	defer stop()
	d := &dealer[In, Out]{
		comm: c.WithContext(k.broken), cancel: cancel, next: next, done: done, count: tasks.count, line: progressLine{to: s.progress, total: tasks.count},
		inHand: map[workerID]assignment[In]{}, ranks: make([]rankState, c.Size()), present: c.Size(), batchSize: 1,
	}
	defer d.line.end()
	finished := false
	defer func() {
		if !finished { // the job has failed, or the user's iterator or done has panicked
			k.breakUp(errors.New("rank 0 stopped dealing"))
		}
	}()
	for ended := ctx.Done(); d.present > 0; d.dealToIdle() {
		// Waiting on the channel, and not in Wait, leaves the CPU to this rank's workers.
		incoming := mpi.IrecvValue[report[Out]](d.comm, mpi.AnySource, tagReport)
		for arrived := incoming.Request().Done(); arrived != nil; {
			select {
			case <-arrived:
				arrived = nil
			case <-ended:
				ended = nil
				d.stop(context.Cause(ctx))
			}
		}
		decodeStart := time.Now()
		switch r, status, err := incoming.Wait(); {
		case err == nil:
			r.Took += time.Since(decodeStart)
			d.take(&r, status.Source)
		case errors.Is(err, mpi.ErrType): // whose report it was is unknown, so no orderly end is possible
			return errors.Join(err, c.Revoke())
		case !errors.Is(err, mpi.ErrProcFailed) || c.Context().Err() != nil:
			return err
		default:
			// There may be no new death: a receive also fails if it matches a report that a dead rank left half sent.
			if d.buryDead(); d.ranks[0].dead {
				return err
			}
		}
	}
	finished = true
	return d.verdict
}

// stop ends the call with err, which is nil if all is done. Only the first counts.
func (d *dealer[In, Out]) stop(err error) {
	if d.stopping {
		return
	}
	d.stopping, d.verdict = true, err
	d.cancel(err)
	for rank := 1; rank < len(d.ranks); rank++ {
		if !d.ranks[rank].dead {
			_ = mpi.SendValue(d.comm, toRemote(err), rank, tagVerdict) // the next receive tells of a death
		}
	}
}

func (d *dealer[In, Out]) take(r *report[Out], rank int) {
	state, id := &d.ranks[rank], workerID{rank, r.Worker}
	if state.dead {
		return // its tasks have gone to others
	}
	if state.workers = r.Workers; r.Process != "" {
		state.process = r.Process
	}
	batch, took := d.inHand[id].tasks, r.Took+d.inHand[id].sending
	delete(d.inHand, id)
	if d.idle = append(d.idle, id); r.Stop != nil {
		d.stop(r.Stop.err())
	}
	for place, out := range r.Results {
		var err error
		if i := slices.IndexFunc(r.Failures, func(f failure) bool { return f.Place == place }); i >= 0 {
			err = r.Failures[i].Err.err()
		}
		d.deliver(batch[place].index, out, err)
	}
	d.returned = append(d.returned, batch[len(r.Results):]...)
	if n := len(r.Results); n > 0 {
		// It grows at most fourfold, since a few quick tasks say little of the rest.
		// The time for copying counts, so that large tasks and results make small batches.
		d.batchSize = max(1, min(maxBatch, 4*max(n, d.batchSize), int(int64(n)*int64(batchTime)/max(1, int64(took)))))
	}
}

func (d *dealer[In, Out]) deliver(index int, out Out, err error) {
	if d.stopping {
		return
	}
	if err != nil {
		err = fmt.Errorf("task %d: %w", index, err)
	}
	d.line.count()
	if err = d.done(index, out, err); err != nil {
		d.stop(err)
	}
}

// buryDead takes back the tasks of ranks that have died.
func (d *dealer[In, Out]) buryDead() {
	failed := d.comm.AckFailed()
	members := make([]int, failed.Size())
	for i := range members {
		members[i] = i
	}
	dead, _ := failed.TranslateRanks(members, d.comm.Group()) // these are all its members
	for _, rank := range dead {
		if state := &d.ranks[rank]; !state.dead {
			if state.dead = true; state.workers == 0 || state.dismissed < state.workers {
				d.present--
			}
		}
	}
	d.idle = slices.DeleteFunc(d.idle, func(id workerID) bool { return d.ranks[id.rank].dead })
	for id, batch := range d.inHand {
		if d.ranks[id.rank].dead {
			delete(d.inHand, id)
			d.takeBack(batch.tasks)
		}
	}
}

func (d *dealer[In, Out]) takeBack(batch []task[In]) {
	for _, t := range batch {
		if t.suspect = true; len(batch) == 1 {
			t.deaths++
		}
		if t.deaths < maxDeaths {
			d.returned = append(d.returned, t)
		} else {
			d.deliver(t.index, *new(Out), fmt.Errorf("%w, since %d workers died running it", ErrGivenUp, maxDeaths))
		}
	}
}

// dealToIdle gives each idle worker a batch or, once the call is stopping, its dismissal.
// Until then a worker with nothing to do is kept waiting, in case another dies.
func (d *dealer[In, Out]) dealToIdle() {
	d.idle = slices.DeleteFunc(d.idle, func(id workerID) bool {
		batch := d.batchFor(id)
		if len(batch) > 0 {
			d.send(id, batch)
		}
		return d.inHand[id].tasks != nil
	})
	// Success waits for every rank's first report, which may tell of a wrong argument.
	unheard := func(r rankState) bool { return r.workers == 0 && !r.dead }
	if d.drained && len(d.returned) == 0 && len(d.inHand) == 0 && !d.stopping && !slices.ContainsFunc(d.ranks, unheard) {
		d.stop(nil)
	}
	if !d.stopping {
		return
	}
	for _, id := range d.idle {
		_ = mpi.SendValue(d.comm, []In{}, id.rank, tagFirstWorker+id.number) // a worker that has died needs no dismissal
		state := &d.ranks[id.rank]
		if state.dismissed++; state.dismissed == state.workers {
			d.present--
		}
	}
	d.idle = d.idle[:0]
}

func (d *dealer[In, Out]) send(id workerID, batch []task[In]) {
	inputs := make([]In, len(batch))
	for i := range batch {
		inputs[i] = batch[i].in
	}
	start := time.Now()
	switch err := mpi.SendValue(d.comm, inputs, id.rank, tagFirstWorker+id.number); {
	case err == nil:
		d.inHand[id] = assignment[In]{batch, time.Since(start)}
	case errors.Is(err, mpi.ErrProcFailed): // it died idle, which the next receive tells
		d.returned = append(d.returned, batch...)
	default:
		d.stop(fmt.Errorf("the batch from task %d on: %w", batch[0].index, err))
	}
}

func (d *dealer[In, Out]) batchFor(id workerID) (batch []task[In]) {
	if d.stopping {
		return nil
	}
	size := d.batchSize
	if d.count != unknown { // the last batches shrink, so that the workers finish together
		size = min(size, 1+(d.count-d.taken+len(d.returned))/(2*(len(d.inHand)+len(d.idle))))
	}
	for i := len(d.returned) - 1; i >= 0 && len(batch) < size; i-- {
		t := d.returned[i]
		if t.suspect && (len(batch) > 0 || !d.mayRisk(id.rank)) {
			continue
		}
		if batch, d.returned = append(batch, t), slices.Delete(d.returned, i, i+1); t.suspect {
			return batch
		}
	}
	for start := time.Now(); len(batch) < size && !d.drained; {
		in, ok := d.next()
		if d.drained = !ok; ok {
			batch, d.taken = append(batch, task[In]{index: d.taken, in: in}), d.taken+1
		}
		if d.count == unknown && time.Since(start) > batchTime { // a slow stream's tasks must not wait for a full batch
			break
		}
	}
	return batch
}

// mayRisk reports whether a rank may get a task that could kill it: only if no living rank is farther from the dealer.
func (d *dealer[In, Out]) mayRisk(rank int) bool {
	distance := func(rank int) int {
		switch state := &d.ranks[rank]; {
		case rank == 0 || state.dead:
			return 0
		case state.process == d.ranks[0].process:
			return 1
		}
		return 2
	}
	own := distance(rank)
	for other := 1; other < len(d.ranks) && own < 2; other++ {
		if distance(other) > own {
			return false
		}
	}
	return true
}
