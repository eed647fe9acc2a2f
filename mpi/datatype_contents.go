package mpi

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/recipe"
	"github.com/mpjgo/mpj/mpjbuf"
)

// A Combiner names the constructor of a datatype.
type Combiner int

// CombinerNamed stands for [TypeOf], and each of the others for the constructor of that name.
const (
	CombinerNamed         = Combiner(recipe.Named)
	CombinerContiguous    = Combiner(recipe.Contiguous)
	CombinerVector        = Combiner(recipe.Vector)
	CombinerHvector       = Combiner(recipe.Hvector)
	CombinerIndexed       = Combiner(recipe.Indexed)
	CombinerHindexed      = Combiner(recipe.Hindexed)
	CombinerIndexedBlock  = Combiner(recipe.IndexedBlock)
	CombinerHindexedBlock = Combiner(recipe.HindexedBlock)
	CombinerStruct        = Combiner(recipe.Struct)
	CombinerSubarray      = Combiner(recipe.Subarray)
	CombinerDarray        = Combiner(recipe.Darray)
	CombinerResized       = Combiner(recipe.Resized)
)

func (c Combiner) String() string {
	return enumName(int(c), "no Combiner", "Named", "Contiguous", "Vector", "Hvector", "Indexed", "Hindexed",
		"IndexedBlock", "HindexedBlock", "Struct", "Subarray", "Darray", "Resized")
}

// Contents are the arguments that a datatype was made from, under the names of its
// constructor's parameters. The fields that the constructor does not have are zero.
type Contents struct {
	Combiner Combiner
	// Elem is the T of TypeOf.
	Elem reflect.Type
	// Types has old, or the types of a struct's blocks.
	Types []Datatype

	Count, BlockLen, Stride int
	BlockLens, Displs       []int
	Lower, Extent           int

	// Sizes is also the gsizes of a darray.
	Sizes, Subsizes, Starts []int
	Order                   Order
	Size, Rank              int
	Distribs                []Distribution
	Dargs, Psizes           []int
}

// TypeContents tells how t was made, as MPI_Type_get_envelope and MPI_Type_get_contents
// do. The slices of the result are the caller's.
func TypeContents(t Datatype) (Contents, error) {
	if t == nil || recipe.Of(t) == nil {
		return Contents{}, failLocal("TypeContents", fmt.Errorf("%w: the datatype is nil, or no constructor made it", ErrType))
	}
	r := recipe.Of(t)
	c := Contents{
		Combiner: Combiner(r.Combiner), Elem: r.Elem, Types: slices.Clone(r.Types),
		Count: r.Count, BlockLen: r.BlockLen, Stride: r.Stride, BlockLens: slices.Clone(r.BlockLens), Displs: slices.Clone(r.Displs),
		Lower: r.Lower, Extent: r.Extent,
		Sizes: slices.Clone(r.Sizes), Subsizes: slices.Clone(r.Subsizes), Starts: slices.Clone(r.Starts), Order: Order(r.Order),
		Size: r.Size, Rank: r.Rank, Distribs: converted[Distribution](r.Distribs), Dargs: slices.Clone(r.Dargs), Psizes: slices.Clone(r.Psizes),
	}
	for i := range c.Displs {
		c.Displs[i] /= cmp.Or(r.DisplUnit, 1)
	}
	return c, nil
}

func converted[To, From ~int | ~uint8](from []From) (to []To) {
	for _, n := range from {
		to = append(to, To(n))
	}
	return to
}

// record notes that t, which is new or nil, was made by a constructor that package mpjbuf lacks.
func record(t Datatype, c recipe.Combiner, args recipe.Args, old Datatype) {
	if t != nil {
		for _, list := range []*[]int{&args.Sizes, &args.Subsizes, &args.Starts, &args.Dargs, &args.Psizes} {
			*list = slices.Clone(*list)
		}
		recipe.Set(t, &recipe.Recipe[mpjbuf.Layout]{Combiner: c, Args: args, Types: []Datatype{old}})
	}
}
