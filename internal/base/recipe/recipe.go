// Package recipe records how a datatype was made. Package mpjbuf writes the record and
// package mpi reads it, and this package keeps it out of the API of both.
package recipe

import "reflect"

// A Combiner is the constructor of a datatype. Package mpi describes them.
type Combiner int

// The combiners.
const (
	Named Combiner = iota + 1
	Contiguous
	Vector
	Hvector
	Indexed
	Hindexed
	IndexedBlock
	HindexedBlock
	Struct
	Subarray
	Darray
	Resized
)

// Args are a constructor's numbers, under the names of its parameters. Its slices must not be changed.
type Args struct {
	Count, BlockLen, Stride int
	BlockLens, Displs       []int
	Sizes, Subsizes, Starts []int
	Lower, Extent           int
	Size, Rank, Order       int
	Distribs, Dargs, Psizes []int

	// DisplUnit, unless 0, is what Displs are still to be divided by. It spares a long list a copy.
	DisplUnit int
}

// A Recipe says how an L was made. It is set before anybody else has the L.
type Recipe[L any] struct {
	Combiner Combiner
	Args
	Elem  reflect.Type // of a Named
	Types []*L         // one, or one for each block of a Struct
}

// A Holder is embedded in an L. It has no exported method, so its Recipe stays out of L's API.
type Holder struct{ recipe any }

func (h *Holder) holder() *Holder { return h }

type embedder interface{ holder() *Holder }

// Of returns the recipe of l, or nil if no constructor made it.
func Of[L any, P interface {
	*L
	embedder
}](l P) *Recipe[L] {
	r, _ := embedder(l).holder().recipe.(*Recipe[L])
	return r
}

// Set gives l its recipe, in place of that of the constructor that did the last step.
func Set[L any](l embedder, r *Recipe[L]) { l.holder().recipe = r }

// GoType returns a Go type that has a composite signature, or nil if this process has used none. Package mpjbuf sets it.
var GoType func(signature uint64) reflect.Type
