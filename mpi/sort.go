package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/mergesort"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// SortFunc sorts the elements of all ranks' s together, and returns this rank's [BlockRange] of
// the result in a new slice. It is collective, and may reorder s. cmp is as for slices.SortFunc,
// and is the same order at every rank. The sort is stable: equal elements stay in order of rank, and then of index.
//
// T is any type that [Send] or [SendValue] takes. If an element cannot be sent, every rank gets [ErrType].
func SortFunc[T any](c *Comm, s []T, cmp func(a, b T) int) ([]T, error) {
	if err := c.usable(); err != nil {
		return nil, c.fail("SortFunc", err)
	}
	defer c.core().Begin(core.Span{Name: "SortFunc", Region: true})()
	_, notPlain := datatype.TypeOf[T]()
	k := sorter[T]{c: c, cmp: cmp, plain: notPlain == nil}
	sorted, err := k.sort(s)
	return sorted, c.fail("SortFunc", err)
}

// A sorter is one rank's part in a SortFunc. Its methods return causes.
//
// Each rank sorts its own elements, the ranks find where to cut them (sort_cuts.go), and each merges
// the parts that it is sent.
type sorter[T any] struct {
	c     *Comm
	cmp   func(a, b T) int
	plain bool // the elements travel as they lie in memory, and not as values
	total int  // the elements of all ranks
}

func (k *sorter[T]) sort(s []T) ([]T, error) {
	var err error
	if k.cmp == nil {
		err = fmt.Errorf("%w: cmp is nil", ErrArg)
	} else if !k.plain {
		err = valueError(value.Check[T]())
	}
	if err := k.c.core().AllOrNone("SortFunc", err); err != nil {
		return nil, err
	}
	lengths := make([]int, k.c.Size())
	if err := Allgather(k.c, []int{len(s)}, lengths); err != nil {
		return nil, core.CauseOf(err)
	}
	before := sum(lengths[:k.c.Rank()])
	k.total = sum(lengths)
	lo, hi := BlockRange(k.total, k.c.Rank(), k.c.Size())
	if k.total <= gatherMax {
		all, err := k.sortEverywhere(s)
		if err != nil {
			return nil, err
		}
		return slices.Clone(all[lo:hi]), nil
	}

	borrowed := true // s is the caller's memory
	if share := k.total / k.c.Size(); slices.Max(lengths) > share+share/4+unevenSlack {
		if s, borrowed, err = k.balance(s, before); err != nil {
			return nil, err
		}
	}
	result := make([]T, hi-lo)
	scratch := result
	if len(scratch) < len(s)/2 {
		scratch = make([]T, len(s)/2)
	}
	mergesort.Sort(s, scratch, k.cmp)
	cuts, err := k.findCuts(s)
	if err != nil {
		return nil, err
	}
	runs, err := k.exchange(s, cuts[:k.c.Size()], differences(cuts), result)
	if err != nil {
		return nil, err
	}
	if scratch = s; borrowed {
		// The shorter side of a merge is no longer than the side that lacks the longest run.
		scratch = make([]T, min(len(result)/2, len(result)-slices.Max(runs)))
	}
	mergesort.Merge(result, runs, scratch, k.cmp)
	return result, nil
}

// gatherMax is the most elements that every rank merges in less time than it takes to find the cuts.
const gatherMax = 2048

// sortEverywhere returns all ranks' elements, sorted.
func (k *sorter[T]) sortEverywhere(s []T) ([]T, error) {
	scratch := make([]T, k.total/2)
	mergesort.Sort(s, scratch, k.cmp)
	parts, err := allgatherParts(k.c, s, k.plain)
	if err != nil {
		return nil, core.CauseOf(err)
	}
	all, runs := slices.Concat(parts...), make([]int, len(parts))
	for i, part := range parts {
		runs[i] = len(part)
	}
	mergesort.Merge(all, runs, scratch, k.cmp)
	return all, nil
}

func allgatherParts[E any](c *Comm, mine []E, plain bool) ([][]E, error) {
	if plain {
		return AllgatherSlices(c, mine)
	}
	return AllgatherValue(c, mine)
}

// unevenSlack is how many extra elements a rank sorts in less time than it takes to pass them on.
const unevenSlack = 64

// balance returns this rank's block of the unsorted elements, so that all ranks have as much to sort.
// before is how many the lower ranks have. If the whole block is in s, it is borrowed and not copied.
func (k *sorter[T]) balance(s []T, before int) (block []T, borrowed bool, err error) {
	cuts := make([]int, k.c.Size()+1)
	for i := range cuts {
		cuts[i] = min(max(k.start(i)-before, 0), len(s))
	}
	counts, rank := differences(cuts), k.c.Rank()
	var incoming []T
	if length := k.start(rank+1) - k.start(rank); counts[rank] == length {
		block, borrowed, counts[rank] = s[cuts[rank]:cuts[rank+1]], true, 0
	} else {
		incoming = make([]T, length)
		block = incoming
	}
	_, err = k.exchange(s, cuts[:k.c.Size()], counts, incoming)
	return block, borrowed, err
}

// start returns the index among all elements at which a rank's block starts. The rank may be the size.
func (k *sorter[T]) start(rank int) int {
	if rank == k.c.Size() {
		return k.total
	}
	lo, _ := BlockRange(k.total, rank, k.c.Size())
	return lo
}

// exchange sends each rank i the counts[i] elements of s from displs[i] on. It fills recv in
// rank order, and returns how many came from each.
func (k *sorter[T]) exchange(s []T, displs, counts []int, recv []T) ([]int, error) {
	incoming := make([]int, len(counts))
	if k.plain {
		err := Alltoall(k.c, counts, incoming)
		if err == nil {
			err = Alltoallv(k.c, s, counts, recv, incoming, SendDispls(displs))
		}
		return incoming, core.CauseOf(err)
	}
	parts, rank := make([][]T, len(counts)), k.c.Rank()
	for i := range parts {
		if i != rank { // the rank's own part needs no encoding
			parts[i] = s[displs[i]:][:counts[i]]
		}
	}
	parts, err := AlltoallValue(k.c, parts)
	if err := k.c.core().AllOrNone("SortFunc", core.CauseOf(err)); err != nil {
		return nil, err
	}
	parts[rank] = s[displs[rank]:][:counts[rank]]
	for i, part := range parts {
		incoming[i] = copy(recv, part)
		recv = recv[incoming[i]:]
	}
	return incoming, nil
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// differences returns the lengths between cuts.
func differences(cuts []int) []int {
	lengths := make([]int, len(cuts)-1)
	for i := range lengths {
		lengths[i] = cuts[i+1] - cuts[i]
	}
	return lengths
}
