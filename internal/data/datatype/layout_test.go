package datatype

import (
	"bytes"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestBoundsMatchModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, m := drawLayout(t, numbers, 1, rapid.IntRange(0, 4).Draw(t, "depth"))
		offsets := m.offsets()
		var data span
		if len(offsets) > 0 {
			data = span{slices.Min(offsets), slices.Max(offsets) + 1}
		}
		lo, hi := l.Bounds()
		trueLo, trueHi := l.TrueBounds()
		got := []int{l.Size(), lo, hi, l.Extent(), trueLo, trueHi, l.TrueExtent()}
		want := []int{len(offsets), m.lo, m.hi, m.hi - m.lo, data.lo, data.hi, data.hi - data.lo}
		if !slices.Equal(got, want) {
			t.Fatalf("size, bounds, extent, true bounds and true extent are %v, want %v", got, want)
		}
		for i, at := range m.times(2).offsets() {
			if l.Dense() && i != at {
				t.Fatalf("dense, but byte %d is at %d", i, at)
			}
		}
	})
}

func TestCopyMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var layouts [2]*Layout
		var offsets [2][]int
		for side := range 2 {
			l, _, all := drawPlaced(t, append(numbers[:4:4], bytesOnly...), 1)
			layouts[side], offsets[side] = l, all.offsets()
		}
		if side := rapid.IntRange(0, 3).Draw(t, "contiguous"); side == 2 {
			layouts[0], offsets[0] = layouts[1], offsets[1]
		} else if side < 2 {
			layouts[side], offsets[side] = nil, make([]int, len(offsets[1-side]))
			for i := range offsets[side] {
				offsets[side][i] = i
			}
		}
		to, from := offsets[0], offsets[1]
		if slices.Max(append(slices.Concat(to, from), 0)) > 1<<18 {
			return
		}
		doff, soff := rapid.IntRange(0, len(to)).Draw(t, "doff"), rapid.IntRange(0, len(from)).Draw(t, "soff")
		if rapid.Bool().Draw(t, "in step") {
			doff = min(soff, len(to))
		}
		n := min(len(to)-doff, len(from)-soff)
		n -= rapid.IntRange(0, n).Draw(t, "short")
		src, dst := randomBytes(from, 1), randomBytes(to, 2)
		want := slices.Clone(dst)
		Copy(dst, layouts[0], doff, src, layouts[1], soff, n)
		settled := make([]bool, len(dst)) // a byte written twice may have either value
		for i, at := range to[doff:][:n] {
			if !settled[at] {
				want[at] = src[from[soff+i]]
				settled[at] = want[at] == dst[at]
			}
		}
		if !bytes.Equal(dst, want) {
			t.Fatalf("got %v, want %v", dst, want)
		}
	})
}

func TestOverlapsMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, count, all := drawPlaced(t, bytesOnly, 3)
		offsets := all.offsets()
		if slices.Sort(offsets); len(offsets) > 0 && offsets[len(offsets)-1] > 1<<22 {
			return
		}
		want := len(slices.Compact(offsets)) < len(offsets)
		if first, again := l.Overlaps(count), l.Overlaps(count); first != want || again != want {
			t.Fatalf("Overlaps = %v, then %v, want %v", first, again, want)
		}
	})
}

func TestCheckMatchesModel(t *testing.T) {
	type record struct {
		A [2]int32
		B float32
		C int16
	}
	fields := []entry{{0, numbers[0].Elem()}, {4, numbers[0].Elem()}, {8, numbers[1].Elem()}, {12, numbers[2].Elem()}}
	elem := must(TypeOf[record]())
	rapid.Check(t, func(t *rapid.T) {
		l, count, all := drawPlaced(t, numbers[:rapid.IntRange(1, 3).Draw(t, "kinds")], 2<<rapid.IntRange(0, 3).Draw(t, "unit"))
		need := slices.Max(append(all.offsets(), -1)) + 1
		var want error
		if slices.ContainsFunc(all.entries, func(e entry) bool { return !slices.Contains(fields, entry{e.at % 16, e.typ}) }) {
			want = ErrType
		}
		if err := Check(l, elem, need, count); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		if err := Check(l, elem, need-1, count); want == nil && need > 0 && !errors.Is(err, ErrCount) {
			t.Fatalf("one byte short: got %v", err)
		}
	})
}

