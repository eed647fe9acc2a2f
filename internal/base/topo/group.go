package topo

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Group is an immutable, ordered set of the job's ranks.
type Group struct {
	size  int
	ranks []int // nil if member i is rank i

	// These are made on first need, once for all the ranks that share the group.
	once   sync.Once
	index  map[int]int
	list   atomic.Pointer[[]int] // of a group that has no ranks
	halves atomic.Pointer[[2]*Group]
}

// Range returns the group of the job's first n ranks. It has no table.
func Range(n int) *Group { return &Group{size: n} }

// NewGroup returns the group of the given distinct ranks, and keeps the slice.
func NewGroup(ranks []int) *Group {
	for i, rank := range ranks {
		if rank != i {
			return &Group{size: len(ranks), ranks: ranks}
		}
	}
	return Range(len(ranks))
}

// Size returns the number of members.
func (g *Group) Size() int { return g.size }

// Rank returns member i's rank in the job.
func (g *Group) Rank(i int) int {
	if g.ranks == nil {
		return i
	}
	return g.ranks[i]
}

// Ranks returns every member's rank in the job, in a slice that must not be changed.
func (g *Group) Ranks() []int {
	if g.ranks != nil {
		return g.ranks
	}
	if list := g.list.Load(); list != nil {
		return *list
	}
	ranks := make([]int, g.size)
	for i := range ranks {
		ranks[i] = i
	}
	g.list.Store(&ranks)
	return ranks
}

// Index returns which member a rank of the job is.
func (g *Group) Index(rank int) (int, bool) {
	if g.ranks == nil {
		return rank, rank >= 0 && rank < g.size
	}
	g.once.Do(func() {
		g.index = make(map[int]int, g.size)
		for i, rank := range g.ranks {
			g.index[rank] = i
		}
	})
	i, ok := g.index[rank]
	return i, ok
}

// Cut returns the group of the members below at, and that of the rest.
func (g *Group) Cut(at int) (low, high *Group) {
	halves := g.halves.Load()
	if halves == nil || halves[0].size != at {
		halves = &[2]*Group{NewGroup(g.Ranks()[:at]), NewGroup(g.Ranks()[at:])}
		g.halves.Store(halves)
	}
	return halves[0], halves[1]
}

// Equal reports whether two groups have the same members in the same order.
func (g *Group) Equal(other *Group) bool {
	return g == other || g.size == other.size && slices.Equal(g.ranks, other.ranks)
}
