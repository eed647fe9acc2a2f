package datatype

import (
	"reflect"
	"slices"
	"strconv"
)

// A Combiner names the constructor of a datatype.
type Combiner int

// The combiners. CombinerNamed stands for [Of].
const (
	CombinerNamed Combiner = iota + 1
	CombinerContiguous
	CombinerVector
	CombinerHvector
	CombinerIndexed
	CombinerHindexed
	CombinerIndexedBlock
	CombinerHindexedBlock
	CombinerStruct
	CombinerSubarray
	CombinerDarray
	CombinerResized
)

var combinerNames = [...]string{"no Combiner", "Named", "Contiguous", "Vector", "Hvector", "Indexed", "Hindexed",
	"IndexedBlock", "HindexedBlock", "Struct", "Subarray", "Darray", "Resized"}

func (c Combiner) String() string {
	if c < 0 || c > CombinerResized {
		return strconv.Itoa(int(c))
	}
	return combinerNames[c]
}

type (
	// An Order says how an array of several dimensions is stored. Package mpi has the values.
	Order uint8
	// A Distribution says how one dimension of an array is dealt to ranks. Package mpi has the values.
	Distribution uint8
)

// Contents are the arguments that a datatype was made from, under the names of its
// constructor's parameters. The fields that the constructor does not have are zero.
type Contents struct {
	Combiner Combiner
	// Elem is the T of mpi.TypeOf.
	Elem reflect.Type
	// Types has old, or the types of a struct's blocks.
	Types []*Layout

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

func (c Contents) clone() Contents {
	for _, list := range []*[]int{&c.BlockLens, &c.Displs, &c.Sizes, &c.Subsizes, &c.Starts, &c.Dargs, &c.Psizes} {
		*list = slices.Clone(*list)
	}
	c.Types, c.Distribs = slices.Clone(c.Types), slices.Clone(c.Distribs)
	return c
}

// ContentsOf returns a copy of l's contents. The Combiner is 0 if no constructor made l.
func ContentsOf(l *Layout) Contents {
	c := l.contents.clone()
	if (c.Combiner == CombinerIndexed || c.Combiner == CombinerIndexedBlock) && c.Types[0].Extent() != 0 {
		for i := range c.Displs {
			c.Displs[i] /= c.Types[0].Extent() // indexed keeps them in bytes
		}
	}
	return c
}

// SetContents gives l, which nobody else has yet, a copy of c. It is for a constructor that is built on others.
func SetContents(l *Layout, c Contents) { l.contents = c.clone() }
