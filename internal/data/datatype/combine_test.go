package datatype

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/base/raw"
)

const manyBlocks = 300_000

// indexLists returns a constructor of each kind for blocks at the given indexes of a []float64.
func indexLists(indexes []int) map[string]func() (*Layout, error) {
	f, bytes, ones := numbers[3], scaled(indexes, 8), slices.Repeat([]int{1}, len(indexes))
	fields := slices.Repeat([]*Layout{f}, len(indexes))
	return map[string]func() (*Layout, error){
		"Indexed":       func() (*Layout, error) { return Indexed(ones, indexes, f) },
		"Hindexed":      func() (*Layout, error) { return Hindexed(ones, bytes, f) },
		"IndexedBlock":  func() (*Layout, error) { return IndexedBlock(1, indexes, f) },
		"HindexedBlock": func() (*Layout, error) { return HindexedBlock(1, bytes, f) },
		"Struct":        func() (*Layout, error) { return Struct(ones, bytes, fields) },
	}
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestLongIndexListsAreSmall(t *testing.T) {
	const n = 10 * maxSorted
	indexes, src := rand.New(rand.NewPCG(1, 2)).Perm(n), make([]float64, n)
	for i, at := range indexes {
		src[at] = float64(i)
	}
	for name, construct := range indexLists(indexes) {
		var l *Layout
		if bytes := allocated(func() { l = must(construct()) }); bytes > 56*n {
			t.Errorf("%s: %d bytes for each block", name, bytes/n)
		}
		got := make([]float64, n)
		if Copy(raw.Bytes(got), nil, 0, raw.Bytes(src), l, 0, l.Size()); !slices.IsSorted(got) || got[n-1] != n-1 || l.Overlaps(1) {
			t.Errorf("%s: the elements are out of order, or overlap", name)
		}
	}
}

func TestOverlapsOfALongListIgnoresTheExtent(t *testing.T) {
	for _, spread := range []int{1, 10_000} {
		indexes := scaled(rand.New(rand.NewPCG(1, 2)).Perm(2*maxSorted), spread)
		for _, want := range []bool{false, true} {
			l := must(IndexedBlock(1, indexes, numbers[3]))
			var got bool
			if bytes := allocated(func() { got = l.Overlaps(1) }); got != want || bytes > 256*len(indexes) {
				t.Errorf("spread %d: got %v with %d bytes, want %v", spread, got, bytes, want)
			}
			indexes = append(indexes, indexes[7])
		}
	}
}

func TestConstructorsKeepNoArgument(t *testing.T) {
	lens, displs := []int{1, 1}, []int{0, 16}
	layouts := []*Layout{must(Hindexed(lens, displs, numbers[3])), must(HindexedBlock(1, displs, numbers[3]))}
	displs[1] = 3
	for _, l := range layouts {
		if err := Check(l, numbers[3].Elem(), 24, 1); err != nil {
			t.Error(err)
		}
	}
}

func TestSizeCountsPaddingOnlyInsideAGoStruct(t *testing.T) {
	type padded struct {
		A int16
		B int32
	}
	whole, fields := must(Of[padded]()), must(Struct([]int{1, 1}, []int{0, 4}, []*Layout{numbers[2], numbers[0]}))
	if got := []int{whole.Size(), whole.Extent(), fields.Size(), fields.Extent()}; !slices.Equal(got, []int{8, 8, 6, 8}) {
		t.Errorf("the sizes and extents are %v", got)
	}
}

func BenchmarkIndexList(b *testing.B) {
	indexes := rand.New(rand.NewPCG(1, 2)).Perm(3 * manyBlocks)[:manyBlocks]
	all, pair := indexLists(indexes), must(Vector(2, 1, 2, numbers[3]))
	all["IndexedBlock of vectors"] = func() (*Layout, error) { return IndexedBlock(2, indexes, pair) }
	lens := make([]int, manyBlocks)
	for i, at := range indexes {
		lens[i] = 1 + at%3
	}
	all["Indexed of mixed lengths"] = func() (*Layout, error) { return Indexed(lens, indexes, numbers[3]) }
	for name, construct := range all {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(construct())
			}
		})
	}
}

// BenchmarkDenseCopy copies and then reads the result, as a receiver does.
func BenchmarkDenseCopy(b *testing.B) {
	dst, src := make([]byte, 1<<20), slices.Repeat([]byte{1}, 1<<20)
	for name, move := range map[string]func(){
		"built-in": func() { copy(dst, src) },
		"Copy":     func() { Copy(dst, nil, 0, src, nil, 0, len(src)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				move()
				for i := 0; i < len(dst); i += 64 {
					src[0] += dst[i]
				}
			}
		})
	}
}
