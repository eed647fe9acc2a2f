package coll

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// A job says how a communicator's ranks are spread, and how they wait.
type job struct {
	Starts []int
	Order  []int // the job's rank for each of the communicator's
	Spins  bool
}

func (j job) size() int { return len(j.Order) }

// placed returns the job whose processes have the given numbers of ranks.
func placed(spins, interleaved bool, ranks ...int) job {
	j := job{Starts: []int{0}, Spins: spins}
	for i, n := range ranks {
		j.Starts = append(j.Starts, j.Starts[i]+n)
	}
	if j.Order = rand.New(rand.NewPCG(1, 2)).Perm(j.Starts[len(ranks)]); !interleaved {
		slices.Sort(j.Order)
	}
	return j
}

var jobs = rapid.Custom(func(t *rapid.T) job {
	var ranks []int
	for left := rapid.IntRange(1, 9).Draw(t, "ranks"); left > 0; left -= ranks[len(ranks)-1] {
		ranks = append(ranks, rapid.IntRange(1, left).Draw(t, "in a process"))
	}
	j := placed(rapid.Bool().Draw(t, "spins"), false, ranks...)
	j.Order = rapid.Permutation(j.Order).Draw(t, "order")
	return j
})

func (j job) run(body func(c *Comm) error) error {
	settings := devtest.Settings{Ranks: j.size(), CPUs: 1}
	if j.Spins {
		settings.CPUs = j.size()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(j.size(), runtime.GOMAXPROCS(0))))
	}
	launch, group := devtest.InProcess(hybdev.Over(niodev.Open), func(int) []int { return j.Starts }), topo.NewGroup(j.Order)
	return launch(settings, func(e *xdev.Endpoint) error {
		if spins := e.Process().Spins(); spins != j.Spins && j.size() > 1 {
			return fmt.Errorf("spinning is %v in %+v", spins, j)
		}
		defer time.AfterFunc(time.Minute, func() { e.Process().Fail(errors.New("the job hangs")) }).Stop()
		return body(New(e, WorldContext, func() *topo.Group { return group }, false))
	})
}

// everyAlgorithm returns a random case for each algorithm over messages, and two of each kind that leave the choice to the table.
func everyAlgorithm(random *rand.Rand, ranks int) (cases []testCase) {
	for kind := range Exchange {
		for _, a := range append([]algorithm{{}, {}}, overMessages[kind]...) {
			count := random.IntN([]int{3, 8, 100, 2500, 9000}[random.IntN(5)])
			if kind == ReduceScatter || kind >= Allgather {
				count = min(count, 100+count/ranks*2)
			}
			mayVary := kind == ReduceScatter || kind >= Gather && a.name != "tree"
			cases = append(cases, testCase{
				Kind: kind, Algorithm: a.name, Count: count, Root: random.IntN(ranks), Seed: random.Uint32(),
				InPlace: random.IntN(3) == 0, Commutative: random.IntN(2) == 0, Started: random.IntN(3) == 0,
				Flat: a.name != "" && random.IntN(3) > 0, Varying: kind == Allgatherv || kind == Alltoallv || mayVary && random.IntN(2) == 0,
			})
		}
	}
	return cases
}

func runCases(j job, cases []testCase) error {
	return j.run(func(c *Comm) error {
		c.sequence = cellsAfter // so that the cells are used from the start
		for _, tc := range cases {
			if err := tc.run(context.Background(), c); err != nil {
				return fmt.Errorf("%+v: rank %d: %+v: %w", j, c.Rank, tc, err)
			}
		}
		return nil
	})
}

