package mpi_test

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// pendingReceives posts n receives from the other of two ranks, with tags from 0.
func pendingReceives(c *mpi.Comm, n int) (reqs []*mpi.Request) {
	for tag := range n {
		reqs = append(reqs, mpi.Irecv(c, blank(1), 1-c.Rank(), tag))
	}
	return reqs
}

func TestWaitAndTestForms(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		reqs := append(pendingReceives(c, 6), nil)
		release := func(tags ...int) {
			noError(c.Barrier())
			for _, tag := range tags {
				noError(mpi.Send(c, []int{tag}, 1-c.Rank(), tag))
			}
		}
		index, _, done, err := mpi.TestAny(reqs...)
		expect(valueOf(index, err), mpi.Undefined)
		expect(done || valueOf(mpi.TestAll(reqs...)), false)
		some, done, err := mpi.TestSome(reqs...)
		expectAll(valueOf(some, err))
		expect(done, false)

		release(4)
		index, status, err := mpi.WaitAny(reqs...)
		expect(valueOf(index, err), 4)
		expect(status, mpi.Status{Source: 1 - c.Rank(), Tag: 4, Count: 1})
		expect(valueOf(reqs[4].Wait()), status)

		release(2)
		for done = false; !done; noError(err) {
			index, _, done, err = mpi.TestAny(reqs...)
		}
		expect(index, 2)

		release(3, 0)
		<-reqs[0].Done()
		expectAll(valueOf(mpi.WaitSome(reqs...)), 0, 3)

		release(5)
		for done = false; !done; noError(err) {
			some, done, err = mpi.TestSome(reqs...)
		}
		expectAll(some, 5)

		release(1)
		for done = false; !done; {
			done = valueOf(mpi.TestAll(reqs...))
		}
		for _, left := range [][]*mpi.Request{reqs, {nil, nil}, nil} {
			index, _, err = mpi.WaitAny(left...)
			expect(valueOf(index, err), mpi.Undefined)
			_, _, done, err = mpi.TestAny(left...)
			expect(valueOf(done, err), true)
			expectAll(valueOf(mpi.WaitSome(left...)))
			some, done, err = mpi.TestSome(left...)
			expect(valueOf(done, err) && some == nil, true)
		}
	})
}

func TestWaitAnyReturnsEachOnce(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		reqs := pendingReceives(c, 20)
		for tag := range 20 {
			reqs = append(reqs, mpi.Isend(c, []int{tag}, 1-c.Rank(), tag))
		}
		var seen []int
		for {
			index, _, err := mpi.WaitAny(reqs...)
			if valueOf(index, err) == mpi.Undefined {
				break
			}
			seen = append(seen, index)
		}
		slices.Sort(seen)
		expectAll(seen, series(0, 40)...)
	})
}

func TestWaitAllFinishesEveryRequest(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		got := blank(20000)
		err := mpi.WaitAll(mpi.Isend(c, got, 5, 0), mpi.Isend(c, got, 0, -1),
			mpi.Irecv(c, got, 1-c.Rank(), 0), mpi.Isend(c, series(0, len(got)), 1-c.Rank(), 0))
		expectError(err, mpi.ErrRank)
		expectError(err, mpi.ErrTag)
		expectAll(got, series(0, len(got))...)
	})
}

func TestPersistentRequests(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		left, right := cycle(c)
		for _, n := range sizes {
			out, in := blank(n), blank(n)
			recv, send := mpi.RecvInit(c, in, left, 0), mpi.SendInit(c, out, right, 0)
			noError(mpi.WaitAll(recv, send))
			for round := range 3 {
				copy(out, series(round+c.Rank(), n))
				noError(mpi.StartAll(recv, send))
				expectError(recv.Start(), mpi.ErrArg)
				<-recv.Done()
				expectAll(in, series(round+left, n)...)
				noError(mpi.WaitAll(recv, send))
			}
		}
		expectError(mpi.Isend(c, blank(1), mpi.ProcNull, 0).Start(), mpi.ErrArg)
		expectError(mpi.StartAll(nil), mpi.ErrArg)
	})
}

func TestCancel(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		for _, n := range sizes {
			for _, r := range []*mpi.Request{mpi.Irecv(c, blank(n), peer, 1), mpi.Issend(c, blank(n), peer, 2)} {
				r.Cancel()
				expectError(errorOf(r.Wait()), mpi.ErrCancelled)
			}
			expectQuiet(c)
		}
	})
}

