package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// expectMembers wants c to be the given ranks of the world, and to work.
func expectMembers(c, world *mpi.Comm, ranks ...int) {
	if !slices.Contains(ranks, world.Rank()) {
		expect(c, nil)
		return
	}
	expectAll(membersOf(c.Group(), world.Group()), ranks...)
	expect(ranks[c.Rank()], world.Rank())
	verifyAll(c)
}

func TestSplitAndCompare(t *testing.T) {
	onRanks(t, 5, func(c *mpi.Comm) {
		me := c.Rank()
		part := valueOf(c.Split([]int{7, 0, 7, mpi.Undefined, 7}[me], []int{1, 0, -1, 0, 1}[me]))
		expectMembers(part, c, [][]int{{2, 0, 4}, {1}}[me%2]...)
		expectMembers(c.Self(), c, me)
		expectError(errorOf(c.Split(-1, 0)), mpi.ErrArg)
		expect(c.Compare(c.WithContext(t.Context())), mpi.Ident)
		expect(c.Compare(valueOf(c.Dup())), mpi.Congruent)
		expect(c.Compare(valueOf(c.Split(0, -me))), mpi.Similar)
		expect(c.Compare(part), mpi.Unequal)
	})
}

func TestSplitShared(t *testing.T) {
	for instances, want := range map[int][][]int{1: {{4, 3, 2, 1, 0}}, 2: {{2, 1, 0}, {4, 3}}} {
		mpitest.RunConfig(t, mpi.Config{NP: 5, Instances: instances}, checked(func(c *mpi.Comm) {
			expectMembers(valueOf(c.SplitShared(-c.Rank())), c, want[c.Rank()/3%instances]...)
		}))
	}
}

func TestCommunicatorsDoNotShareMessages(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		dup, got := valueOf(c.Dup()), blank(2)
		pending := mpi.Irecv(dup, got[:1], mpi.AnySource, mpi.AnyTag)
		verifyAll(c)
		valueOf(dup.CreateGroup(dup.Group(), 0))
		noError(dup.Barrier())
		sent := mpi.Isend(dup, []int{5}, 1-c.Rank(), 0)
		noError(dup.Free())
		noError(mpi.WaitAll(pending, sent))
		expectAll(got, 5, untouched)
		for _, err := range []error{dup.Free(), dup.Barrier(), mpi.Send(dup, got, 0, 0), errorOf(dup.Dup()), c.Free(), c.Self().Free()} {
			expectError(err, mpi.ErrComm)
		}
	})
}

func TestCreate(t *testing.T) {
	onRanks(t, 5, func(c *mpi.Comm) {
		incl := func(ranks ...int) mpi.Group { return valueOf(c.Group().Incl(ranks...)) }
		expectMembers(valueOf(c.Create(incl(4, 0, 3))), c, 4, 0, 3)
		expectMembers(valueOf(c.Create(mpi.Group{})), c)
		ranks := [][]int{{2, 4, 0}, {3, 1}}[c.Rank()%2]
		half := valueOf(c.Create(incl(ranks...)))
		expectMembers(half, c, ranks...)
		expectError(errorOf(half.Create(c.Group())), mpi.ErrRank)
		expectError(errorOf(c.Create(incl([][]int{{0, 1}, {1, 0}}[c.Rank()%2]...))), mpi.ErrMismatch)
		verifyAll(c)
	})
}

func TestCreateGroup(t *testing.T) {
	onRanks(t, 6, func(world *mpi.Comm) {
		c := valueOf(world.Split(0, -world.Rank()))
		lists := [][]int{{4, 0, 3, 1, 2}, {1, 4}, {3}}
		if world.Rank() == 5 {
			expect(valueOf(c.CreateGroup(mpi.Group{}, 0)), nil)
			return
		}
		var wg sync.WaitGroup
		made, errs := make([]*mpi.Comm, len(lists)), make([]error, len(lists))
		for tag, ranks := range lists {
			wg.Go(func() { made[tag], errs[tag] = c.CreateGroup(valueOf(world.Group().Incl(ranks...)), tag) })
		}
		wg.Wait()
		for tag, ranks := range lists {
			expectMembers(valueOf(made[tag], errs[tag]), world, ranks...)
		}
		expectError(errorOf(c.CreateGroup(c.Group(), -1)), mpi.ErrTag)
		expectError(errorOf(c.Self().CreateGroup(c.Group(), 0)), mpi.ErrRank)
	})
}

