package topo

import "sync"

// A Group is an immutable, ordered set of the job's ranks.
type Group struct {
	size  int
	ranks []int // nil if member i is rank i

	once  sync.Once
	index map[int]int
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
	ranks := make([]int, g.size)
	for i := range ranks {
		ranks[i] = i
	}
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

// Slice returns the group of members from to to-1.
func (g *Group) Slice(from, to int) *Group {
	if g.ranks == nil && from == 0 {
		return Range(to)
	}
	return NewGroup(g.Ranks()[from:to])
}
