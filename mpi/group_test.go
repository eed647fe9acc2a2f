package mpi_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// membersOf returns the ranks in all of g's members.
func membersOf(g, all mpi.Group) []int { return valueOf(g.TranslateRanks(series(0, g.Size()), all)) }

// groupOf returns the world's group as one rank of a finished job had it.
func groupOf(np, rank int) (g mpi.Group) {
	noError(runJob(mpi.Config{NP: np}, checked(func(c *mpi.Comm) {
		if c.Rank() == rank {
			g = c.Group()
		}
	})))
	return g
}

func TestGroupAlgebra(t *testing.T) {
	all := groupOf(6, 2)
	lists := rapid.SliceOfDistinct(rapid.IntRange(0, 5), rapid.ID)
	without := func(a, b []int) []int {
		return slices.DeleteFunc(slices.Clone(a), func(rank int) bool { return slices.Contains(b, rank) })
	}
	property(t, 300, func(t *rapid.T) {
		a, b := lists.Draw(t, "a"), lists.Draw(t, "b")
		ga, gb := valueOf(all.Incl(a...)), valueOf(all.Incl(b...))
		expectAll(membersOf(ga, all), a...)
		expectAll(membersOf(valueOf(all.Excl(a...)), all), without(series(0, 6), a)...)
		expectAll(membersOf(ga.Union(gb), all), slices.Concat(a, without(b, a))...)
		expectAll(membersOf(ga.Difference(gb), all), without(a, b)...)
		expectAll(membersOf(ga.Intersection(gb), all), without(a, without(a, b))...)
		expect(max(ga.Rank(), -1), slices.Index(a, 2))
		for i, rank := range membersOf(ga, gb) {
			expect(max(rank, -1), slices.Index(b, a[i]))
		}
		want := mpi.Unequal
		if slices.Equal(a, b) {
			want = mpi.Ident
		} else if len(a) == len(b) && len(without(a, b)) == 0 {
			want = mpi.Similar
		}
		expect(ga.Compare(gb), want)
	})
}

func TestGroupRangesAndErrors(t *testing.T) {
	all, empty := groupOf(6, 0), mpi.Group{}
	span := func(first, last, stride int) mpi.Range { return mpi.Range{First: first, Last: last, Stride: stride} }
	expectAll(membersOf(valueOf(all.RangeIncl(span(5, 0, -2), span(0, 3, 2), span(4, 5, math.MaxInt))), all), 5, 3, 1, 0, 2, 4)
	expectAll(membersOf(valueOf(all.RangeExcl(span(1, 5, 2))), all), 0, 2, 4)
	expectError(errorOf(all.RangeIncl(span(0, 3, 0))), mpi.ErrArg)
	expectError(errorOf(all.RangeIncl(span(3, 0, 1))), mpi.ErrArg)
	expectError(errorOf(all.RangeExcl(span(0, math.MaxInt, 1))), mpi.ErrRank)
	expectError(errorOf(all.Incl(1, 1)), mpi.ErrRank)
	expectError(errorOf(all.Excl(-1)), mpi.ErrRank)
	expectError(errorOf(empty.TranslateRanks([]int{0}, all)), mpi.ErrRank)
	expectAll(valueOf(all.TranslateRanks([]int{mpi.ProcNull, 1}, empty)), mpi.ProcNull, mpi.Undefined)
	expect(empty.Rank(), mpi.Undefined)
	expect(empty.Union(all).Rank(), 0)
	expect(all.Difference(all).Compare(empty).String(), "Ident")
}
