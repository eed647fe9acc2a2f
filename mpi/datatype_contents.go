package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

// A Combiner names the constructor of a datatype.
type Combiner = datatype.Combiner

// CombinerNamed stands for [TypeOf], and each of the others for the constructor of that name.
const (
	CombinerNamed         = datatype.CombinerNamed
	CombinerContiguous    = datatype.CombinerContiguous
	CombinerVector        = datatype.CombinerVector
	CombinerHvector       = datatype.CombinerHvector
	CombinerIndexed       = datatype.CombinerIndexed
	CombinerHindexed      = datatype.CombinerHindexed
	CombinerIndexedBlock  = datatype.CombinerIndexedBlock
	CombinerHindexedBlock = datatype.CombinerHindexedBlock
	CombinerStruct        = datatype.CombinerStruct
	CombinerSubarray      = datatype.CombinerSubarray
	CombinerDarray        = datatype.CombinerDarray
	CombinerResized       = datatype.CombinerResized
)

// Contents are the arguments that a datatype was made from, under the names of its
// constructor's parameters. The fields that the constructor does not have are zero.
//
//	Combiner                Combiner
//	Elem                    reflect.Type // the T of TypeOf
//	Types                   []Datatype   // old, or the types of a struct's blocks
//	Count, BlockLen, Stride int
//	BlockLens, Displs       []int
//	Lower, Extent           int
//	Sizes, Subsizes, Starts []int // Sizes is also the gsizes of a darray
//	Order                   Order
//	Size, Rank              int
//	Distribs                []Distribution
//	Dargs, Psizes           []int
type Contents = datatype.Contents

// TypeContents tells how t was made, as MPI_Type_get_envelope and MPI_Type_get_contents
// do. The slices of the result are the caller's.
func TypeContents(t Datatype) (Contents, error) {
	if t != nil {
		if c := datatype.ContentsOf(t); c.Combiner != 0 {
			return c, nil
		}
	}
	return Contents{}, failLocal("TypeContents", fmt.Errorf("%w: the datatype is nil, or no constructor made it", ErrType))
}
