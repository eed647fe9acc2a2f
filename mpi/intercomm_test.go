package mpi_test

import (
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// sides are the groups that the tests join, as ranks of a world of five.
var sides = [2][]int{{4, 2, 0}, {3, 1}}

// onTwoSides runs body on an intercommunicator between the sides.
func onTwoSides(t *testing.T, body func(c, world *mpi.Comm, side int)) {
	t.Helper()
	onRanks(t, 5, func(world *mpi.Comm) {
		side := world.Rank() % 2
		local, bridge := valueOf(world.Split(side, -world.Rank())), world
		if local.Rank() != 1 {
			bridge = nil
		}
		body(valueOf(local.IntercommCreate(1, bridge, sides[1-side][1], 9)), world, side)
	})
}

func expectSides(c, world *mpi.Comm, ours, theirs []int) {
	expect(c.IsInter(), true)
	expectAll(membersOf(c.Group(), world.Group()), ours...)
	expectAll(membersOf(c.RemoteGroup(), world.Group()), theirs...)
	expectAll([]int{c.Size(), c.RemoteSize(), ours[c.Rank()]}, len(ours), len(theirs), world.Rank())
	var reqs []*mpi.Request
	for peer := range theirs {
		reqs = append(reqs, mpi.Isend(c, []int{world.Rank()}, peer, 0))
	}
	for range theirs {
		got, status, err := mpi.RecvSlice[int](c, mpi.AnySource, 0)
		expectAll(valueOf(got, err), theirs[status.Source])
	}
	noError(mpi.WaitAll(reqs...))
	noError(c.Barrier())
}

func TestIntercommConstructors(t *testing.T) {
	onTwoSides(t, func(c, world *mpi.Comm, side int) {
		expectSides(c, world, sides[side], sides[1-side])
		dup := valueOf(c.Dup())
		expectSides(dup, world, sides[side], sides[1-side])
		expectAll([]mpi.Comparison{c.Compare(dup), c.Compare(valueOf(world.Split(side, -world.Rank())))}, mpi.Congruent, mpi.Unequal)
		expect(world.IsInter() || world.RemoteSize() != 0, false)

		want := [2][]int{{0, 4}, {1, 3}}
		for _, part := range []*mpi.Comm{
			valueOf(c.Split([]int{0, 0, 1, 0, 0}[world.Rank()], world.Rank())),
			valueOf(c.Create(valueOf(world.Group().Incl(want[side]...)))),
		} {
			if world.Rank() == 2 {
				expect(part, nil)
			} else {
				expectSides(part, world, want[side], want[1-side])
			}
		}
		expect(valueOf(c.Split(side, 0)), nil)
		expect(valueOf(c.Create([]mpi.Group{c.Group(), {}}[side])), nil)

		expectMembers(valueOf(c.Merge(side == 0)), world, 3, 1, 4, 2, 0)
		expectMembers(valueOf(c.Merge(side == 1)), world, 4, 2, 0, 3, 1)
		expectMembers(valueOf(c.Merge(true)), world, 3, 1, 4, 2, 0)
	})
}

func TestIntercommCollectives(t *testing.T) {
	onTwoSides(t, func(c, _ *mpi.Comm, side int) {
		for i, m := range collModels {
			for j, n := range []int{0, 6, 3000} {
				// n is a multiple of both sizes, as a ReduceScatter's total must be.
				out, in, counts := blocks(m.manyOut, c.RemoteSize())*n, blocks(m.manyIn, c.RemoteSize())*n, slices.Repeat([]int{n}, c.RemoteSize())
				theirLen := blocks(m.manyOut, c.Size()) * n
				if m.reducing && m.manyOut {
					out, theirLen, in, counts = n, n, n/c.Size(), slices.Repeat([]int{n / c.Size()}, c.Size())
				}
				theirs := make([][]int, c.RemoteSize())
				for rank := range theirs {
					theirs[rank] = series(1e6*(1-side)+1e4*rank, theirLen)
				}
				a := collArgs{c, series(1e6*side+1e4*c.Rank(), out), blank(in), counts, 1, mpi.Sum[int], nil}
				rootSide := side == (i+j)%2
				if rootSide && c.Rank() == 1 {
					a.root = mpi.Root
				} else if rootSide {
					a.root = mpi.ProcNull
				}
				if m.name == "Scan" || m.name == "Exscan" {
					expectError(m.run(a), mpi.ErrComm)
					continue
				}
				noError(wantSlice(m.name, m.call(a, j < 2 || i%2 == 0), a.recv, wantBetweenGroups(m, a, theirs)))
			}
		}
	})
}

// wantBetweenGroups returns what recv must hold, given what the other group sent.
func wantBetweenGroups(m collModel, a collArgs, theirs [][]int) []int {
	if toRoot := m.reducing || m.manyIn; m.rooted && (a.root == mpi.ProcNull || toRoot != (a.root == mpi.Root)) {
		return blank(len(a.recv))
	}
	if m.manyOut {
		for rank := range theirs {
			theirs[rank] = blockOf(theirs[rank], a.c.Rank(), a.c.Size())
		}
	}
	switch {
	case m.reducing:
		return sumOf(theirs)
	case m.manyIn:
		return slices.Concat(theirs...)
	}
	return theirs[a.root]
}

func TestIntercommErrors(t *testing.T) {
	onTwoSides(t, func(c, world *mpi.Comm, side int) {
		expectError(mpi.Send(c, blank(1), c.RemoteSize(), 0), mpi.ErrRank)
		expectError(errorOf(c.Merge(world.Rank() == 2)), mpi.ErrMismatch)
		for _, err := range []error{
			errorOf(world.Merge(false)), errorOf(c.SplitShared(0)), errorOf(c.CreateGroup(c.Group(), 0)),
			errorOf(c.CartCreate([]int{1}, nil, false)), errorOf(c.IntercommCreate(0, world, 0, 0)),
			errorOf(world.IntercommCreate(0, world, 0, 0)), errorOf(world.IntercommCreate(0, nil, 1, 0)),
		} {
			expectError(err, mpi.ErrComm)
		}
		expectError(errorOf(world.IntercommCreate(5, world, 0, 0)), mpi.ErrRank)
		expectError(errorOf(world.IntercommCreate(0, world, 5, 0)), []error{mpi.ErrRank, mpi.ErrComm}[min(1, world.Rank())])
		expectSides(c, world, sides[side], sides[1-side])
	})
}