func TestEveryAlgorithmOnOneToNineRanks(t *testing.T) {
	var ran sync.Map
	all := slices.Concat(overMessages[:Exchange], inCells[:])
	for _, candidates := range all {
		for i := range candidates {
			a, plan := &candidates[i], candidates[i].plan
			a.plan = func(s stage) {
				ran.Store(a, true)
				plan(s)
			}
			t.Cleanup(func() { a.plan = plan })
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for n := 1; n <= 9; n++ {
		layouts := []job{placed(false, false, n), placed(true, true, n), placed(n%2 == 0, false, slices.Repeat([]int{1}, n)...)}
		if n > 2 {
			layouts = append(layouts, placed(n%2 == 0, false, 1, n-1), placed(n%2 == 1, true, slices.DeleteFunc([]int{n - n/2, 1, n/2 - 1}, func(k int) bool { return k == 0 })...))
		}
		if n == 9 {
			layouts = append(layouts, placed(true, true, maxPolledSlots+1, 2))
		}
		for _, j := range layouts {
			if err := runCases(j, everyAlgorithm(random, j.size())); err != nil {
				t.Fatal(err)
			}
		}
	}
	for i, candidates := range all {
		for j := range candidates {
			// Only Linux has cells.
			if _, ok := ran.Load(&candidates[j]); !ok && (i < int(Exchange) || runtime.GOOS == "linux") {
				t.Errorf("%s, in list %d, never ran", candidates[j].name, i)
			}
		}
	}
}

func TestRandomPlacements(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": strconv.Itoa(scaled(10, 100)), "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		j := jobs.Draw(t, "job")
		if err := runCases(j, everyAlgorithm(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), j.size())); err != nil {
			t.Fatal(err)
		}
	})
}

func scaled(quick, full int) int {
	if testenv.IsLong() {
		return full
	}
	return quick
}

