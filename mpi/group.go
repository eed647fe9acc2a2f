package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// A Group is an ordered set of a job's ranks. It never changes and needs no
// freeing, and no call on it communicates. The zero Group is empty.
type Group struct {
	table  *topo.Group
	holder *core.Rank // the rank that Rank speaks of
}

// Group returns the ranks of c, or the caller's side of an intercommunicator.
// A nil communicator has none.
func (c *Comm) Group() Group {
	if c == nil {
		return Group{}
	}
	return Group{c.core().Group(), c.core().Owner()}
}

// Size returns the number of members.
func (g Group) Size() int {
	if g.table == nil {
		return 0
	}
	return g.table.Size()
}

// Rank returns the caller's rank in g, or Undefined.
func (g Group) Rank() int {
	if g.holder == nil {
		return Undefined
	}
	return g.index(g.holder.Endpoint.Rank())
}

// index returns which member a rank of the job is, or Undefined.
func (g Group) index(jobRank int) int { return core.IndexIn(g.table, jobRank) }

// filter returns the job's ranks of the members that keep accepts, in order.
func (g Group) filter(keep func(member, jobRank int) bool) (ranks []int) {
	for i := range g.Size() {
		if rank := g.table.Rank(i); keep(i, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (g Group) has(_, jobRank int) bool   { return g.index(jobRank) != Undefined }
func (g Group) lacks(_, jobRank int) bool { return g.index(jobRank) == Undefined }

func (g Group) with(ranks []int) Group { return Group{topo.NewGroup(ranks), g.holder} }

// Union returns the members of g, followed by those of other that g lacks.
func (g Group) Union(other Group) Group {
	if g.Size() == 0 {
		return other
	}
	return g.with(slices.Concat(g.table.Ranks(), other.filter(g.lacks)))
}

// Intersection returns the members of g that other has, in g's order.
func (g Group) Intersection(other Group) Group { return g.with(g.filter(other.has)) }

// Difference returns the members of g that other lacks, in g's order.
func (g Group) Difference(other Group) Group { return g.with(g.filter(other.lacks)) }

// Incl returns the group whose member i is g's member ranks[i]. None may be named twice.
func (g Group) Incl(ranks ...int) (Group, error) { return g.choose("Incl", ranks, true) }

// Excl returns g without the given members. None may be named twice.
func (g Group) Excl(ranks ...int) (Group, error) { return g.choose("Excl", ranks, false) }

// A Range is the ranks First, First+Stride and so on, as far as Last inclusive.
// Stride may be negative.
type Range struct{ First, Last, Stride int }

// RangeIncl is Incl of the ranks in the ranges.
func (g Group) RangeIncl(ranges ...Range) (Group, error) {
	return g.chooseRanges("RangeIncl", ranges, true)
}

// RangeExcl is Excl of the ranks in the ranges.
func (g Group) RangeExcl(ranges ...Range) (Group, error) {
	return g.chooseRanges("RangeExcl", ranges, false)
}

func (g Group) chooseRanges(name string, ranges []Range, include bool) (Group, error) {
	var ranks []int
	for _, r := range ranges {
		if r.Stride == 0 || r.Stride > 0 && r.First > r.Last || r.Stride < 0 && r.First < r.Last {
			return Group{}, caller.Return(fmt.Errorf("mpi: %s: %w: a stride of %d does not lead from %d to %d", name, ErrArg, r.Stride, r.First, r.Last))
		}
		// A list longer than the group is wrong, and choose says how.
		for at := r.First; min(r.First, r.Last) <= at && at <= max(r.First, r.Last) && len(ranks) <= g.Size(); at += r.Stride {
			ranks = append(ranks, at)
		}
	}
	return g.choose(name, ranks, include)
}

func (g Group) choose(name string, ranks []int, include bool) (Group, error) {
	named, chosen := make(map[int]bool, len(ranks)), make([]int, len(ranks))
	for i, rank := range ranks {
		if err := g.checkMember(name, rank); err != nil {
			return Group{}, err
		}
		if named[rank] {
			return Group{}, caller.Return(fmt.Errorf("mpi: %s: %w: %d is named twice", name, ErrRank, rank))
		}
		named[rank], chosen[i] = true, g.table.Rank(rank)
	}
	if !include {
		chosen = g.filter(func(member, _ int) bool { return !named[member] })
	}
	return g.with(chosen), nil
}

func (g Group) checkMember(name string, rank int) error {
	if uint(rank) >= uint(g.Size()) {
		return caller.Return(fmt.Errorf("mpi: %s: %w: %s is not in a group of %d", name, ErrRank, core.ConstantName(rank), g.Size()))
	}
	return nil
}

// TranslateRanks returns the rank in other of each given member of g, or
// Undefined where other lacks it. ProcNull stays ProcNull.
func (g Group) TranslateRanks(ranks []int, other Group) ([]int, error) {
	translated := slices.Clone(ranks)
	for i, rank := range ranks {
		if rank == ProcNull {
			continue
		}
		if err := g.checkMember("TranslateRanks", rank); err != nil {
			return nil, err
		}
		translated[i] = other.index(g.table.Rank(rank))
	}
	return translated, nil
}

// A Comparison says how alike two groups or communicators are.
type Comparison int

// The comparisons, from most to least alike.
const (
	Ident     Comparison = iota // the same communicator, or groups with the same members in the same order
	Congruent                   // different communicators with the same members in the same order
	Similar                     // the same members in another order
	Unequal                     // different members
)

func (c Comparison) String() string {
	return enumName(int(c), "Ident", "Congruent", "Similar", "Unequal")
}

func enumName(n int, names ...string) string {
	if uint(n) < uint(len(names)) {
		return names[n]
	}
	return core.ConstantName(n)
}

// Compare returns Ident, Similar or Unequal.
func (g Group) Compare(other Group) Comparison {
	if g.Size() != other.Size() {
		return Unequal
	}
	result := Ident
	for i := 0; i < g.Size() && g.table != other.table; i++ {
		if rank := g.table.Rank(i); rank != other.table.Rank(i) {
			if other.lacks(i, rank) {
				return Unequal
			}
			result = Similar
		}
	}
	return result
}

// Compare says how alike c and other are. Of intercommunicators, both groups count.
func (c *Comm) Compare(other *Comm) Comparison {
	switch {
	case c == nil && other == nil || c != nil && other != nil && c.core().ID() == other.core().ID():
		return Ident
	case c == nil || other == nil:
		return Unequal
	}
	return max(Congruent, c.Group().Compare(other.Group()), c.RemoteGroup().Compare(other.RemoteGroup()))
}
