package pool

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// withDealer gives test a dealer of an endless stream. No worker runs, so the test decides each one's results, and their order.
func withDealer(t *testing.T, cfg mpi.Config, g greeting, test func(*dealer)) {
	t.Helper()
	mpitest.RunConfig(t, cfg, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			d := &dealer{roster: newRoster(c), comm: c, crew: newCrew(context.Background(), c, settings{}), client: client{
				count: unknown,
				next:  func(tasks *values) bool { add(tasks, value.NewCodec[int](), 0); return true },
				done:  func(int, []byte, error) error { return nil },
			}}
			for _, rank := range d.ranks {
				d.enrol(rank, &g)
			}
			test(d)
		}
		return c.Barrier()
	})
}

// finish has w run its whole batch, or fail at the first task, and then deals.
func finish(d *dealer, w *workerState, fails bool) {
	r := &results{Worker: w.number}
	for range w.tasks {
		if add(&r.Values, value.NewCodec[int](), 0); fails {
			r.Failure = errwire.Of(context.Canceled)
			break
		}
	}
	d.take(report{Results: r}, w.rank)
	d.advance()
}

func kill(d *dealer, rank *rankState) {
	d.markDead(rank)
	for _, w := range rank.workers {
		d.takeBack(w)
	}
	d.advance()
}

func hasSuspect(w *workerState) bool { return len(w.tasks) > 0 && w.tasks[0].deaths > 0 }

func TestASuspectRunsAloneInItsProcess(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		withDealer(t, mpi.Config{NP: 6, Instances: 3, Survive: true}, greeting{Workers: 3}, func(d *dealer) {
			d.advance()
			kill(d, d.ranks[2])
			ran := 0
			for step := 0; ran < 3 && step < 500; step++ {
				w := d.ranks[3+random.IntN(3)].workers[random.IntN(3)]
				if hasSuspect(w) {
					if ran++; w.rank.process.busy != 1 || len(w.tasks) != 1 {
						t.Errorf("seed %d: a suspect is in one of %d batches, of %d tasks", seed, w.rank.process.busy, len(w.tasks))
					}
				}
				if w.busy {
					w.batchSize = 1
					finish(d, w, false)
				}
			}
			if ran != 3 {
				t.Errorf("seed %d: %d of 3 suspects ran", seed, ran)
			}
		})
	}
}

func TestASuspectGoesOnlyToARankThatHasAnswered(t *testing.T) {
	withDealer(t, mpi.Config{NP: 3, Instances: 3, Survive: true}, greeting{Workers: 1}, func(d *dealer) {
		first, second := d.ranks[1].workers[0], d.ranks[2].workers[0]
		d.dealBatch(first)
		kill(d, first.rank)
		if !second.busy || len(second.tasks) > 0 {
			t.Errorf("a rank that may be dead got %d tasks; busy is %t", len(second.tasks), second.busy)
		} else if finish(d, second, false); !hasSuspect(second) {
			t.Error("it answered, and did not get the suspect")
		}
	})
}

// All ranks share a process, so rank 0 works too.
func TestRankZeroGetsNoSuspect(t *testing.T) {
	withDealer(t, mpi.Config{NP: 3, Survive: true}, greeting{Workers: 1}, func(d *dealer) {
		d.advance()
		kill(d, d.ranks[1])
		own, other := d.ranks[0].workers[0], d.ranks[2].workers[0]
		for step := 0; step < 4 && !hasSuspect(other); step++ {
			if w := []*workerState{own, other}[step%2]; w.busy {
				finish(d, w, false)
			}
			if hasSuspect(own) {
				t.Error("rank 0 got it")
			}
		}
		if !hasSuspect(other) {
			t.Error("rank 2 did not get it")
		}
	})
}

func TestASuspectThatReturnsIsCleared(t *testing.T) {
	suspect := task{deaths: maxDeaths - 1}
	if again := suspect.fail(1, 1); !again || suspect.deaths != 0 {
		t.Errorf("after an error it is %+v", suspect)
	}
}

func TestAFailureShrinksTheNextBatch(t *testing.T) {
	w := workerState{batchSize: maxBatch}
	if w.resizeBatches(3, true, time.Microsecond); w.batchSize != 3 {
		t.Errorf("the next batch has %d tasks", w.batchSize)
	}
}

