package datatype

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestFileMapMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, count, m := drawPlaced(t, bytesOnly, 1)
		offsets := m.offsets()
		if len(offsets) == 0 {
			return
		}
		file, end := FileMapOf(must(Contiguous(count, l))), slices.Max(offsets)+2
		lo, hi := rapid.IntRange(0, end).Draw(t, "lo"), rapid.IntRange(0, end).Draw(t, "hi")

		want, got, first := make([]int, len(offsets)), make([]int, len(offsets)), int64(math.MaxInt64)
		for packed, at := range offsets {
			if lo <= at && at < hi {
				want[packed] = 1 + at
			}
			if lo <= at {
				first = min(first, int64(at))
			}
		}
		file.Clip(int64(lo), int64(hi), func(s Segment) {
			for i := range s.Count * s.Block {
				got[s.Packed+i/s.Block*s.Step+i%s.Block] += 1 + int(s.At) + i/s.Block*int(s.Stride) + i%s.Block
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("the packed bytes are at 1 less than %v, want %v", got, want)
		}
		next := file.Next(int64(lo), int64(hi))
		if early := int64(lo) <= next && next < int64(hi) && slices.Contains(offsets, int(next)); next != first && !early {
			t.Fatalf("the next byte is at %d, want %d", next, first)
		}
	})
}
