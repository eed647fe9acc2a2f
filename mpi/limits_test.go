package mpi_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// scaled returns full in a long run, and quick otherwise.
func scaled(quick, full int) int {
	if testenv.IsLong() {
		return full
	}
	return quick
}

func TestBlockingCallsDoNotAllocate(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop what they hold")
	}
	const rounds = 2000
	for _, np := range []int{2, 4} {
		for _, n := range []int{1, 300, 20000} {
			var before, after runtime.MemStats
			mpitest.Run(t, np, checked(func(c *mpi.Comm) {
				out, in := blank(n), blank(n)
				for _, stats := range []*runtime.MemStats{&before, &after} {
					for range rounds / (1 + n/5000) {
						for turn := range 2 {
							if c.Rank()%2 == turn {
								noError(mpi.Send(c, out, c.Rank()^1, 0))
							} else {
								valueOf(mpi.Recv(c, in, c.Rank()^1, 0))
							}
						}
						noError(mpi.Allreduce(c, out, in, mpi.Sum))
						noError(c.Barrier())
					}
					if c.Rank() == 0 {
						runtime.ReadMemStats(stats)
					}
					noError(c.Barrier())
				}
			}))
			// The runtime and the pools allocate now and then; a call would in every round.
			if got := after.Mallocs - before.Mallocs; got > uint64(rounds/(1+n/5000)/4) {
				t.Errorf("%d ranks, %d ints: %d allocations", np, n, got)
			}
		}
	}
}

