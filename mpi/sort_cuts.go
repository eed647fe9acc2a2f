package mpi

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// The ranks find all cuts at once, each by a quickselect over their sorted slices. Equal elements
// are ordered by rank and index, so the cuts are exact for any keys. It takes O(log n) rounds of three
// collectives, each with at most one element for each rank.

// A cutSearch narrows down where one rank's block starts. The elements that may still fall
// on either side are its candidates.
type cutSearch struct {
	lo, hi       int // this rank's candidates
	allLo, allHi int // the sums of lo and of hi over the ranks
	target       int // the sum of the cut over the ranks
}

// A pivot is a candidate that all ranks compare theirs with. Its fields are exported so that it can travel as a value.
type pivot[T any] struct {
	Search, Index int
	Element       T
}

// findCuts returns the indices that divide the sorted s among the ranks, with 0 and len(s).
func (k *sorter[T]) findCuts(s []T) ([]int, error) {
	searches := make([]cutSearch, k.c.Size()+1)
	for i := range searches {
		searches[i] = cutSearch{hi: len(s), allHi: k.total, target: k.start(i)}
	}
	random := rand.New(rand.NewPCG(0, 0)) // all ranks draw the same numbers
	for {
		var open []*cutSearch
		for i := range searches {
			if q := &searches[i]; q.allLo < q.target && q.target < q.allHi {
				open = append(open, q)
			}
		}
		if len(open) == 0 {
			break
		}
		pivots, err := k.drawPivots(s, open, random)
		if err == nil {
			err = k.narrow(s, open, pivots)
		}
		if err != nil {
			return nil, core.CauseOf(err)
		}
	}
	cuts := make([]int, len(searches))
	for i, q := range searches {
		if cuts[i] = q.lo; q.allHi == q.target {
			cuts[i] = q.hi
		}
	}
	var err error
	if !slices.IsSorted(cuts) {
		err = fmt.Errorf("%w: cmp contradicts itself; give every rank the same strict weak ordering, such as cmp.Compare", ErrArg)
	}
	return cuts, k.c.core().AllOrNone("SortFunc", err)
}

// drawPivots returns a random candidate of each search, by the rank that has it.
func (k *sorter[T]) drawPivots(s []T, open []*cutSearch, random *rand.Rand) ([][]pivot[T], error) {
	through := make([]int, len(open)) // the candidates of the ranks up to and including this one
	for i, q := range open {
		through[i] = q.hi - q.lo
	}
	if err := Scan(k.c, through, through, Sum); err != nil {
		return nil, err
	}
	var mine []pivot[T]
	for i, q := range open {
		if at := q.hi - through[i] + random.IntN(q.allHi-q.allLo); q.lo <= at && at < q.hi {
			mine = append(mine, pivot[T]{i, at, s[at]})
		}
	}
	return allgatherParts(k.c, mine, k.plain)
}

// narrow drops each search's pivot, and the candidates on the side of it that does not hold the cut.
func (k *sorter[T]) narrow(s []T, open []*cutSearch, pivots [][]pivot[T]) error {
	rank := k.c.Rank()
	below, allBelow, own := make([]int, len(open)), make([]int, len(open)), make([]int, len(open))
	for owner := range pivots {
		for _, p := range pivots[owner] {
			if owner == rank {
				below[p.Search], own[p.Search] = p.Index, 1
				continue
			}
			q := open[p.Search]
			below[p.Search] = q.lo + sort.Search(q.hi-q.lo, func(i int) bool {
				order := k.cmp(s[q.lo+i], p.Element)
				return order > 0 || order == 0 && rank > owner
			})
		}
	}
	if err := Allreduce(k.c, below, allBelow, Sum); err != nil {
		return err
	}
	for i, q := range open {
		if allBelow[i] < q.target {
			q.lo, q.allLo = below[i]+own[i], allBelow[i]+1
		} else {
			q.hi, q.allHi = below[i], allBelow[i]
		}
	}
	return nil
}
