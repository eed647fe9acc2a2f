package mpi_test

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func TestEverySendMode(t *testing.T) {
	type starter func(*mpi.Comm, []int, int, int, ...mpi.Option) *mpi.Request
	sends := []func(*mpi.Comm, []int, int, int, ...mpi.Option) error{mpi.Send[int], mpi.Ssend[int], mpi.Bsend[int], mpi.Rsend[int]}
	for _, start := range []starter{mpi.Isend[int], mpi.Issend[int], mpi.Ibsend[int], mpi.Irsend[int]} {
		sends = append(sends, func(c *mpi.Comm, buf []int, dest, tag int, _ ...mpi.Option) error {
			return mpi.WaitAll(start(c, buf, dest, tag))
		})
	}
	for _, persist := range []starter{mpi.SendInit[int], mpi.SsendInit[int], mpi.BsendInit[int], mpi.RsendInit[int]} {
		sends = append(sends, func(c *mpi.Comm, buf []int, dest, tag int, _ ...mpi.Option) error {
			r := persist(c, buf, dest, tag)
			noError(r.Start())
			return mpi.WaitAll(r)
		})
	}
	for _, np := range []int{1, 3} {
		onRanks(t, np, func(c *mpi.Comm) {
			left, right := cycle(c)
			for mode, send := range sends {
				for _, n := range sizes {
					got, data, tag := blank(n+1), series(c.Rank()+mode, n), mode<<27
					r := mpi.Irecv(c, got, left, tag)
					noError(c.Barrier())
					noError(send(c, data, right, tag))
					clear(data)
					expect(valueOf(r.Wait()), mpi.Status{Source: left, Tag: tag, Count: n})
					expectAll(got, append(series(left+mode, n), untouched)...)
				}
				noError(send(c, nil, mpi.ProcNull, 0))
			}
		})
	}
}

func TestSendrecv(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		left, right := cycle(c)
		for _, n := range sizes {
			data, got := series(c.Rank(), n), blank(n)
			expect(valueOf(mpi.Sendrecv(c, data, right, 1, got, mpi.AnySource, 1)), mpi.Status{Source: left, Tag: 1, Count: n})
			expectAll(got, series(left, n)...)
			expect(valueOf(mpi.SendrecvReplace(c, data, left, 2, right, 2)).Count, n)
			expectAll(data, series(right, n)...)
		}
		data := series(0, 4)
		expectError(errorOf(mpi.Sendrecv(c, data[:3], right, 0, data[1:], left, 0)), mpi.ErrBuffer)
		expect(valueOf(mpi.SendrecvReplace(c, data, mpi.ProcNull, 0, mpi.ProcNull, 0)), nullStatus)
		expectAll(data, 0, 1, 2, 3)
	})
}

var nullStatus = mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}

func TestSsendWaitsForItsReceive(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		r := mpi.Issend(c, []int{c.Rank()}, 1-c.Rank(), 0)
		expect(valueOf(c.Probe(1-c.Rank(), 0)).Count, 1)
		noError(c.Barrier())
		_, done, err := r.Test()
		expect(valueOf(done, err), false)
		noError(c.Barrier())
		valueOf(mpi.Recv(c, blank(1), 1-c.Rank(), 0))
		valueOf(r.Wait())
	})
}

func TestBufferedSendsHaveALimit(t *testing.T) {
	withConfig(t, mpi.Config{NP: 2, EagerLimit: -1}, checked(func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		expectError(c.BufferAttach(-1), mpi.ErrCount)
		noError(c.BufferAttach(2 * (800 + mpi.BsendOverhead)))
		noError(mpi.Bsend(c, series(0, 100), peer, 0))
		noError(mpi.Bsend(c, series(1, 100), peer, 0))
		expectError(mpi.Bsend(c, series(2, 1), peer, 0), mpi.ErrLimit)
		noError(c.Barrier())
		for i := range 2 {
			got, _, err := mpi.RecvSlice[int](c, peer, 0)
			expectAll(valueOf(got, err), series(i, 100)...)
		}
		noError(c.BufferDetach())
		noError(mpi.Bsend(c, series(0, 1000), peer, 1))
		valueOf(mpi.Recv(c, blank(1000), peer, 1))
	}))
}