func TestManyRanks(t *testing.T) {
	for _, cfg := range []mpi.Config{{NP: 1024}, {NP: 1024, Instances: 3}, {NP: 10000}} {
		t.Run(fmt.Sprintf("np=%d/instances=%d", cfg.NP, cfg.Instances), func(t *testing.T) {
			if race.Enabled && cfg.NP > 1024 {
				t.Skip("the race detector is too slow for this many goroutines")
			}
			if cfg.NP > 1024 {
				testenv.Long(t)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			mpitest.RunConfig(t, cfg, checked(func(c *mpi.Comm) {
				me, dims := c.Rank(), []int{0, 0}
				expect(valueOf(mpi.AllreduceOne(c, me, mpi.Sum)), cfg.NP*(cfg.NP-1)/2)
				noError(mpi.DimsCreate(cfg.NP, dims))
				grid, got := valueOf(c.CartCreate(dims, []bool{true, true}, false)), blank(4)
				noError(mpi.NeighborAllgather(grid, []int{me}, got))
				expect(got[1], (me+dims[1])%cfg.NP)
				row := valueOf(grid.CartSub([]bool{false, true}))
				expect(valueOf(mpi.AllreduceOne(row, me, mpi.Min)), me-me%dims[1])
				noError(mpi.Bcast(valueOf(grid.Dup()), got, 1))
				expect(got[2], 0)
				noError(mpi.Scan(c, []int{1}, got[:1], mpi.Sum))
				expect(got[0], me+1)
			}))
			// A table of all ranks at each rank would alone take 8 bytes for each pair.
			runtime.ReadMemStats(&after)
			if each := (after.TotalAlloc - before.TotalAlloc) / uint64(cfg.NP); cfg.NP == 10000 && each > 4*10000 {
				t.Errorf("%d bytes were allocated for each rank", each)
			}
		})
	}
}

func TestManyCommunicators(t *testing.T) {
	for _, cfg := range devices {
		cfg.NP, cfg.Instances = 3, min(cfg.Instances, 2)
		n := 12000
		if cfg.Device != "smpdev" {
			n = scaled(300, 12000)
		}
		mpitest.RunConfig(t, cfg, checked(func(c *mpi.Comm) {
			left, right := cycle(c)
			comms, got := []*mpi.Comm{c}, blank(1)
			for i := 1; i < n; i++ {
				comms = append(comms, valueOf(comms[i/2].Dup()))
				noError(mpi.Bsend(comms[i], []int{i}, right, 0))
			}
			for i := n - 1; i > 0; i-- {
				valueOf(mpi.Recv(comms[i], got, left, 0))
				expect(got[0], i)
				noError(comms[i].Free())
			}
		}))
	}
}

// Matching in quadratic time would take minutes in a long run.
func TestManyPendingMessages(t *testing.T) {
	n := scaled(10000, 100000)
	order := rand.New(rand.NewPCG(1, 2)).Perm(n)
	onRanks(t, 2, func(c *mpi.Comm) {
		data, reqs := series(0, n), make([]*mpi.Request, n)
		if c.Rank() == 0 {
			for pass := range 2 {
				for tag := range n {
					reqs[tag] = mpi.Isend(c, data[tag:tag+1], 1, tag)
				}
				if pass == 0 {
					noError(c.Barrier()) // the messages wait for their receives
					noError(c.Barrier()) // and in the next pass, the receives for their messages
				}
				noError(mpi.WaitAll(reqs...))
			}
			return
		}
		got := blank(n)
		noError(c.Barrier())
		for _, tag := range order {
			valueOf(mpi.Recv(c, got[tag:tag+1], []int{0, mpi.AnySource}[tag%2], tag))
		}
		expectAll(got, data...)
		got = blank(n)
		for i, tag := range order {
			reqs[i] = mpi.Irecv(c, got[tag:tag+1], []int{0, mpi.AnySource}[tag%2], tag)
		}
		noError(c.Barrier())
		noError(mpi.WaitAll(reqs...))
		expectAll(got, data...)
	})
}

func TestFloodStaysWithinTheBudget(t *testing.T) {
	const size = 64 << 10
	budget, messages := scaled(1<<20, 64<<20), scaled(200, 2<<30/size)
	withConfig(t, mpi.Config{NP: 2, Budget: budget}, checked(func(c *mpi.Comm) {
		data, sent := make([]int, size/8), 0
		// A send that finishes while the receiver takes nothing is held there.
		for ; c.Rank() == 0; sent++ {
			data[0] = sent
			if err := mpi.Send(briefly(t, c, 20*time.Millisecond), data, 1, 0); err != nil {
				expectError(err, mpi.ErrCancelled)
				break
			}
			expect(sent*size < budget, true)
		}
		noError(c.Barrier())
		for i := sent; i < messages; i++ {
			if data[0] = i; c.Rank() == 0 {
				noError(mpi.Send(c, data, 1, 0))
			} else {
				valueOf(mpi.Recv(c, data, 0, 0))
				expect(data[0], i)
			}
		}
	}))
}

// huge returns n words, each its own index, in a long run.
func huge(t *testing.T, n int) []int {
	testenv.Long(t)
	if race.Enabled {
		t.Skip("the race detector needs too much memory for this")
	}
	t.Cleanup(debug.FreeOSMemory)
	return series(0, n)
}

func TestMessageOfOverFourGibibytes(t *testing.T) {
	data := huge(t, 1<<29+1001)
	got := blank(len(data))
	before := peakMemory()
	onRanks(t, 2, func(c *mpi.Comm) {
		if c.Rank() == 0 {
			noError(mpi.Send(c, data, 1, 0))
			return
		}
		for i := 0; i < len(got); i += 500 {
			got[i] = untouched
		}
		expect(valueOf(mpi.Recv(c, got, 0, 0)).Count, len(data))
		if grown := peakMemory() - before; grown > 512<<20 {
			panic(fmt.Sprintf("the process grew by %d MiB", grown>>20))
		}
		expectAll(got, data...)
	})
}

func TestScattervOfOverTwoGibibytes(t *testing.T) {
	counts := []int{1, 1<<28 + 3, 70000}
	data := huge(t, counts[0]+counts[1]+counts[2])
	got := blank(len(data))
	onRanks(t, 3, func(c *mpi.Comm) {
		at := []int{0, counts[0], counts[0] + counts[1]}[c.Rank()]
		mine := got[at : at+counts[c.Rank()]]
		for i := 0; i < len(mine); i += 500 {
			mine[i] = untouched
		}
		noError(mpi.Scatterv(c, data, counts, mine, 0))
		expectAll(mine, data[at:at+len(mine)]...)
	})
}

// peakMemory returns the most bytes that the process has had resident, or 0 where the system does not say.
func peakMemory() (bytes int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

// One rank misses a Barrier, and the contexts of all the others expire together.
func TestManyRanksGiveUpAtOnce(t *testing.T) {
	const np = 4000
	if race.Enabled {
		t.Skip("the race detector is too slow for this many goroutines")
	}
	ctx, expire := context.WithCancel(context.Background())
	defer expire()
	var waiting atomic.Int32
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	noError(runJob(mpi.Config{NP: np}, checked(func(c *mpi.Comm) {
		if waiting.Add(1) == np {
			time.Sleep(50 * time.Millisecond)
			expire()
		} else {
			expectError(c.WithContext(ctx).Barrier(), mpi.ErrRevoked)
		}
	})))
	if runtime.ReadMemStats(&after); (after.TotalAlloc-before.TotalAlloc)/np > 16<<10 {
		t.Errorf("%d bytes were allocated for each rank", (after.TotalAlloc-before.TotalAlloc)/np)
	}
}

func TestManyRanksTakeLinearMemory(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector is too slow for this many goroutines")
	}
	np := scaled(2000, 8000)
	half := func(c *mpi.Comm) *mpi.Comm { return valueOf(c.Split(c.Rank()%2, 0)) }
	for name, body := range inOrder(map[string]func(*mpi.Comm){
		"CreateGroup": func(c *mpi.Comm) { valueOf(c.CreateGroup(c.Group(), 0)) },
		"IntercommCreate and Merge": func(c *mpi.Comm) {
			valueOf(valueOf(half(c).IntercommCreate(0, c, 1-c.Rank()%2, 0)).Merge(c.Rank()%2 == 0))
		},
	}) {
		allocated := func(np int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			noError(runJob(mpi.Config{NP: np}, checked(body)))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if few, many := allocated(np/10), allocated(np); many > 12*few {
			t.Errorf("%s: %d ranks allocate %d bytes, and ten times as many %d", name, np/10, few, many)
		}
	}
}
