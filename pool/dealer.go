package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/mpi"
)

const (
	// maxDeaths is how many workers may die with a task in hand before it is given up.
	maxDeaths = 3
	// renewEvery is how often the dealer renews its receive while tasks have deadlines. A job
	// in which no call begins or ends is reported as deadlocked, but this one will go on by itself.
	renewEvery = 250 * time.Millisecond
)

// ErrGivenUp is the error of a task with which three workers in turn have died.
var ErrGivenUp = errors.New("given up")

// A client is the program's side of a call, at rank 0. It takes and gives encoded values.
type client struct {
	count int // of the tasks, or unknown
	// next adds a task to a list, and reports whether there was one.
	next func(*values) bool
	// done takes the outcome of a task. The result is nil if there is none.
	done           func(index int, result []byte, err error) error
	checkSignature func(signature) error
	converter
}

const unknown = -1

// A dealer hands out the tasks, at rank 0. Only the goroutine of the call uses it.
type dealer struct {
	client
	roster
	recruiter
	comm    *mpi.Comm
	crew    *crew // rank 0's
	line    progressLine
	journal *journal // or nil

	taken        int // tasks from the client
	drained      bool
	backlog      backlog
	hasDeadlines bool

	stopping bool
	verdict  error
}

// deal returns once every living rank has said farewell, or the job has failed.
func deal(c *mpi.Comm, k *crew, program client) error {
	d := &dealer{client: program, roster: newRoster(k.comm), comm: k.comm, crew: k, line: progressLine{to: k.progress, total: program.count}}
	defer d.line.end()
	defer func() {
		if d.present > 0 { // the job has failed, or the program's iterator or done has panicked
			k.breakUp(errors.New("rank 0 stopped dealing"))
		}
	}()
	defer func() { _ = d.closeJournal() }() // if it is still open, the call has failed already
	if k.elastic && d.survives {            // no other job gets newcomers
		if err := d.startRecruiting(); err != nil {
			d.stop(err)
		} else {
			defer d.endRecruiting()
		}
	}
	if k.journalPath != "" && k.tasks.Err() == nil {
		if err := d.resume(); err != nil {
			d.stop(d.journalError(err))
		}
	}
	for wake := (time.Time{}); d.present > 0; wake = d.advance() {
		switch r, rank, err := d.receive(wake); {
		case err == nil:
			d.take(r, d.ranks[rank])
		case errors.Is(err, errNoReport):
		case errors.Is(err, mpi.ErrProcFailed) && c.Context().Err() == nil:
			// There may be no new death: a receive also fails if it matches a report that a dead rank left half sent.
			if d.takeBackFromDead(); d.ranks[0].dead {
				return err
			}
		default:
			return err
		}
	}
	return d.verdict
}

var errNoReport = errors.New("no report came in time")

// receive waits for a report. If wake is not zero, it gives up then with errNoReport, as it does after news from elastic.go.
func (d *dealer) receive(wake time.Time) (r report, rank int, err error) {
	if renew := time.Now().Add(renewEvery); d.hasDeadlines && (wake.IsZero() || renew.Before(wake)) {
		wake = renew
	}
	c, ctx := d.comm, d.crew.broken
	if !wake.IsZero() {
		var cancel func()
		ctx, cancel = context.WithDeadlineCause(ctx, wake, errNoReport)
		defer cancel()
	}
	var interrupt context.CancelCauseFunc
	if d.news != nil {
		ctx, interrupt = context.WithCancelCause(ctx)
		defer interrupt(nil)
	}
	if ctx != d.crew.broken {
		c = c.WithContext(ctx)
	}
	// Waiting on the channel, and not in Wait, leaves the CPU to this rank's workers.
	incoming := mpi.IrecvValue[report](c, mpi.AnySource, tagReport)
	select {
	case <-incoming.Request().Done():
	case news := <-d.news:
		interrupt(errNoReport)
		defer news()
	}
	r, status, err := incoming.Wait()
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && errors.Is(context.Cause(ctx), errNoReport) {
		err = errNoReport
	}
	return r, status.Source, err
}

// advance deals what it can, and ends the call if nothing is left. It returns when to try again if no report comes, or the zero time.
func (d *dealer) advance() (wake time.Time) {
	if d.spares() && time.Now().After(d.spareUntil) {
		d.spareUntil = time.Time{}
		d.chooseOpenRanks()
	}
	if !d.stopping {
		if wake = d.dealToIdle(); d.spares() && (wake.IsZero() || d.spareUntil.Before(wake)) {
			wake = d.spareUntil
		}
	}
	if d.drained && d.backlog.len() == 0 && d.busy == 0 {
		d.stop(nil)
	}
	if d.stopping {
		for _, w := range d.idle {
			_ = mpi.SendValue(w.rank.comm, batch{Dismissed: true}, w.rank.address, tagFirstWorker+w.number) // a worker that has died needs no dismissal
		}
		d.idle = d.idle[:0]
	}
	return wake
}

