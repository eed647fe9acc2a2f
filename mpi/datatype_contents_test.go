package mpi_test

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

func TestTypeContents(t *testing.T) {
	old := mpi.TypeOf[int32]()
	flat := valueOf(mpi.TypeCreateResized(old, 0, 0))
	one, lens, displs := []mpi.Datatype{old}, []int{1, 2}, []int{8, -4}
	sizes, subsizes, starts := []int{4, 6}, []int{1, 2}, []int{3, 0}
	distribs := []mpi.Distribution{mpi.DistributeCyclic, mpi.DistributeBlock}
	cases := map[mpi.Datatype]mpi.Contents{
		old:                                   {Combiner: mpi.CombinerNamed, Elem: reflect.TypeFor[int32]()},
		valueOf(mpi.TypeContiguous(3, old)):   {Combiner: mpi.CombinerContiguous, Types: one, Count: 3},
		valueOf(mpi.TypeVector(3, 2, 5, old)): {Combiner: mpi.CombinerVector, Types: one, Count: 3, BlockLen: 2, Stride: 5},

		valueOf(mpi.TypeCreateHvector(3, 2, 20, old)):        {Combiner: mpi.CombinerHvector, Types: one, Count: 3, BlockLen: 2, Stride: 20},
		valueOf(mpi.TypeIndexed(lens, displs, old)):          {Combiner: mpi.CombinerIndexed, Types: one, BlockLens: []int{1, 2}, Displs: []int{8, -4}},
		valueOf(mpi.TypeCreateHindexed(lens, displs, old)):   {Combiner: mpi.CombinerHindexed, Types: one, BlockLens: []int{1, 2}, Displs: []int{8, -4}},
		valueOf(mpi.TypeCreateIndexedBlock(2, displs, old)):  {Combiner: mpi.CombinerIndexedBlock, Types: one, BlockLen: 2, Displs: []int{8, -4}},
		valueOf(mpi.TypeCreateIndexedBlock(2, displs, flat)): {Combiner: mpi.CombinerIndexedBlock, Types: []mpi.Datatype{flat}, BlockLen: 2, Displs: []int{8, -4}},
		valueOf(mpi.TypeCreateHindexedBlock(2, displs, old)): {Combiner: mpi.CombinerHindexedBlock, Types: one, BlockLen: 2, Displs: []int{8, -4}},
		valueOf(mpi.TypeCreateResized(old, -4, 12)):          {Combiner: mpi.CombinerResized, Types: one, Lower: -4, Extent: 12},

		valueOf(mpi.TypeCreateStruct(lens, displs, []mpi.Datatype{old, flat})): {
			Combiner: mpi.CombinerStruct, Types: []mpi.Datatype{old, flat}, BlockLens: []int{1, 2}, Displs: []int{8, -4},
		},
		valueOf(mpi.TypeCreateSubarray(sizes, subsizes, starts, old)): {
			Combiner: mpi.CombinerSubarray, Types: one, Sizes: []int{4, 6}, Subsizes: []int{1, 2}, Starts: []int{3, 0},
		},
		valueOf(mpi.TypeCreateSubarrayOrder(sizes, subsizes, starts, mpi.OrderFortran, old)): {
			Combiner: mpi.CombinerSubarray, Types: one, Sizes: []int{4, 6}, Subsizes: []int{1, 2}, Starts: []int{3, 0}, Order: mpi.OrderFortran,
		},
		valueOf(mpi.TypeCreateDarray(2, 1, sizes, distribs, starts, lens, mpi.OrderFortran, old)): {
			Combiner: mpi.CombinerDarray, Types: one, Size: 2, Rank: 1, Sizes: []int{4, 6}, Distribs: distribs,
			Dargs: []int{3, 0}, Psizes: []int{1, 2}, Order: mpi.OrderFortran,
		},
	}
	// A datatype shares no list with whoever made it or asks about it.
	for _, list := range [][]int{lens, displs, sizes, subsizes, starts} {
		clear(list)
	}
	for made, want := range cases {
		for range 2 {
			got := valueOf(mpi.TypeContents(made))
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			clear(got.Displs)
			clear(got.Sizes)
			clear(got.Types)
		}
	}
	for _, bad := range []mpi.Datatype{nil, mpi.TypeOf[string]()} {
		expectError(errorOf(mpi.TypeContents(bad)), mpi.ErrType)
	}
}

func TestVersions(t *testing.T) {
	major, minor := mpi.Version()
	if library := mpi.LibraryVersion(); major != 4 || minor != 1 || !regexp.MustCompile(`^MPJ Go (v\d|\(devel\))`).MatchString(library) {
		t.Errorf("got %d.%d and %q", major, minor, library)
	}
}
