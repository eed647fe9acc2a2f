package kernel

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// apply combines vectors of a and of b that are long enough for a vector loop
// and its tail, in both orders, and returns the one value that must come out.
func apply[T any](t *testing.T, op Op, kind reflect.Kind, a, b T) T {
	t.Helper()
	const n = block + 1
	x, y, xy, yx := make([]T, n), make([]T, n), make([]T, n), make([]T, n)
	for i := range x {
		x[i], y[i] = a, b
	}
	Lookup(op, kind)(raw.Bytes(xy), raw.Bytes(x), raw.Bytes(y))
	Lookup(op, kind)(raw.Bytes(yx), raw.Bytes(y), raw.Bytes(x))
	if !bytes.Equal(raw.Bytes(xy[1:]), raw.Bytes(yx[:n-1])) || !bytes.Equal(raw.Bytes(xy), raw.Bytes(yx)) {
		t.Errorf("%v of %v and %v depends on order or position: %v, %v", op, a, b, xy, yx)
	}
	if short := Short(op, kind, len(raw.Bytes(x[:1]))); short != nil {
		if short(raw.Bytes(yx[:1]), raw.Bytes(x[:1]), raw.Bytes(y[:1])); !bytes.Equal(raw.Bytes(xy), raw.Bytes(yx)) {
			t.Errorf("%v of %v and %v is %v for one element, and %v for many", op, a, b, yx[0], xy[0])
		}
	}
	return xy[0]
}

func expect[T any](t *testing.T, op Op, a, b, want T) {
	t.Helper()
	got := apply(t, op, reflect.TypeFor[T]().Kind(), a, b)
	if g, w := raw.Bytes([]T{got}), raw.Bytes([]T{want}); !bytes.Equal(g, w) {
		t.Errorf("%v of %T %v and %v is %v (%x), want %v (%x)", op, a, a, b, got, g, want, w)
	}
}

func checkInteger[T integer](t *testing.T) {
	ones := ^T(0)
	top := T(1) << (reflect.TypeFor[T]().Bits() - 1)
	expect[T](t, Sum, 12, 10, 22)
	expect(t, Sum, ones, 2, 1)
	expect[T](t, Prod, 12, 10, 120)
	expect(t, Prod, top+3, 2, 6)
	expect(t, Min, top, 1, min(top, 1))
	expect(t, Max, top, 1, max(top, 1))
	expect[T](t, BAnd, 12, 10, 8)
	expect[T](t, BOr, 12, 10, 14)
	expect[T](t, BXor, 12, 10, 6)
	for _, c := range []struct{ a, b, and, or, xor T }{{0, 0, 0, 0, 0}, {top, 0, 0, 1, 1}, {top, 2, 1, 1, 0}} {
		expect(t, LAnd, c.a, c.b, c.and)
		expect(t, LOr, c.a, c.b, c.or)
		expect(t, LXor, c.a, c.b, c.xor)
	}
	checkLoc[T](t)
}

func TestIntegers(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkInteger[int], checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64],
		checkInteger[uint], checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64],
		checkInteger[uintptr],
	} {
		check(t)
	}
}

func TestBools(t *testing.T) {
	for _, a := range []bool{false, true} {
		for _, b := range []bool{false, true} {
			expect(t, LAnd, a, b, a && b)
			expect(t, LOr, a, b, a || b)
			expect(t, LXor, a, b, a != b)
		}
	}
}

func checkFloat[T float](t *testing.T, nan, oddNaN T) {
	inf, negZero := T(math.Inf(1)), T(math.Copysign(0, -1))
	expect[T](t, Sum, 1.5, -4, -2.5)
	expect[T](t, Prod, 1.5, -4, -6)
	expect[T](t, Min, 1.5, -4, -4)
	expect[T](t, Max, 1.5, -4, 1.5)
	expect(t, Min, 0, negZero, negZero)
	expect(t, Max, 0, negZero, 0)
	expect(t, Sum, negZero, negZero, negZero)
	expect(t, Sum, inf, -inf, nan)
	expect(t, Prod, inf, 0, nan)
	for _, op := range []Op{Sum, Prod, Min, Max} {
		expect(t, op, oddNaN, 1, nan)
		expect(t, op, oddNaN, nan, nan)
	}
	checkLoc[T](t)
	for _, op := range []Op{MinLoc, MaxLoc} {
		expectLoc(t, op, Loc[T]{oddNaN, 5}, Loc[T]{1, 2}, Loc[T]{nan, 5})
		expectLoc(t, op, Loc[T]{oddNaN, 5}, Loc[T]{nan, 7}, Loc[T]{nan, 5})
	}
	expectLoc(t, MinLoc, Loc[T]{0, 1}, Loc[T]{negZero, 2}, Loc[T]{negZero, 1})
}

