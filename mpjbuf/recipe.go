package mpjbuf

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/recipe"
)

// This keeps the name of the embedded field unexported.
type recipeHolder = recipe.Holder

// madeBy records the constructor of l, which is new, unless that failed with err.
func madeBy(l *Layout, err error, c recipe.Combiner, args recipe.Args, old *Layout) (*Layout, error) {
	if err != nil {
		return nil, caller.Return(err)
	}
	recipe.Set(&l.recipeHolder, &recipe.Recipe[Layout]{Combiner: c, Args: args, Types: []*Layout{old}})
	return l, nil
}

// listedBy is madeBy for a constructor that takes lists. The record shares them with l's pieces.
// displs is the caller's list if that counted extents of old, and nil if it counted bytes.
func listedBy(l *Layout, err error, c recipe.Combiner, displs []int) (*Layout, error) {
	if err != nil {
		return nil, caller.Return(err)
	}
	ps := &l.pieces
	r := &recipe.Recipe[Layout]{Combiner: c, Args: recipe.Args{BlockLen: ps.like.count, BlockLens: ps.counts, Displs: ps.offsets}, Types: ps.layouts}
	if c != recipe.Struct {
		r.Types = []*Layout{ps.like.layout}
	}
	if displs != nil {
		if r.DisplUnit = ps.like.layout.Extent(); r.DisplUnit == 0 {
			r.Displs = slices.Clone(displs)
		}
	}
	recipe.Set(&l.recipeHolder, r)
	return l, nil
}
