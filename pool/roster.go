package pool

import (
	"slices"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// A roster is what the dealer knows of the processes, ranks and workers.
type roster struct {
	ranks    []*rankState
	survives bool // the job runs under -survive

	idle      []*workerState // they wait for a batch, the longest first
	busy      int            // workers that have a batch
	busyWell  int            // those of them that are not sick
	open      int            // workers of open ranks
	ungreeted int            // living ranks that have yet to greet
	present   int            // living ranks that have yet to say farewell
	deaths    int
	history   history
}

type processState struct {
	busy     int  // workers that have a batch
	isolated bool // it runs a suspect, and gets nothing else
}

type rankState struct {
	number  int
	process *processState
	workers []*workerState // nil until its greeting
	retries int

	open       bool // it may get tasks
	dead, left bool
	sick       int // workers
	abandoned  int // tasks that overran their deadline, and still run
	aliveAfter int // roster.deaths when it was last heard from
}

type workerState struct {
	rank   *rankState
	number int
	health

	busy      bool
	tasks     []task // its batch
	inputs    values
	dealing   time.Duration // the dealer's time to make and send the batch
	batchSize int
}

func newRoster(c *mpi.Comm) roster {
	inner := (*core.Comm)(c)
	job := inner.Owner().Endpoint.Process()
	r := roster{survives: job.View().Survives(), ungreeted: c.Size(), present: c.Size()}
	processes := map[int]*processState{}
	for number, worldRank := range inner.Group().Ranks() {
		p := job.Table().Process(worldRank)
		if processes[p] == nil {
			processes[p] = new(processState)
		}
		r.ranks = append(r.ranks, &rankState{number: number, process: processes[p]})
	}
	return r
}

func (r *roster) enrol(rank *rankState, g *greeting) {
	rank.retries = g.Retries
	for number := range g.Workers {
		rank.workers = append(rank.workers, &workerState{rank: rank, number: number, batchSize: 1})
	}
	r.idle = append(r.idle, rank.workers...)
	r.ungreeted--
	r.chooseOpenRanks()
}

// markDead removes a rank that has died. Its workers keep their batches, for the dealer to take back.
func (r *roster) markDead(rank *rankState) {
	rank.dead = true
	r.deaths++
	if rank.workers == nil {
		r.ungreeted--
	}
	if !rank.left {
		r.present--
	}
	r.idle = slices.DeleteFunc(r.idle, func(w *workerState) bool { return w.rank == rank })
	r.chooseOpenRanks()
}

// chooseOpenRanks decides which ranks may get tasks. None does until all have greeted. Two kinds are left out if there are others:
// under -survive, those in the dealer's process, which a task could crash; and those whose only worker has abandoned
// a task that still runs, since the function for the work need not be safe for concurrent use there.
func (r *roster) chooseOpenRanks() {
	if r.ungreeted > 0 {
		return
	}
	handicap := func(rank *rankState) (h int) {
		if r.survives && rank.process == r.ranks[0].process {
			h += 2
		}
		if rank.abandoned > 0 && len(rank.workers) == 1 {
			h++
		}
		return h
	}
	least := handicap(r.ranks[0])
	for _, rank := range r.ranks {
		if !rank.dead {
			least = min(least, handicap(rank))
		}
	}
	r.open = 0
	for _, rank := range r.ranks {
		if rank.open = !rank.dead && handicap(rank) == least; rank.open {
			r.open += len(rank.workers)
		}
	}
}

func (r *roster) setBusy(w *workerState, busy bool) {
	change := -1
	if w.busy = busy; busy {
		change = 1
	} else {
		w.rank.process.isolated = false
	}
	r.busy += change
	w.rank.process.busy += change
	if !w.sick {
		r.busyWell += change
	}
}

// updateHealth updates the health of a worker that has just finished a batch.
func (r *roster) updateHealth(w *workerState, successes int, failed bool) {
	if w.sick {
		w.rank.sick--
	}
	if w.update(&r.history, successes, failed, time.Now()); w.sick {
		w.rank.sick++
	}
}

// suits reports whether no open rank is a better place for t than w.
func (r *roster) suits(w *workerState, t *task) bool {
	own := t.drawback(w.rank.number, w.sick)
	return own == 0 || !slices.ContainsFunc(r.ranks, func(other *rankState) bool {
		return other.open && t.drawback(other.number, other.sick == len(other.workers)) < own
	})
}
