package shmem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// A call is a collective that the PEs must make together.
type call int

const (
	callNew call = iota
	callAlloc
	callRealloc
	callFree
	callLocks
	callSplit
	callClose
)

var callNames = [...]string{"New", "Alloc", "Realloc", "Free", "NewLocks", "a team's split", "Close"}

// A term is an argument that must be the same on every PE.
type term struct {
	name  string
	value int
}

const maxTerms = 4

// causes are the errors that one PE can pass on to the others.
var causes = []error{ErrNoMem, ErrArg, ErrCount, ErrType, ErrFreed, ErrRange, ErrRank}

// agree synchronizes the PEs of c. It fails on all of them if they differ in the
// call or its terms, or if any has an error of its own.
func (pe *PE) agree(c *mpi.Comm, k call, own error, terms ...term) error {
	if pe.standard != nil && pe.standard.freed.Load() {
		return errClosed
	}
	// One reduction finds the greatest of each value and, by its complement, the least.
	var votes [2 + maxTerms][2]mpi.Loc[int]
	vote := func(i, value int) {
		votes[i] = [2]mpi.Loc[int]{{Value: value, Index: pe.rank}, {Value: ^value, Index: pe.rank}}
	}
	vote(0, int(k))
	if own != nil {
		vote(1, 1+max(0, slices.IndexFunc(causes, func(cause error) bool { return errors.Is(own, cause) })))
	}
	for i, t := range terms {
		vote(2+i, t.value)
	}
	var flat []mpi.Loc[int]
	for _, v := range votes {
		flat = append(flat, v[:]...)
	}
	if err := mpi.Allreduce(c, flat, flat, mpi.MaxLoc); err != nil {
		return cmp.Or(own, err)
	}
	if most, least := flat[0], flat[1]; most.Value != ^least.Value {
		return fmt.Errorf("%w: PE %d called %s and PE %d %s", ErrMismatch, least.Index, callNames[^least.Value], most.Index, callNames[most.Value])
	}
	for i, t := range terms {
		if most, least := flat[4+2*i], flat[5+2*i]; most.Value != ^least.Value {
			return fmt.Errorf("%w: %s is %d on PE %d and %d on PE %d; give every PE the same",
				ErrMismatch, t.name, ^least.Value, least.Index, most.Value, most.Index)
		}
	}
	if failed := flat[2]; failed.Value > 0 {
		return cmp.Or(own, fmt.Errorf("%w on PE %d", causes[failed.Value-1], failed.Index))
	}
	return nil
}