// One rank cancels at a random moment. Every rank must then get out, with right
// results until its error, and own its buffers again, which -race checks.
func TestCancellationInEveryAlgorithm(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, j := range []job{
		placed(true, false, 2), placed(true, false, 3), placed(false, false, 4), placed(true, false, maxPolledSlots+1),
		placed(true, true, 2, 2), placed(false, false, 3, 1, 2),
	} {
		var cases []testCase
		for range scaled(1, 3) {
			cases = append(cases, everyAlgorithm(random, j.size())...)
		}
		err := j.run(func(world *Comm) error {
			for _, tc := range cases {
				c, err := world.Split(nil, 0, 0)
				if err != nil {
					return err
				}
				ctx := context.Background()
				if tc.Count, c.sequence = tc.Count%3000, cellsAfter; c.Rank == int(tc.Seed>>16)%j.size() {
					var cancel func()
					ctx, cancel = context.WithTimeout(ctx, time.Duration(tc.Seed%500)*time.Microsecond)
					defer cancel()
				}
				for err == nil {
					err = tc.run(ctx, c)
				}
				if !errors.Is(err, xdev.ErrRevoked) {
					return fmt.Errorf("%+v: rank %d: %+v: %w", j, c.Rank, tc, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestBarriersWaitForTheLastRank(t *testing.T) {
	choices := []forced{{}, {"dissemination", true}, {"tree", true}, {}, {}, {}, {}} // the last come after the cells are mapped
	for _, j := range []job{placed(true, false, 3), placed(false, false, 7), placed(false, true, 2, 1, 3)} {
		arrived := make([]int, j.size()) // guarded by mu
		var mu sync.Mutex
		err := j.run(func(c *Comm) error {
			for round := 1; round <= len(choices)*j.size(); round++ {
				if c.force, c.schedules = choices[(round-1)/j.size()], (cache{}); round%j.size() == c.Rank {
					time.Sleep(time.Millisecond)
				}
				mu.Lock()
				arrived[c.Rank] = round
				mu.Unlock()
				err := c.Run(nil, &Args{Kind: Barrier}, nil)
				mu.Lock()
				last := slices.Min(arrived)
				mu.Unlock()
				if err != nil || last < round {
					return errors.Join(err, fmt.Errorf("%v: rank %d left barrier %d with a rank in %d", c.force, c.Rank, round, last))
				}
			}
			return nil
		})
		if err != nil {
			t.Errorf("%+v: %v", j, err)
		}
	}
}

// A rank that gave up leaves an earlier call's data in its slot, which must not pass for this one's.
func TestRankThatGaveUpIsNotCounted(t *testing.T) {
	gaveUp := make(chan struct{})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(3, runtime.GOMAXPROCS(0)))) // or the ranks would not spin
	err := placed(true, false, 3).run(func(c *Comm) error {
		tc := testCase{Kind: Allreduce, Count: 1, Commutative: true}
		if err := errors.Join(tc.run(context.Background(), c), tc.run(context.Background(), c)); err != nil {
			return err
		}
		if c.Rank == 1 {
			c.team.leave(c.member)
			close(gaveUp)
			return nil
		}
		<-gaveUp
		if err := tc.run(context.Background(), c); !errors.Is(err, xdev.ErrRevoked) {
			return errors.Join(errors.New("want ErrRevoked"), err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The other rank may be through its messages, and must neither wait for this one's next meeting nor touch its buffers.
func TestRankThatFailedBeforeAMeetingStaysAway(t *testing.T) {
	err := placed(true, false, 2).run(func(c *Comm) error {
		args, blockArgs, _ := testCase{Kind: Allreduce, Count: 9000}.arguments(c)
		k := &c.blocking
		k.prepare(args, blockArgs)
		k.toFirstStep()
		if k.steps = k.steps[slices.IndexFunc(k.steps, func(s step) bool { return s.action == doEnter }):]; c.Rank == 1 {
			k.err = xdev.ErrRevoked
		}
		if k.advance(); !errors.Is(k.err, xdev.ErrRevoked) {
			return errors.Join(errors.New("want ErrRevoked"), k.err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Two ranks begin every blocking call with a message each way, whether it goes on in messages, in the team or in the cells.
func TestMismatchIsNoticedInAPair(t *testing.T) {
	calls := []testCase{
		{Kind: Barrier}, {Kind: Allreduce, Count: 1}, {Kind: Allreduce, Count: 2}, {Kind: Allreduce, Count: 9000}, {Kind: Allreduce, Count: 9001},
		{Kind: Alltoall, Count: 1}, {Kind: Alltoall, Count: 900}, {Kind: Bcast, Count: 1}, {Kind: Bcast, Count: 1, Root: 1}, {Kind: Bcast, Count: 9000},
		{Kind: Allreduce}, {Kind: Allreduce, Count: 1<<stampRoot - 1}, // whose size is 0 in a stamp's arithmetic
	}
	for _, j := range []job{placed(true, false, 2), placed(true, false, 1, 1)} {
		for i, first := range calls {
			for _, second := range calls[:i] {
				if len(j.Starts) > 2 && second.Kind == Bcast {
					continue // between processes, its messages go one way
				}
				var mismatches atomic.Int32
				err := j.run(func(c *Comm) error {
					c.sequence = cellsAfter
					err := testCase{Kind: Barrier}.run(context.Background(), c)
					if errors.Is([]testCase{first, second}[c.Rank].run(context.Background(), c), xdev.ErrMismatch) {
						mismatches.Add(1)
					}
					if errors.Is(err, xdev.ErrRevoked) { // the other rank was quicker
						return nil
					}
					return err
				})
				if err != nil || mismatches.Load() == 0 {
					t.Errorf("%v: %+v against %+v: %d ranks saw a mismatch: %v", j.Starts, first, second, mismatches.Load(), err)
				}
			}
		}
	}
}

// Once the cells are mapped, a rank that is in another collective sends nothing that the one in the cells would receive.
func TestMismatchIsNoticedInTheCells(t *testing.T) {
	for _, other := range []testCase{{Kind: Bcast, Count: 1}, {Kind: Allreduce, Count: 9000}, {Kind: Barrier}, {Kind: Allreduce, Count: 1, Started: true}} {
		var mismatches atomic.Int32
		err := placed(true, false, 1, 1, 1).run(func(c *Comm) error {
			tc := testCase{Kind: Allreduce, Count: 1}
			c.sequence = cellsAfter
			if err := tc.run(context.Background(), c); err != nil {
				return err
			}
			if c.Rank == 1 {
				tc = other
			}
			if errors.Is(tc.run(context.Background(), c), xdev.ErrMismatch) {
				mismatches.Add(1)
			}
			return nil
		})
		if err != nil || mismatches.Load() == 0 && (!other.Started || runtime.GOOS == "linux") {
			t.Errorf("against %+v: %d ranks saw a mismatch: %v", other, mismatches.Load(), err)
		}
	}
}

// Whether or not its device shows an operand where it lies, each is combined exactly once.
func TestLongOperandsAreMerged(t *testing.T) {
	for _, j := range []job{placed(true, false, 2), placed(true, false, 1, 1), placed(false, false, 3), placed(false, false, 1, 1, 1)} {
		var cases []testCase
		for i, count := range []int{9001, 20_000, 70_001, 9001, 20_000, 70_001} {
			for _, kind := range []Kind{Reduce, Allreduce, ReduceScatter} {
				cases = append(cases, testCase{Kind: kind, Count: count, Commutative: true, Started: true, InPlace: i > 2, Seed: uint32(i)})
			}
		}
		if err := runCases(j, cases); err != nil {
			t.Errorf("%v: %v", j.Starts, err)
		}
	}
}