func TestFloats(t *testing.T) {
	checkFloat(t, math.Float32frombits(0x7FC00000), math.Float32frombits(0xFF800123))
	checkFloat(t, math.Float64frombits(0x7FF8000000000000), math.Float64frombits(0xFFF0000000000123))
}

func TestComplex(t *testing.T) {
	expect[complex64](t, Sum, 1+2i, 3-5i, 4-3i)
	expect[complex128](t, Sum, 1+2i, 3-5i, 4-3i)
	expect[complex64](t, Prod, 1+2i, 3-5i, 13+1i)
	expect[complex128](t, Prod, 1+2i, 3-5i, 13+1i)
	// A fused multiply-add would leave the rounding error of x² in the real part.
	const x = 1 + 1.0/(1<<30)
	expect(t, Prod, complex(x, x), complex(x, x), complex(0, 2+1.0/(1<<28)))
	nan := math.Float64frombits(quietNaN)
	expect(t, Prod, complex(math.Inf(1), 0), 0, complex(nan, nan))
}

func expectLoc[T ordered](t *testing.T, op Op, a, b, want Loc[T]) {
	t.Helper()
	for range 2 {
		got := []Loc[T]{a, a}
		Lookup(op, reflect.TypeFor[T]().Kind())(raw.Bytes(got), raw.Bytes(got), raw.Bytes([]Loc[T]{b, b}))
		if got[1].Index != want.Index || !bytes.Equal(raw.Bytes([]T{got[1].Value}), raw.Bytes([]T{want.Value})) {
			t.Errorf("%v of %T %v and %v is %v, want %v", op, a, a, b, got[1], want)
		}
		a, b = b, a
	}
}

func checkLoc[T ordered](t *testing.T) {
	low, high, tie := Loc[T]{1, 9}, Loc[T]{2, 4}, Loc[T]{2, -3}
	expectLoc(t, MinLoc, low, high, low)
	expectLoc(t, MaxLoc, low, high, high)
	expectLoc(t, MinLoc, high, tie, tie)
	expectLoc(t, MaxLoc, high, tie, tie)
}

func TestLookupRefusesWhatMakesNoSense(t *testing.T) {
	for _, c := range []struct {
		op   Op
		kind reflect.Kind
	}{
		{0, reflect.Int}, {MaxLoc + 1, reflect.Int}, {Sum, reflect.Invalid}, {Sum, reflect.Struct},
		{Sum, reflect.Bool}, {BOr, reflect.Bool}, {BAnd, reflect.Float64}, {LAnd, reflect.Float32},
		{Min, reflect.Complex128}, {MinLoc, reflect.Complex64},
	} {
		if Lookup(c.op, c.kind) != nil {
			t.Errorf("Lookup(%v, %v) is not nil", c.op, c.kind)
		}
	}
}

func TestOpString(t *testing.T) {
	for op, want := range map[Op]string{0: "Op(0)", Sum: "Sum", MaxLoc: "MaxLoc", 14: "Op(14)"} {
		if op.String() != want {
			t.Errorf("got %v, want %s", op, want)
		}
	}
}

func TestUnequalLengthsPanicBeforeWriting(t *testing.T) {
	for _, n := range []int{8, 4 * block} {
		dst, ones := make([]byte, n), bytes.Repeat([]byte{1}, n)
		func() {
			defer func() {
				if recover() == nil || dst[0] != 0 {
					t.Errorf("a short operand beside %d bytes was accepted", n)
				}
			}()
			Lookup(Sum, reflect.Uint8)(dst, ones, ones[:n-1])
		}()
	}
}

func TestNoAllocation(t *testing.T) {
	v := make([]byte, 1024+8)
	if n := testing.AllocsPerRun(10, func() { Lookup(Sum, reflect.Float64)(v, v, v) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
