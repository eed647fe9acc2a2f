package pool

import (
	"errors"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// This file decides which idle worker gets which tasks.

const (
	// batchTime is how long a batch should take: long beside a worker's wait for the next, which
	// can be a millisecond when the dealer shares its CPU with a task.
	batchTime     = 30 * time.Millisecond
	maxBatch      = 4096
	maxBatchBytes = 16 << 20 // the task that passes this is the last
	// Retries may wait long for a rank that is busy. These bound their memory: no new task is dealt
	// while maxRetries or maxRetryBytes wait, unless those are fewer than retriesPerWorker for each worker.
	maxRetries       = 4096
	maxRetryBytes    = 64 << 20
	retriesPerWorker = 2
)

// dealToIdle gives batches to the idle workers. It returns when the first that it has left resting
// may have one, or the zero time. A worker with nothing to do is kept waiting, in case a task comes back.
func (d *dealer) dealToIdle() (again time.Time) {
	if d.ungreeted > 0 || d.drained && d.backlog.len() == 0 {
		return again
	}
	now := time.Now()
	d.dealTo(func(w *workerState) bool {
		rests := w.restUntil.After(now)
		if rests && (again.IsZero() || w.restUntil.Before(again)) {
			again = w.restUntil
		}
		return !rests
	})
	if !again.IsZero() && d.busyWell == 0 { // no healthy worker could take the tasks, so the sick need not rest
		d.dealTo(func(*workerState) bool { return true })
		return time.Time{}
	}
	return again
}

func (d *dealer) dealTo(available func(*workerState) bool) {
	// offer tries deal on each idle worker that may have a batch.
	offer := func(deal func(*workerState)) {
		for _, w := range d.idle {
			if w.rank.open && !w.rank.process.isolated && !d.stopping && available(w) {
				deal(w)
			}
		}
		d.idle = slices.DeleteFunc(d.idle, func(w *workerState) bool { return w.busy })
	}
	if len(d.backlog.suspects) > 0 {
		offer(d.dealSuspect)
	}
	// For each suspect that still waits, one process gets nothing until it is empty.
	// It is the same one each time, since its workers stay first among the idle.
	draining := map[*processState]bool{}
	// Where a sound worker has found no task, the others of its rank need not search.
	exhausted := map[*rankState]bool{}
	offer(func(w *workerState) {
		switch suspects, p := d.backlog.suspects, w.rank.process; {
		case draining[p] || exhausted[w.rank]:
		case len(draining) < len(suspects) && d.suits(w, &suspects[0]):
			draining[p] = true
		case !d.dealBatch(w) && !w.sick:
			exhausted[w.rank] = true
		}
	})
}

// dealSuspect gives w the first suspect if nothing else runs in w's process, so that a further death is known to be its doing.
func (d *dealer) dealSuspect(w *workerState) {
	if len(d.backlog.suspects) == 0 || w.rank.process.busy > 0 || !d.suits(w, &d.backlog.suspects[0]) {
		return
	}
	// Processes often die together, and the news of each comes apart. So a rank that has been
	// silent since the last death gets an empty batch first, and the suspect once it has answered.
	if w.rank.aliveAfter == d.deaths {
		w.give(takeOut(&d.backlog.suspects, 0))
	}
	d.send(w, time.Now())
	w.rank.process.isolated = true
}

// dealBatch gives w one retry or some new tasks, and reports whether there were any.
// A worker that may be sick gets new ones first, where a failure costs least.
func (d *dealer) dealBatch(w *workerState) bool {
	start := time.Now()
	if w.proven() && d.addRetry(w) || d.addNew(w, start) || !w.proven() && d.addRetry(w) {
		d.send(w, start)
		return true
	}
	return false
}

func (d *dealer) addRetry(w *workerState) bool {
	i := slices.IndexFunc(d.backlog.retries, func(t task) bool { return d.suits(w, &t) })
	if i >= 0 {
		d.backlog.retryBytes -= len(d.backlog.retries[i].input)
		w.give(takeOut(&d.backlog.retries, i))
	}
	return i >= 0
}

func (d *dealer) addNew(w *workerState, start time.Time) bool {
	if n := len(d.backlog.retries); n >= retriesPerWorker*d.open && (n >= maxRetries || d.backlog.retryBytes >= maxRetryBytes) {
		return false
	}
	size := w.batchSize
	if d.count != unknown { // the last batches shrink, so that the workers finish together
		size = min(size, 1+(d.count-d.taken+len(d.backlog.unstarted))/(2*d.open))
	}
	for len(w.tasks) < size && len(w.inputs.Data) < maxBatchBytes {
		if len(d.backlog.unstarted) > 0 {
			w.give(takeOut(&d.backlog.unstarted, 0))
			continue
		}
		if d.drained = d.drained || !d.next(&w.inputs); d.drained {
			break
		}
		w.tasks, d.taken = append(w.tasks, task{index: d.taken}), d.taken+1
		if d.count == unknown && time.Since(start) > batchTime { // a slow stream's tasks must not wait for a full batch
			break
		}
	}
	return len(w.tasks) > 0
}

// give adds a task from the backlog to w's next batch.
func (w *workerState) give(t task) {
	w.inputs.addEncoded(t.input)
	t.input = nil
	w.tasks = append(w.tasks, t)
}

// send sends w the batch that the dealer began to make at start.
func (d *dealer) send(w *workerState, start time.Time) {
	err := mpi.SendValue(w.rank.comm, batch{Tasks: w.inputs}, w.rank.address, tagFirstWorker+w.number)
	if err != nil && !errors.Is(err, mpi.ErrProcFailed) { // the next receive tells of a death
		d.stop(err)
		return
	}
	d.setBusy(w, true)
	w.dealing = time.Since(start)
}

// resizeBatches sets the size of w's next batch, from the time that n tasks of this one took.
// That includes the time for copying, so that large tasks and results make small batches.
func (w *workerState) resizeBatches(n int, failed bool, took time.Duration) {
	limit := min(maxBatch, 4*w.batchSize) // a few quick tasks say little of the rest
	if failed {
		limit = n // a failure ends a batch, so the tasks after it were sent in vain
	}
	w.batchSize = max(1, int(min(int64(limit), int64(n)*int64(batchTime)/max(1, int64(took)))))
}
