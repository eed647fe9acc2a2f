package datatype

import (
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"
)

// A model is a type map as the MPI standard defines it, written out in full.
type model struct {
	entries []entry
	lo, hi  int
	marks   boundsKind
}

type entry struct {
	at  int
	typ Type
}

// place returns the type map of olds[i] at offsets[i].
func place(olds []model, offsets []int) model {
	var m model
	align := 1
	for _, old := range olds {
		m.marks = max(m.marks, old.marks)
	}
	var bounds [2][]int
	for i, old := range olds {
		for _, e := range old.entries {
			m.entries = append(m.entries, entry{e.at + offsets[i], e.typ})
			align = max(align, e.typ.Size())
		}
		if old.marks == m.marks && m.marks != noBounds {
			bounds[0], bounds[1] = append(bounds[0], old.lo+offsets[i]), append(bounds[1], old.hi+offsets[i])
		}
	}
	if m.marks != noBounds {
		m.lo, m.hi = slices.Min(bounds[0]), slices.Max(bounds[1])
	}
	for m.marks == dataBounds && (m.hi-m.lo)%align != 0 {
		m.hi++
	}
	return m
}

func placeBlocks(lens, displs []int, fields ...model) model {
	var olds []model
	var offsets []int
	for i, n := range lens {
		old := fields[i%len(fields)]
		for j := range n {
			olds, offsets = append(olds, old), append(offsets, displs[i]+j*(old.hi-old.lo))
		}
	}
	return place(olds, offsets)
}

func (m model) times(count int) model { return placeBlocks([]int{count}, []int{0}, m) }

// offsets returns where each packed byte comes from.
func (m model) offsets() (all []int) {
	for _, e := range m.entries {
		for i := range e.typ.Size() {
			all = append(all, e.at+i)
		}
	}
	return all
}

func scaled(s []int, by int) []int {
	s = slices.Clone(s)
	for i := range s {
		s[i] *= by
	}
	return s
}

var (
	bytesOnly = []*Layout{must(Of[byte]())}
	oneByte   = model{entries: []entry{{0, bytesOnly[0].Elem()}}, hi: 1, marks: dataBounds}
	numbers   = []*Layout{must(Of[int32]()), must(Of[float32]()), must(Of[int16]()), must(Of[float64]())}
)

// drawLayout returns a random layout and its model. Byte distances are multiples of unit.
func drawLayout(t *rapid.T, leaves []*Layout, unit, depth int) (*Layout, model) {
	if depth == 0 {
		l := rapid.SampledFrom(leaves).Draw(t, "leaf")
		return l, model{entries: []entry{{0, l.Elem()}}, hi: l.Size(), marks: dataBounds}
	}
	old, m := drawLayout(t, leaves, unit, depth-1)
	if len(m.entries) > 300 {
		return old, m
	}
	length, distance := rapid.SampledFrom([]int{2, 1, 3, 2, 1, 4, 2, 3, 1, 2, 8, 0}), rapid.IntRange(-6, 16)
	n, blockLen, stride := length.Draw(t, "count"), length.Draw(t, "blockLen"), distance.Draw(t, "stride")
	lens, displs := rapid.SliceOfN(length, n, n).Draw(t, "lens"), rapid.SliceOfN(distance, n, n).Draw(t, "displs")
	same, steps, extent := slices.Repeat([]int{blockLen}, n), make([]int, n), m.hi-m.lo
	for i := range steps {
		steps[i] = i * stride
	}
	// A vector is n instances of one block, each with that block's bounds.
	vector := func(by int) model { return place(slices.Repeat([]model{m.times(blockLen)}, n), scaled(steps, by)) }
	switch rapid.IntRange(0, 9).Draw(t, "constructor") {
	case 0:
		return must(Vector(n, blockLen, stride, old)), vector(extent)
	case 1:
		return must(Hvector(n, blockLen, stride*unit, old)), vector(unit)
	case 2:
		return must(Indexed(lens, displs, old)), placeBlocks(lens, scaled(displs, extent), m)
	case 3:
		return must(Hindexed(lens, scaled(displs, unit), old)), placeBlocks(lens, scaled(displs, unit), m)
	case 4:
		return must(IndexedBlock(blockLen, displs, old)), placeBlocks(same, scaled(displs, extent), m)
	case 5:
		return must(HindexedBlock(blockLen, scaled(displs, unit), old)), placeBlocks(same, scaled(displs, unit), m)
	case 6:
		return must(Contiguous(n, old)), m.times(n)
	case 7:
		return must(Resized(old, n*unit, stride*unit)), model{m.entries, n * unit, (n + stride) * unit, resizedBounds}
	case 8:
		rows, cols := n+2, blockLen+1
		var offsets []int
		for i := range n * blockLen {
			offsets = append(offsets, ((1+i/blockLen)*cols+1+i%blockLen)*extent)
		}
		box := place(slices.Repeat([]model{m}, len(offsets)), offsets)
		return must(Subarray([]int{rows, cols}, []int{n, blockLen}, []int{1, 1}, old)), model{box.entries, 0, rows * cols * extent, resizedBounds}
	}
	other, om := drawLayout(t, leaves, unit, min(depth-1, 1))
	return must(Struct(lens, scaled(displs, unit), slices.Repeat([]*Layout{old, other}, n)[:n])), placeBlocks(lens, scaled(displs, unit), m, om)
}

// drawPlaced returns a layout, moved so that count instances start at offset 0 or later.
func drawPlaced(t *rapid.T, leaves []*Layout, unit int) (l *Layout, count int, all model) {
	l, m := drawLayout(t, leaves, unit, rapid.IntRange(0, 7).Draw(t, "depth"))
	count = rapid.IntRange(1, 4).Draw(t, "instances")
	if shift := -slices.Min(append(m.times(count).offsets(), 0)); shift > 0 {
		l, m = must(HindexedBlock(1, []int{shift}, l)), place([]model{m}, []int{shift})
	}
	return l, count, m.times(count)
}

func randomBytes(offsets []int, seed byte) []byte {
	b := make([]byte, slices.Max(append(slices.Clone(offsets), -1))+1)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}