// Whichever of a cancellation and a match comes first, the two sides agree on it.
func TestCancelRacesWithMatching(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		for round := range 100 {
			n := sizes[round%len(sizes)]
			data, r := series(round, n), (*mpi.Request)(nil)
			if c.Rank() == 0 {
				r = mpi.Issend(c, data, 1, round)
			}
			if round%3 == 0 {
				noError(c.Barrier())
			}
			if c.Rank() == 1 {
				data = blank(n)
				r = mpi.Irecv(c, data, 0, round)
			}
			if round%5 < 2 {
				noError(c.Barrier())
			}
			r.Cancel()
			matched := 1
			if _, err := r.Wait(); err != nil {
				expectError(err, mpi.ErrCancelled)
				matched = 0
			}
			expect(valueOf(mpi.AllreduceOne(c, matched, mpi.Sum)), 2*matched)
			if matched == 1 {
				expectAll(data, series(round, n)...)
			} else if c.Rank() == 1 {
				expectAll(data, blank(n)...)
			}
		}
		expectQuiet(c)
	})
}

func TestDoneIsClosedAfterWait(t *testing.T) {
	onRanks(t, 1, func(c *mpi.Comm) {
		r := mpi.Irecv(c, blank(1), 0, 0)
		early := r.Done()
		noError(mpi.Send(c, blank(1), 0, 0))
		noError(mpi.WaitAll(r))
		select {
		case <-r.Done():
		default:
			panic("Wait has returned, and Done is open")
		}
		<-early
	})
}

func TestWaitNeverReturnsARestartThatIsPending(t *testing.T) {
	onRanks(t, 1, func(c *mpi.Comm) {
		r, got := mpi.RecvInit(c, blank(1), 0, mpi.AnyTag), make(chan mpi.Status, 1)
		send := func() { noError(mpi.Send(c, blank(1), 0, 7)) }
		for range 50 {
			noError(r.Start())
			go func() { got <- valueOf(r.Wait()) }()
			runtime.Gosched()
			send()
			noError(mpi.WaitAll(r))
			noError(r.Start())
			runtime.Gosched()
			send()
			noError(mpi.WaitAll(r))
			expect(<-got, mpi.Status{Tag: 7, Count: 1})
		}
	})
}

// A request's state is reused once a Wait has its result, which the request must still give, also to goroutines that ask meanwhile.
func TestRequestsKeepTheirResults(t *testing.T) {
	const n = 500
	onRanks(t, 1, func(c *mpi.Comm) {
		var kept []*mpi.Request
		var others sync.WaitGroup
		for tag := range n {
			r := mpi.Irecv(c, make([]int, 3), 0, mpi.AnyTag)
			others.Go(func() {
				switch tag % 3 {
				case 0:
					<-r.Done()
				case 1:
					_, _, _ = mpi.WaitAny(r)
				}
				expect(valueOf(r.Wait()), mpi.Status{Tag: tag, Count: tag % 4})
			})
			noError(mpi.WaitAll(mpi.Isend(c, make([]int, tag%4), 0, tag), r))
			kept = append(kept, r)
		}
		others.Wait()
		for tag, r := range kept {
			expect(valueOf(r.Wait()), mpi.Status{Tag: tag, Count: tag % 4})
		}
		index, _, _ := mpi.WaitAny(kept...)
		expect(index, mpi.Undefined)
	})
}

// A Wait takes a request's record for the rank's next call, while other goroutines are about to lock it.
func TestGoroutinesThatShareARequestGetItsResult(t *testing.T) {
	const rounds = 20000
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		type numbered struct {
			*mpi.Request
			tag int
		}
		var current atomic.Pointer[numbered]
		var wrong atomic.Int64
		var others sync.WaitGroup
		current.Store(&numbered{tag: mpi.AnyTag})
		for range 2 {
			others.Go(func() {
				for r := current.Load(); r != nil; r = current.Load() {
					if status, done, err := r.Test(); err != nil || done && status.Tag != r.tag {
						wrong.Add(1)
					}
				}
			})
		}
		for tag := range rounds {
			r := mpi.Irecv(c, []int{0}, 0, tag)
			current.Store(&numbered{r, tag})
			noError(mpi.Send(c, []int{tag}, 0, tag))
			expect(valueOf(r.Wait()).Tag, tag)
		}
		current.Store(nil)
		others.Wait()
		expect(wrong.Load(), 0)
		return nil
	})
}

func TestHaloLoopsDoNotAllocateMuch(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector turns the pools off")
	}
	const rounds = 20000
	var before, after runtime.MemStats
	noError(runJob(mpi.Config{NP: 1}, checked(func(c *mpi.Comm) {
		in, out := make([]int, 8), make([]int, 8)
		runtime.ReadMemStats(&before)
		for range rounds {
			noError(mpi.WaitAll(mpi.Irecv(c, in, 0, 0), mpi.Isend(c, out, 0, 0)))
		}
		runtime.ReadMemStats(&after)
	})))
	if each := (after.TotalAlloc - before.TotalAlloc) / (2 * rounds); each > 16 {
		t.Errorf("a request leaves %d bytes", each)
	}
}
