package mpi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// A difference changes one rank's call, and reports false if the call has no such argument.
type difference func(m *collModel, a *collArgs) bool

func otherCount(n int) difference {
	return func(m *collModel, a *collArgs) bool {
		*a, _ = m.prepare(a.c, n, a.root, 0)
		return true
	}
}

// mismatch runs a collective in which one rank differs, and returns the caller's
// error. A rank that only sends does not hear of it before its next collective.
func mismatch(c *mpi.Comm, m collModel, odd int, differ difference) error {
	a, want := m.prepare(c, 2, 1, 0)
	if c.Rank() == odd {
		differ(&m, &a)
	}
	if err := m.run(a); err != nil {
		return err
	}
	if c.Rank() != odd {
		noError(wantSlice(m.name, nil, a.recv, want))
	}
	return c.Barrier()
}

// eachMismatch calls f for every collective that the difference applies to, and for some odd ranks.
func eachMismatch(world *mpi.Comm, differ difference, f func(c *mpi.Comm, m collModel, odd int)) {
	for i, m := range collModels {
		probe := m
		if a, _ := m.prepare(world, 2, 1, 0); differ(&probe, &a) {
			for j := range scaled(2, world.Size()) {
				f(valueOf(world.Dup()), m, (i+j)%world.Size())
			}
		}
	}
}

func TestMismatchedCollectivesFailEverywhere(t *testing.T) {
	for name, differ := range inOrder(map[string]difference{
		"count":           otherCount(3),
		"empty":           otherCount(0),
		"other algorithm": otherCount(17000),
		"operation":       func(m *collModel, a *collArgs) bool { a.op = mpi.Max[int]; return m.reducing },
	}) {
		t.Run(name, func(t *testing.T) {
			onRanks(t, 4, func(world *mpi.Comm) {
				eachMismatch(world, differ, func(c *mpi.Comm, m collModel, odd int) {
					err := mismatch(c, m, odd, differ)
					expectError(err, mpi.ErrMismatch, mpi.ErrRevoked)
					expect(valueOf(mpi.AllreduceOne(world, strings.Contains(err.Error(), mpi.ErrMismatch.Error()), mpi.LOr)), true)
				})
			})
		})
	}
}

func TestMismatchedTypesFailEverywhere(t *testing.T) {
	onRanks(t, 4, func(c *mpi.Comm) {
		var err error
		if c.Rank() == 3 {
			_, err = mpi.AllreduceOne(c, 1.0, mpi.Sum)
		} else {
			_, err = mpi.AllreduceOne(c, 1, mpi.Sum)
		}
		expectError(err, mpi.ErrType, mpi.ErrRevoked)
	})
}

// Ranks that differ in the root or the call may wait for each other with no
// message between them. Here a context ends that; none may get past the Barrier.
func TestOtherRootsAndCallsNeverSucceed(t *testing.T) {
	for name, differ := range inOrder(map[string]difference{
		"root": func(m *collModel, a *collArgs) bool { a.root = 2; return m.rooted },
		"scatter for gather": func(m *collModel, a *collArgs) bool {
			was := m.name
			*m = modelNamed("Scatter")
			*a, _ = m.prepare(a.c, 2, 1, 0)
			return was == "Gather"
		},
	}) {
		t.Run(name, func(t *testing.T) {
			onRanks(t, 4, func(world *mpi.Comm) {
				eachMismatch(world, differ, func(c *mpi.Comm, m collModel, odd int) {
					expectError(mismatch(briefly(t, c, 10*time.Millisecond), m, odd, differ), mpi.ErrMismatch, mpi.ErrRevoked)
				})
			})
		})
	}
}

// Each rank thinks that it is the root, so none receives, and only the next collective can tell.
func TestMismatchThatNobodyReceives(t *testing.T) {
	onRanks(t, 2, func(c *mpi.Comm) {
		noError(mpi.WaitAll(mpi.Ibcast(c, blank(1), c.Rank())))
		expectError(c.Barrier(), mpi.ErrMismatch, mpi.ErrRevoked)
	})
}