func TestBufferDetachWakesWhenItsMessageIsReceived(t *testing.T) {
	withConfig(t, mpi.Config{NP: 2, EagerLimit: -1}, checked(func(c *mpi.Comm) {
		if c.Rank() == 0 {
			noError(mpi.Bsend(c, series(0, 1000), 1, 0))
			noError(c.BufferDetach())
		} else {
			time.Sleep(50 * time.Millisecond) // rank 0 parks meanwhile
			got, _, err := mpi.RecvSlice[int](c, 0, 0)
			expectAll(valueOf(got, err), series(0, 1000)...)
		}
		noError(c.Barrier())
	}))
}

func TestPointToPointArgumentErrors(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		buf := blank(1)
		for _, rank := range []int{-1, 2, mpi.Undefined, mpi.Root, mpi.AnyTag} {
			expectError(mpi.Send(c, buf, rank, 0), mpi.ErrRank)
			expectError(errorOf(mpi.Recv(c, buf, rank, 0)), mpi.ErrRank)
			expectError(mpi.WaitAll(mpi.Irecv(c, buf, rank, 0)), mpi.ErrRank)
			expectError(errorOf(c.Probe(rank, 0)), mpi.ErrRank)
			expectError(errorOf(mpi.Sendrecv(c, buf, 0, 0, blank(1), rank, 0)), mpi.ErrRank)
			expectError(mpi.SendInit(c, buf, rank, 0).Start(), mpi.ErrRank)
		}
		expectError(mpi.Send(c, buf, mpi.AnySource, 0), mpi.ErrRank)
		expectError(mpi.Send(c, buf, 0, mpi.AnyTag), mpi.ErrTag)
		expectError(errorOf(mpi.Recv(c, buf, 0, -1)), mpi.ErrTag)
		expectError(mpi.Send(c, buf, 0, 0, mpi.RecvAs(mpi.TypeOf[int](), 1)), mpi.ErrArg)
		expectError(mpi.Send(c, buf, 0, 0, mpi.As(nil, 1)), mpi.ErrType)
		expectError(mpi.Send(c, buf, 0, 0, mpi.As(mpi.TypeOf[int](), 2)), mpi.ErrCount)
		expectError(mpi.Send(c, buf, 0, 0, mpi.As(mpi.TypeOf[int](), -1)), mpi.ErrCount)
		expectError(mpi.Send(nil, buf, 0, 0), mpi.ErrComm)
		expectError(mpi.WaitAll(mpi.Irecv(nil, buf, 0, 0)), mpi.ErrComm)
		err := mpi.Send(c, []string{"x"}, 0, 0)
		expectError(err, mpi.ErrType)
		expect(strings.Contains(err.Error(), "SendValue"), true)
		expectError(errorOf2(mpi.RecvSlice[*int](c, 0, 0)), mpi.ErrType)
		expectQuiet(c)
	})
}

// expectQuiet is collective, and wants no message to be left over.
func expectQuiet(c *mpi.Comm) {
	noError(c.Barrier())
	_, found, err := c.Iprobe(mpi.AnySource, mpi.AnyTag)
	expect(valueOf(found, err), false)
	noError(c.Barrier())
}

func TestMessagesThatDoNotFit(t *testing.T) {
	type point struct{ X, Y float64 }
	type pair struct{ A, B float64 }
	onRanks(t, 2, func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		for _, n := range sizes[1:] {
			got := blank(n - 1)
			sends := []*mpi.Request{mpi.Isend(c, series(0, n), peer, 0), mpi.Isend(c, series(0, n), peer, 0)}
			expectError(errorOf(mpi.Recv(c, got, peer, 0)), mpi.ErrTruncate)
			expectAll(got, blank(n-1)...)
			expectError(errorOf(mpi.Recv(c, make([]byte, 8*n), peer, 0)), mpi.ErrType)
			noError(mpi.WaitAll(sends...))
		}
		got := make([]pair, 1)
		noError(mpi.WaitAll(mpi.Isend(c, []point{{1, 2}}, peer, 0), mpi.Irecv(c, got, peer, 0)))
		expect(got[0], pair{1, 2})
		if _, err := mpi.Sendrecv(c, make([]float64, 12), peer, 7, make([]float64, 8), peer, 7); c.Rank() == 1 {
			expect(err.Error(), "mpi: rank 1: Sendrecv from 0, tag 7: message has 12 float64, buffer holds 8")
		}
		expectQuiet(c)
	})
}