func TestAttributes(t *testing.T) {
	var log []string
	logged := func(_ *mpi.Comm, value string) error {
		log = append(log, value)
		return nil
	}
	copied := &mpi.Keyval[string]{Delete: logged, Copy: func(_ *mpi.Comm, v string) (string, bool, error) { return v + "'", true, nil }}
	dropped, failure := &mpi.Keyval[string]{Delete: logged}, errors.New("no")
	failing := &mpi.Keyval[int]{
		Copy:   func(*mpi.Comm, int) (int, bool, error) { return 0, true, failure },
		Delete: func(*mpi.Comm, int) error { return failure },
	}
	mpitest.Run(t, 1, checked(func(world *mpi.Comm) {
		c := valueOf(world.Dup())
		for _, err := range []error{
			mpi.SetAttr(c, copied, "old"), mpi.SetAttr(c, dropped, "b"), mpi.SetAttr(c, copied, "a"),
			mpi.SetAttr(c.Self(), dropped, "first"), mpi.SetAttr(c.Self(), copied, "second"),
		} {
			noError(err)
		}
		dup := valueOf(c.Dup())
		expect(fmt.Sprint(mpi.GetAttr(dup, copied)), "a'true")
		expect(fmt.Sprint(mpi.GetAttr(dup, dropped)), "false")
		expect(fmt.Sprint(mpi.GetAttr(valueOf(c.Split(0, 0)), copied)), "false")
		noError(errors.Join(mpi.DeleteAttr(dup, copied), mpi.DeleteAttr(dup, copied), mpi.SetAttr(c, failing, 1)))
		expectError(errorOf(c.Dup()), failure)
		expectError(c.Free(), failure)
		expectError(mpi.SetAttr(c, failing, 1), mpi.ErrComm)
		expectError(mpi.SetAttr(dup, nil, 1), mpi.ErrArg)
	}))
	expectAll(log, "old", "a'", "a'", "a", "b", "second", "first")
}

func TestNamesAndEnvironment(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		dup := valueOf(c.Dup())
		expectAll([]string{c.Name(), c.Self().Name(), dup.Name()}, "world", "self", "")
		dup.WithContext(t.Context()).SetName(fmt.Sprint("solver ", c.Rank()))
		noError(c.Barrier())
		expect(dup.Name(), fmt.Sprint("solver ", c.Rank()))
		names := valueOf(mpi.AllgatherValue(c, c.ProcessorName()))
		expect(names[0] == names[1] && names[0] != "", true)
		began := mpi.Wtime()
		time.Sleep(2 * time.Millisecond)
		expect(mpi.Wtime()-began >= 0.0019 && mpi.Wtick() > 0 && mpi.Wtick() < 1, true)
	})
}

func TestFailingRankEndsBlockedCalls(t *testing.T) {
	failure := errors.New("no input")
	for _, d := range devices {
		for want, end := range inOrder(map[string]func(*mpi.Comm) error{
			"no input": func(*mpi.Comm) error { return failure },
			"code 3":   func(c *mpi.Comm) error { c.Abort(3); return nil },
		}) {
			d.NP = 5
			errs := make([]error, 4)
			err := runJob(d, func(c *mpi.Comm) error {
				switch me := c.Rank(); me {
				case 0:
					errs[me] = c.Barrier()
				case 1:
					errs[me] = mpi.Ssend(c, blank(1), 4, 0)
				case 2:
					errs[me] = errorOf(c.Probe(4, 0))
				case 3:
					errs[me] = mpi.WaitAll(c.Ibarrier(), mpi.Irecv(c, blank(1), 4, 0))
				default:
					time.Sleep(time.Millisecond)
					return end(c)
				}
				return nil
			})
			if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "rank 4") {
				t.Errorf("%+v: got %v, want rank 4 and %q", d, err, want)
			}
			for rank, err := range errs {
				if !errors.Is(err, mpi.ErrProcFailed) {
					t.Errorf("%+v: rank %d got %v, want ErrProcFailed", d, rank, err)
				}
			}
		}
	}
}

func TestAttributeStaysIfItsDeletionFails(t *testing.T) {
	refusal := errors.New("in use")
	key := &mpi.Keyval[int]{Delete: func(*mpi.Comm, int) error { return refusal }}
	onRanks(t, 1, func(c *mpi.Comm) {
		noError(mpi.SetAttr(c, key, 7))
		expectError(mpi.DeleteAttr(c, key), refusal)
		value, _ := mpi.GetAttr(c, key)
		expect(value, 7)
	})
}
