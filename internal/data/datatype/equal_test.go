package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEqualLooksAtTheBytesAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		l := randomLayout(r, r.IntN(5))
		var bytes []int
		for offset, size := range l.Runs(1) {
			for i := range size {
				bytes = append(bytes, offset+i)
			}
		}
		listed := func(offsets []int, extent int) *Layout {
			return must(Resized(must(HindexedBlock(1, offsets, byteLayout)), 0, extent))
		}
		other, i, j := slices.Clone(bytes), r.IntN(len(bytes)), r.IntN(len(bytes))
		other[i], other[j] = other[j], other[i]
		if !Equal(l, listed(bytes, l.Extent())) || !Equal(listed(bytes, l.Extent()), l) || Equal(l, listed(bytes, l.Extent()+1)) ||
			Equal(l, listed(other, l.Extent())) != slices.Equal(bytes, other) || Equal(l, nil) || Equal(nil, l) {
			t.Fatalf("wrong for the bytes %v, with %d and %d swapped", bytes, i, j)
		}
	}
	if Equal(oneFloat, must(Of[int64]())) {
		t.Error("float64 equals int64")
	}
}
