package mpi_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// bytesOf lists the offsets in one instance of t, in packed order.
func bytesOf(t mpi.Datatype) (offsets []int) {
	for at, size := range t.Runs(1) {
		offsets = append(offsets, series(at, size)...)
	}
	return offsets
}

func TestDarrayGivesEachElementToItsOwner(t *testing.T) {
	property(t, 300, func(t *rapid.T) {
		dims, order := rapid.IntRange(1, 3).Draw(t, "dims"), mpi.Order(rapid.IntRange(0, 1).Draw(t, "order"))
		var gsizes, dargs, psizes, blocks []int
		var distribs []mpi.Distribution
		size, total := 1, 1
		for range dims {
			n, p, darg := rapid.IntRange(0, 11).Draw(t, "n"), rapid.IntRange(1, 4).Draw(t, "p"), rapid.IntRange(0, 4).Draw(t, "darg")
			d, block := mpi.Distribution(rapid.IntRange(0, 2).Draw(t, "distribution")), max(darg, 1)
			switch d {
			case mpi.DistributeNone:
				p = 1
			case mpi.DistributeBlock:
				block = (n+p-1)/p + darg
				darg = min(darg, 1) * block
			}
			gsizes, dargs, psizes, blocks, distribs = append(gsizes, n), append(dargs, darg), append(psizes, p), append(blocks, block), append(distribs, d)
			size, total = size*p, total*n
		}
		want := make([][]int, size)
		for element := range total {
			index, rest, owner := make([]int, dims), element, 0
			for _, dim := range [][]int{{2, 1, 0}, {0, 1, 2}}[order] {
				if dim < dims {
					index[dim], rest = rest%gsizes[dim], rest/gsizes[dim]
				}
			}
			for dim, i := range index {
				owner = owner*psizes[dim] + i/blocks[dim]%psizes[dim]
			}
			want[owner] = append(want[owner], element)
		}
		for rank := range size {
			got := valueOf(mpi.TypeCreateDarray(size, rank, gsizes, distribs, dargs, psizes, order, mpi.TypeOf[byte]()))
			if !slices.Equal(bytesOf(got), want[rank]) || got.Extent() != total {
				t.Fatalf("rank %d has %v and the extent %d, want %v and %d", rank, bytesOf(got), got.Extent(), want[rank], total)
			}
		}
	})
}

func TestArrayTypes(*testing.T) {
	b, block := mpi.TypeOf[byte](), []mpi.Distribution{mpi.DistributeBlock}
	expectAll(bytesOf(valueOf(mpi.TypeCreateSubarrayOrder([]int{3, 4}, []int{2, 2}, []int{1, 2}, mpi.OrderFortran, b))), 7, 8, 10, 11)
	expectAll(bytesOf(valueOf(mpi.TypeCreateSubarrayOrder([]int{3, 4}, []int{2, 2}, []int{1, 2}, mpi.OrderC, b))), 6, 7, 10, 11)
	expectError(errorOf(mpi.TypeCreateSubarrayOrder([]int{1}, []int{1}, []int{0}, 2, b)), mpi.ErrArg)
	expectError(errorOf(mpi.TypeCreateDarray(2, 2, []int{9}, block, nil, []int{2}, mpi.OrderC, b)), mpi.ErrRank)
	expectError(errorOf(mpi.TypeCreateDarray(4, 0, []int{9}, block, nil, []int{2}, mpi.OrderC, b)), mpi.ErrArg)
	expectError(errorOf(mpi.TypeCreateDarray(2, 0, []int{9}, block, []int{4}, []int{2}, mpi.OrderC, b)), mpi.ErrCount)
	expectError(errorOf(mpi.TypeCreateDarray(2, 0, []int{9}, nil, nil, []int{2}, mpi.OrderC, b)), mpi.ErrCount)
	expectError(errorOf(mpi.TypeCreateDarray(2, 0, []int{9}, []mpi.Distribution{mpi.DistributeNone}, nil, []int{2}, mpi.OrderC, b)), mpi.ErrArg)
	expectError(errorOf(mpi.TypeCreateDarray(2, 0, []int{9}, block, nil, []int{2}, mpi.OrderC, nil)), mpi.ErrType)
}