func TestEmptyMessages(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		peer, nothing := 1-c.Rank(), mpi.As(valueOf(mpi.TypeVector(0, 1, 2, mpi.TypeOf[int]())), 3)
		got, want := blank(2), mpi.Status{Source: peer}
		expect(valueOf(mpi.Sendrecv[int](c, nil, peer, 0, nil, peer, 0)), want)
		expect(valueOf(mpi.Sendrecv(c, []int{}, peer, 0, got, peer, 0)), want)
		expect(valueOf(mpi.Sendrecv(c, got, peer, 0, got, peer, 0, nothing)), want)
		expectAll(got, blank(2)...)
		expectQuiet(c)
	})
}

func TestIsendSurvivesCollection(t *testing.T) {
	const n = 1 << 17
	onRanks(t, 2, func(c *mpi.Comm) {
		if c.Rank() == 0 {
			mpi.Isend(c, series(0, n), 1, 0)
			runtime.GC()
			runtime.KeepAlive(blank(n))
		}
		// Rank 0 then returns, and its send must still be delivered.
		if noError(c.Barrier()); c.Rank() == 1 {
			got, _, err := mpi.RecvSlice[int](c, 0, 0)
			expectAll(valueOf(got, err), series(0, n)...)
		}
	})
}

func TestLargeValueNeedsNoSize(t *testing.T) {
	text := strings.Repeat("mebibyte", 1<<17)
	onRanks(t, 2, func(c *mpi.Comm) {
		future := mpi.IrecvValue[string](c, 1-c.Rank(), 0)
		noError(mpi.SendValue(c, text, 1-c.Rank(), 0))
		got, _, err := future.Wait()
		expect(valueOf(got, err) == text, true)
	})
}

func TestProbeFindsLocalAndRemoteMessages(t *testing.T) {
	onRanks(t, 6, func(c *mpi.Comm) {
		if c.Rank() > 0 {
			noError(mpi.Send(c, series(0, 5000*c.Rank()), 0, c.Rank()))
			return
		}
		var sources []int
		for range c.Size() - 1 {
			s := valueOf(c.Probe(mpi.AnySource, mpi.AnyTag))
			expect(s, mpi.Status{Source: s.Source, Tag: s.Source, Count: 5000 * s.Source})
			expect(valueOf(mpi.Recv(c, blank(s.Count), s.Source, s.Tag)), s)
			sources = append(sources, s.Source)
		}
		slices.Sort(sources)
		expectAll(sources, 1, 2, 3, 4, 5)
	})
}

func TestMatchedProbe(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		peer := 1 - c.Rank()
		m, _, err := c.Improbe(peer, 9)
		expect(valueOf(m, err), nil)
		expectError(errorOf(mpi.Mrecv(m, blank(1))), mpi.ErrArg)
		for _, n := range sizes {
			sends := []*mpi.Request{mpi.Isend(c, series(1, n), peer, 0), mpi.Isend(c, series(2, n), peer, 0)}
			for m = nil; m == nil; noError(err) {
				m, _, err = c.Improbe(mpi.AnySource, 0)
			}
			got := blank(n)
			valueOf(mpi.Recv(c, got, peer, 0))
			expectAll(got, series(2, n)...)
			expect(valueOf(mpi.Mrecv(m, got)), mpi.Status{Source: peer, Count: n})
			expectAll(got, series(1, n)...)
			expectError(errorOf(mpi.Mrecv(m, got)), mpi.ErrArg)
			noError(mpi.WaitAll(sends...))
		}
		m, status, err := c.Mprobe(mpi.ProcNull, 0)
		expect(valueOf(status, err), nullStatus)
		expect(valueOf(mpi.Mrecv(m, blank(1))), nullStatus)
	})
}

func TestGoroutinesShareARank(t *testing.T) {
	const workers, each = 8, 25
	onRanks(t, 2, func(c *mpi.Comm) {
		var wg sync.WaitGroup
		lengths, errs := make([]int, workers*each), make([]error, 2*workers)
		for w := range workers {
			wg.Go(func() {
				for i := w * each; i < (w+1)*each && errs[w] == nil; i++ {
					errs[w] = mpi.Send(c, series(i, 100*i), 1-c.Rank(), i)
				}
			})
			wg.Go(func() {
				for i := w * each; i < (w+1)*each && errs[workers+w] == nil; i++ {
					got, s, err := mpi.RecvSlice[int](c, mpi.AnySource, mpi.AnyTag)
					lengths[i], errs[workers+w] = len(got)/100, wantSlice("RecvSlice", err, got, series(s.Tag, len(got)))
				}
			})
		}
		wg.Wait()
		expectAll(errs, make([]error, len(errs))...)
		slices.Sort(lengths)
		expectAll(lengths, series(0, workers*each)...)
	})
}