func TestCopyManyStructs(t *testing.T) {
	const count = 2*tableRows + 5
	var layouts []*Layout
	var offsets [][]int
	for _, c := range [][2][]int{{{8, 4}, {0, 9}}, {{8, 4}, {7, 0}}, {{4, 8}, {0, 5}}, {{8, 5}, {0, 9}}, {{12}, {0}}} {
		layouts = append(layouts, must(Hindexed(c[0], c[1], bytesOnly[0])))
		offsets = append(offsets, placeBlocks(c[0], c[1], oneByte).times(count).offsets())
	}
	for i, to := range offsets {
		for j, from := range offsets {
			src, dst := randomBytes(from, 1), randomBytes(to, 2)
			want := slices.Clone(dst)
			for k := 3; k < 12*count-3; k++ {
				want[to[k]] = src[from[k]]
			}
			if Copy(dst, layouts[i], 3, src, layouts[j], 3, 12*count-6); !bytes.Equal(dst, want) {
				t.Errorf("wrong bytes from layout %d to %d", j, i)
			}
		}
	}
}

// A cursor must seek again once it has left the levels that it remembers.
func TestCopyDeeperThanTheCursor(t *testing.T) {
	l, m := bytesOnly[0], oneByte
	for range 3 * cursorFrames {
		stride := l.Extent() + 1 + l.depth
		l, m = must(Hvector(2, 1, stride, l)), place([]model{m, m}, []int{0, stride})
	}
	from := m.times(2).offsets()
	src, got := randomBytes(from, 1), make([]byte, len(from))
	Copy(got, nil, 0, src, l, 0, len(got))
	for i, at := range from {
		if got[i] != src[at] {
			t.Fatalf("packed byte %d is not byte %d", i, at)
		}
	}
}

func TestCopyStaysInsideItsSlices(t *testing.T) {
	down := must(Vector(4, 1, 2, numbers[3]))
	up := must(HindexedBlock(1, []int{40}, must(Vector(4, 1, -2, numbers[3]))))
	for name, l := range map[string]*Layout{"past the end": down, "before the start": up, "dense": numbers[3]} {
		t.Run(name, func(t *testing.T) {
			memory := make([]byte, 256)
			defer func() {
				if recover() == nil || slices.Max(memory) != 0 {
					t.Errorf("want a panic before any write, got %v", memory)
				}
			}()
			Copy(memory[64:64+l.TrueExtent()-1], l, 0, bytes.Repeat([]byte{1}, 32), nil, 0, 32)
		})
	}
}