// Rank 0 stays busy, while the others fail all that they get.
func TestWaitingRetriesAreBounded(t *testing.T) {
	withDealer(t, mpi.Config{NP: 3}, greeting{Workers: 1, Retries: 2}, func(d *dealer) {
		d.backlog.retryBytes = maxRetryBytes // as if the inputs were large
		d.done = func(index int, _ []byte, _ error) error {
			t.Errorf("task %d had its last try on a sick worker", index)
			return nil
		}
		for step := range 200 {
			w := d.ranks[1+step%2].workers[0]
			if w.restUntil = (time.Time{}); w.busy {
				finish(d, w, true)
			}
			d.advance()
		}
		if most := (retriesPerWorker + 1) * 3; len(d.backlog.retries) == 0 || d.taken > 2*most {
			t.Errorf("%d tasks were read, and %d wait for a retry", d.taken, len(d.backlog.retries))
		}
	})
}

// Rank 0 stays busy, while two in ten of rank 1's batches fail.
func TestWaitingRetriesIdleNoWorker(t *testing.T) {
	withDealer(t, mpi.Config{NP: 2}, greeting{Workers: 1, Retries: 2}, func(d *dealer) {
		w := d.ranks[1].workers[0]
		for step := 0; len(d.backlog.retries) < maxRetries; step++ {
			w.restUntil = time.Time{}
			if d.advance(); !w.busy {
				t.Errorf("it is idle while %d retries wait", len(d.backlog.retries))
				return
			}
			w.tasks = w.tasks[:1]
			finish(d, w, step%10 > 7)
			if w.batchSize = 1; step == 500 { // skip ahead
				d.backlog.retries = slices.Repeat(d.backlog.retries[:1], maxRetries-1)
			}
		}
		if w.restUntil = (time.Time{}); d.dealBatch(w) {
			t.Error("it got a task beyond the bound")
		}
	})
}

// Ranks 1 and 2 have worked, and now fail. One failure does not show that.
func TestAWorkerThatHasJustFailedGetsANewTask(t *testing.T) {
	withDealer(t, mpi.Config{NP: 3}, greeting{Workers: 1, Retries: 1}, func(d *dealer) {
		d.advance()
		first, second := d.ranks[1].workers[0], d.ranks[2].workers[0]
		first.succeeded, second.succeeded = true, true
		finish(d, first, true)
		if finish(d, second, true); len(second.tasks) != 1 || second.tasks[0].failures > 0 {
			t.Errorf("it got %+v", second.tasks)
		}
	})
}

func TestNoWorkerRestsWhenAllAreSick(t *testing.T) {
	withDealer(t, mpi.Config{NP: 2}, greeting{Workers: 1}, func(d *dealer) {
		d.advance()
		well, sick := d.ranks[0].workers[0], d.ranks[1].workers[0]
		sick.streak, well.streak = 99, 99
		if finish(d, sick, true); sick.busy {
			t.Error("a sick worker did not rest")
		}
		if finish(d, well, true); !sick.busy || !well.busy {
			t.Error("a worker rests, though no other does better")
		}
	})
}

func TestBatchesAreBoundedInBytes(t *testing.T) {
	withDealer(t, mpi.Config{NP: 1}, greeting{Workers: 1}, func(d *dealer) {
		d.count, d.next = 1000, func(tasks *values) bool { tasks.addEncoded(make([]byte, maxBatchBytes/2)); return true }
		w := d.ranks[0].workers[0]
		w.batchSize = 8
		if d.addNew(w, time.Now()); len(w.tasks) != 2 {
			t.Errorf("the batch has %d tasks", len(w.tasks))
		}
	})
}

func TestSoundWorkersRestLittleWhereTasksOftenFail(t *testing.T) {
	for _, share := range []float64{0.1, 0.5, 0.9} {
		random := rand.New(rand.NewPCG(1, 0))
		var all history
		var h health
		var now time.Time
		for all.successes < 10000 {
			if all.successes == 100 { // the history has formed
				now = time.Time{}
			}
			if random.Float64() >= share {
				h.update(&all, 1, false, now)
			} else if h.update(&all, 0, true, now); h.sick {
				now = h.restUntil
			}
		}
		if rest := now.Sub(time.Time{}) / 10000; rest > time.Millisecond {
			t.Errorf("where %v of the tasks fail, a worker rests %v for each success", share, rest)
		}
	}
}
