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
	ungreeted int            // living ranks of the call's communicator that have yet to greet
	present   int            // living ranks that have yet to say farewell, and goroutines of elastic.go that have yet to end
	deaths    int
	history   history

	processes  map[int]*processState // by number in the job
	recruiting bool                  // newcomers may come
	spareUntil time.Time             // while they may, the dealer's process gets no task before this
}

type processState struct {
	busy     int  // workers that have a batch
	isolated bool // it runs a suspect, and gets nothing else
}

type rankState struct {
	number   int
	comm     *mpi.Comm // that reaches it; nil until a newcomer has made the call
	address  int       // its rank in comm
	newcomer bool      // it is in an annex
	process  *processState
	workers  []*workerState // nil until its greeting
	retries  int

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
	survives := (*core.Comm)(c).Owner().Endpoint.Process().View().Survives()
	r := roster{survives: survives, ungreeted: c.Size(), processes: map[int]*processState{}}
	for address, rank := range r.add(c, 0) {
		rank.comm, rank.address = c, address
	}
	return r
}

// add enters the ranks of c from first on, and returns them. An annex's are from 1.
func (r *roster) add(c *mpi.Comm, first int) (added []*rankState) {
	inner := (*core.Comm)(c)
	table := inner.Owner().Endpoint.Process().Table()
	for _, worldRank := range inner.Group().Ranks()[first:] {
		p := table.Process(worldRank)
		if r.processes[p] == nil {
			r.processes[p] = new(processState)
		}
		added = append(added, &rankState{number: len(r.ranks) + len(added), process: r.processes[p], newcomer: first > 0})
	}
	r.ranks, r.present = append(r.ranks, added...), r.present+len(added)
	return added
}

func (r *roster) enrol(rank *rankState, g *greeting) {
	rank.retries = g.Retries
	for number := range g.Workers {
		rank.workers = append(rank.workers, &workerState{rank: rank, number: number, batchSize: 1})
	}
	r.idle = append(r.idle, rank.workers...)
	if !rank.newcomer {
		r.ungreeted--
	}
	r.chooseOpenRanks()
}

// markDead removes a rank that has died. Its workers keep their batches, for the dealer to take back.
func (r *roster) markDead(rank *rankState) {
	rank.dead = true
	r.deaths++
	if rank.comm != nil {
		r.spareUntil = time.Now().Add(replacementTime)
	}
	if rank.workers == nil && !rank.newcomer {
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
	if r.spares() {
		least = min(least, 1)
	}
	r.open = 0
	for _, rank := range r.ranks {
		if rank.open = !rank.dead && handicap(rank) == least; rank.open {
			r.open += len(rank.workers)
		}
	}
}

// spares reports whether the dealer's process leaves the tasks to a replacement.
func (r *roster) spares() bool { return r.recruiting && !r.spareUntil.IsZero() }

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
