package shmem

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestHeapAgainstBitmap(t *testing.T) {
	const lines = 200
	rapid.Check(t, func(t *rapid.T) {
		h, used := newHeap(lines*minAlign), make([]bool, lines)
		var live []extent
		mark := func(e extent, to bool) {
			for i := e.start / minAlign; i < e.end/minAlign; i++ {
				used[i] = to
			}
		}
		for range 60 {
			if len(live) > 0 && rapid.Bool().Draw(t, "free") {
				i := rapid.IntRange(0, len(live)-1).Draw(t, "which")
				h.release(live[i])
				mark(live[i], false)
				live = slices.Delete(live, i, i+1)
				continue
			}
			size, align := rapid.IntRange(1, 60*minAlign).Draw(t, "size"), 1<<rapid.IntRange(0, 12).Draw(t, "align")
			want, n := -1, (size+minAlign-1)/minAlign
			for i := lines - n; i >= 0; i-- {
				if i*minAlign%align == 0 && !slices.Contains(used[i:i+n], true) {
					want = i * minAlign
				}
			}
			e, ok := h.find(size, align)
			if ok != (want >= 0) || ok && e != (extent{want, want + n*minAlign}) {
				t.Fatalf("got %v, %t; want offset %d", e, ok, want)
			}
			h.take(e)
			mark(e, true)
			live = append(live, e)
		}
	})
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int{
		"0": 0, "65536": 65536, "3.1M": 3250586, "20m": 20 << 20, ".5k": 512, " 1 GiB\r\n": 1 << 30, "2KB": 2048, "7b": 7,
		"": -1, "-1": -1, "1e9": -1, "M": -1, "1.2.3": -1, "4X": -1, "NaN": -1, "99999999999T": -1,
	} {
		if got, err := parseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzParseSize(f *testing.F) {
	f.Add("3.1M")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil && (size < 0 || size > maxHeap) {
			t.Errorf("%q gave %d", text, size)
		}
	})
}