func TestCheckOnStructs(t *testing.T) {
	type padded struct {
		A int16
		B int32
	}
	type filled struct {
		A, X int16
		B    int32
	}
	whole := must(Of[padded]())
	for _, c := range []struct {
		name string
		l    *Layout
		elem Type
		want error
	}{
		{"itself", whole, whole.Elem(), nil},
		{"a field of a larger struct", must(Resized(whole, 0, 12)), must(TypeOf[struct {
			P padded
			Q float32
		}]()), nil},
		{"padding on a field", whole, must(TypeOf[filled]()), ErrType},
		{"numbers on arrays", numbers[3], must(TypeOf[[3]float64]()), nil},
		{"arrays on numbers", must(Of[[3]float64]()), numbers[3].Elem(), nil},
		{"numbers on bytes", numbers[3], bytesOnly[0].Elem(), ErrType},
		{"bytes on packed data", bytesOnly[0], PackedType, ErrType},
		{"no type", numbers[3], 0, ErrType},
		{"nil", nil, PackedType, ErrType},
		{"zero", new(Layout), PackedType, ErrType},
	} {
		if err := Check(c.l, c.elem, 240, 5); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestElem(t *testing.T) {
	mixed := must(Struct([]int{2, 1}, []int{32, 0}, numbers[:2]))
	want := must(TypeOf[struct {
		A, B int32
		C    float32
	}]())
	if got := must(Vector(3, 2, 5, mixed)).Elem(); got != want || got.Kind() != reflect.Struct {
		t.Errorf("mixed: got %v, want %v", got, want)
	}
	same := must(Struct([]int{2, 0, 1}, []int{32, 8, 0}, []*Layout{numbers[0], numbers[1], numbers[0]}))
	if got := same.Elem(); got != numbers[0].Elem() {
		t.Errorf("one type: got %v", got)
	}
}

func TestHugeLayoutsAreSmall(t *testing.T) {
	var l *Layout
	allocs := testing.AllocsPerRun(1, func() { l = must(Vector(1e4, 1, 3, must(Vector(1e9, 1, 2, numbers[3])))) })
	if allocs > 50 || l.Size() != 8e13 {
		t.Errorf("%v allocations, size %d", allocs, l.Size())
	}
	if err := Check(l, numbers[3].Elem(), l.Extent(), 1); err != nil || l.Overlaps(1) {
		t.Errorf("Check: %v, Overlaps: %v", err, l.Overlaps(1))
	}
	got := make([]byte, 2)
	Copy(got, nil, 0, []byte{7}, must(Hvector(1e15, 1, 0, bytesOnly[0])), 1e15-2, 2)
	if !bytes.Equal(got, []byte{7, 7}) {
		t.Errorf("a late offset gave %v", got)
	}
}

func TestBadArguments(t *testing.T) {
	f := numbers[3]
	second := func(_ *Layout, err error) error { return err }
	unfit, err := Of[string]()
	wantErr(t, ErrType, err)
	deep, tooDeep := f, error(nil)
	for range maxDepth + 1 {
		deep, tooDeep = Contiguous(1, deep)
	}
	for name, err := range map[string]error{
		"negative count":  second(Vector(-1, 1, 1, f)),
		"negative length": second(IndexedBlock(-1, nil, f)),
		"lengths":         second(Indexed([]int{1}, nil, f)),
		"fields":          second(Struct([]int{1}, []int{0}, nil)),
		"size":            second(Contiguous(math.MaxInt, f)),
		"stride":          second(Vector(2, 1, math.MinInt, f)),
		"byte stride":     second(Hvector(1<<30, 1, 1<<40, f)),
		"displacement":    second(Hindexed([]int{1}, []int{math.MaxInt}, f)),
		"extent":          second(Resized(f, 1, math.MaxInt)),
		"box":             second(Subarray([]int{4}, []int{2}, []int{3}, f)),
		"dimensions":      second(Subarray(nil, nil, nil, f)),
		"array":           second(Subarray([]int{1 << 40, 1 << 40}, []int{1, 1}, []int{0, 0}, f)),
		"depth":           tooDeep,
		"instances":       Check(f, f.Elem(), 8, math.MaxInt),
		"zero extent":     Check(must(Resized(f, 0, 0)), f.Elem(), 8, math.MaxInt),
		"negative offset": Check(must(Vector(2, 1, -1, f)), f.Elem(), 80, 1),
	} {
		if !errors.Is(err, ErrCount) {
			t.Errorf("%s: got %v, want ErrCount", name, err)
		}
	}
	for i, err := range []error{second(Vector(1, 1, 1, nil)), second(Struct([]int{1, 1}, []int{0, 8}, []*Layout{f, nil})), second(Contiguous(1, unfit)), Check(unfit, PackedType, 0, 0)} {
		if !errors.Is(err, ErrType) {
			t.Errorf("%d: got %v, want ErrType", i, err)
		}
	}
}

func TestDataPathAllocatesNothing(t *testing.T) {
	l := must(Subarray([]int{4, 4, 4}, []int{2, 2, 1}, []int{1, 1, 1}, numbers[3]))
	a, b := make([]byte, 512), make([]byte, 512)
	allocs := testing.AllocsPerRun(100, func() {
		if Check(l, must(TypeOf[[2]float64]()), len(a), 1) != nil || l.Overlaps(1) {
			t.Error("the layout was refused")
		}
		Copy(a, l, 0, b, l, 0, l.Size())
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkCopy(b *testing.B) {
	f := numbers[3]
	scattered := rand.New(rand.NewPCG(1, 2)).Perm(1 << 14)[:4096]
	fields := must(Resized(must(Struct([]int{3, 1}, []int{0, 32}, []*Layout{f, numbers[0]})), 0, 40))
	for _, c := range []struct {
		name string
		l    *Layout
	}{
		{"column16", must(Vector(16, 1, 16, f))},
		{"column1000", must(Vector(1000, 1, 1000, f))},
		{"column1024", must(Vector(1024, 1, 1024, f))},
		{"face64", must(Subarray([]int{66, 66, 66}, []int{64, 64, 1}, []int{1, 1, 1}, f))},
		{"indexed4096", must(IndexedBlock(1, scattered, f))},
		{"fields4096", must(Contiguous(4096, fields))},
	} {
		src, dst := bytes.Repeat([]byte{1}, c.l.Extent()), make([]byte, c.l.Extent())
		for i, name := range []string{"pack", "direct"} {
			to := []*Layout{nil, c.l}[i]
			b.Run(c.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(c.l.Size()))
				for b.Loop() {
					Copy(dst, to, 0, src, c.l, 0, c.l.Size())
				}
			})
		}
	}
}

func wantErr(t testing.TB, want error, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if !errors.Is(err, want) {
			t.Errorf("call %d: got %v, want %v", i, err, want)
		}
	}
}