// stop ends the call with err, which is nil if all is done. Only the first counts.
func (d *dealer) stop(err error) {
	if d.stopping {
		return
	}
	err = cmp.Or(err, d.closeJournal())
	if d.stopping, d.verdict = true, err; d.stopRecruiting != nil {
		d.stopRecruiting()
	}
	d.crew.stopTasks(err)
	for _, rank := range d.ranks {
		if !rank.dead && rank.comm != nil {
			d.sendVerdict(rank)
		}
	}
}

func (d *dealer) sendVerdict(rank *rankState) {
	_ = mpi.SendValue(rank.comm, errwire.Of(d.verdict), rank.address, tagVerdict) // the next receive tells of a death
}

func (d *dealer) take(r report, rank *rankState) {
	// Rank 0's own cause comes first, and has not been reduced to an errwire.Error.
	if cause := context.Cause(d.crew.tasks); cause != nil && d.crew.broken.Err() == nil {
		d.stop(errwire.Safe(cause))
	}
	if rank.dead {
		return // its tasks have gone to others
	}
	if rank.aliveAfter = d.deaths; r.Stop != nil {
		d.stop(r.Stop)
	}
	switch {
	case r.Greeting != nil:
		if err := d.checkSignature(r.Greeting.Types); err != nil {
			d.stop(fmt.Errorf("at rank %d: %w", rank.number, err))
		}
		d.enrol(rank, r.Greeting)
		d.hasDeadlines = d.hasDeadlines || r.Greeting.HasDeadline
	case r.Results != nil:
		d.takeResults(r.Results, rank.workers[r.Results.Worker])
	case r.LateReturn:
		rank.abandoned--
		d.chooseOpenRanks()
	case r.Farewell:
		rank.left = true
		d.present--
	}
}

func (d *dealer) takeResults(r *results, w *workerState) {
	start, ran, failed := time.Now(), r.Values.len(), r.Failure != nil
	successes := ran
	if failed {
		successes--
	}
	d.keep(w, &r.Values, successes)
	for i := range w.tasks {
		switch t := &w.tasks[i]; {
		case i < successes:
			d.deliver(t.index, r.Values.at(i), nil)
		case i >= ran || t.fail(w.rank.number, w.rank.retries):
			d.backlog.put(*t, w.inputs.at(i))
		default:
			d.deliver(t.index, r.Values.at(i), r.Failure)
		}
	}
	d.release(w)
	d.updateHealth(w, successes, failed)
	d.idle = append(d.idle, w)
	w.resizeBatches(ran, failed, w.dealing+r.Took+time.Since(start))
	if r.Abandoned {
		w.rank.abandoned++
		d.chooseOpenRanks()
	}
}

// release forgets w's batch.
func (d *dealer) release(w *workerState) {
	d.setBusy(w, false)
	w.tasks = w.tasks[:0]
	w.inputs.reset()
}

func (d *dealer) deliver(index int, result []byte, err error) {
	if d.stopping {
		return
	}
	d.line.count()
	if err = d.done(index, result, err); err != nil {
		d.stop(errwire.Safe(err))
	}
}

// takeBackFromDead takes back the tasks of the communicator's ranks that have died.
func (d *dealer) takeBackFromDead() {
	var dead []*rankState
	for _, number := range ranksIn(d.comm.AckFailed(), d.comm) {
		dead = append(dead, d.ranks[number])
	}
	d.takeBackFrom(dead)
}

// ranksIn returns the ranks in c of a group of its members.
func ranksIn(g mpi.Group, c *mpi.Comm) []int {
	members := make([]int, g.Size())
	for i := range members {
		members[i] = i
	}
	ranks, _ := g.TranslateRanks(members, c.Group()) // these are all its members
	return ranks
}

func (d *dealer) takeBackFrom(dead []*rankState) {
	for _, rank := range dead {
		if !rank.dead {
			d.markDead(rank)
			for _, w := range rank.workers {
				if w.busy {
					d.takeBack(w)
				}
			}
		}
	}
}

func (d *dealer) takeBack(w *workerState) {
	for i, t := range w.tasks {
		if t.deaths++; t.deaths < maxDeaths {
			d.backlog.put(t, w.inputs.at(i))
		} else {
			d.deliver(t.index, nil, fmt.Errorf("%w, since %d workers in turn died with it", ErrGivenUp, maxDeaths))
		}
	}
	d.release(w)
}
