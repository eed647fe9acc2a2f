package kernel

import (
	"bytes"
	"math"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// checkEveryValue combines every value with the special ones, itself and its neighbours, on every instruction set.
func checkEveryValue[H narrowFloat](t *testing.T, kind reflect.Kind, round func(float32) H) {
	t.Helper()
	all, got, wide := make([]H, 1<<16), make([]H, 1<<16), make([]float32, 1<<16)
	for i := range all {
		all[i] = H(i)
	}
	others := [][]H{all, slices.Concat(all[1:], all[:1]), slices.Concat(all[0x8001:], all[:0x8001]), slices.Concat(all[4321:], all[:4321])}
	for _, h := range []H{0, 0x8000, 1, round(1), round(-3), round(float32(math.Inf(1))), 0xFFFF} {
		others = append(others, slices.Repeat([]H{h}, len(all)))
	}
	for _, set := range append([]instructionSet{{name: "portable", present: true}}, instructionSets...) {
		if !set.present {
			continue
		}
		kernels := set.table()
		for op, exact := range map[Op]func(x, y float64) float64{
			Sum: func(x, y float64) float64 { return x + y }, Prod: func(x, y float64) float64 { return x * y }, divide: func(x, y float64) float64 { return x / y },
			midpoint: func(x, y float64) float64 { return (x + y) / 2 },
			Min:      func(x, y float64) float64 { return min(x, y) }, Max: func(x, y float64) float64 { return max(x, y) },
		} {
			for _, other := range others {
				kernels[op][kind](raw.Bytes(got), raw.Bytes(all), raw.Bytes(other))
				for i, h := range got {
					if want := round(canonical(float32(exact(float64(all[i].Float32()), float64(other[i].Float32()))))); h != want {
						t.Fatalf("%s: %v of %#x and %#x is %#x, want %#x", set.name, op, i, uint16(other[i]), uint16(h), uint16(want))
					}
				}
			}
		}
		const n = 1<<16 - 3 // which leaves a tail
		kernels[widen][kind](raw.Bytes(wide[:n]), raw.Bytes(all[:n]), nil)
		for i := range wide[:n] {
			if want := canonical(all[i].Float32()); math.Float32bits(wide[i]) != math.Float32bits(want) {
				t.Fatalf("%s: %#x widens to %g", set.name, i, wide[i])
			}
			wide[i] *= 1.001
		}
		kernels[narrow][kind](raw.Bytes(got[:n]), raw.Bytes(wide[:n]), nil)
		if !slices.EqualFunc(got[:n], wide[:n], func(h H, f float32) bool { return h == round(canonical(f)) }) {
			t.Fatalf("%s narrows wrongly", set.name)
		}
	}
	locs := []Loc[H]{{round(-2), 7}}
	if Lookup(MinLoc, kind)(raw.Bytes(locs), raw.Bytes(locs), raw.Bytes([]Loc[H]{{round(1), 3}})); locs[0] != (Loc[H]{round(-2), 7}) {
		t.Errorf("MinLoc gives %v", locs)
	}
}

func TestEveryFloat16(t *testing.T)  { checkEveryValue(t, half.KindFloat16, half.NewFloat16) }
func TestEveryBFloat16(t *testing.T) { checkEveryValue(t, half.KindBFloat16, half.NewBFloat16) }

func checkIntegerMean[T integer](t *testing.T) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		top := T(1) << (reflect.TypeFor[T]().Bits() - 1)
		values := rapid.SliceOfN(rapid.OneOf(rapid.Make[T](), rapid.SampledFrom([]T{top, top - 1, ^T(0)})), 1, 9).Draw(t, "values")
		m, total := MeanOf(reflect.TypeFor[T]().Kind(), len(values)), new(big.Int)
		got := make([]T, 1)
		sums := make([]byte, m.Growth*len(raw.Bytes(got)))
		for i, v := range values {
			next := bytes.Clone(sums)
			m.Widen(next, raw.Bytes(values[i:i+1]))
			if Lookup(Sum, m.Kind)(sums, sums, next); v < 0 {
				total.Add(total, big.NewInt(int64(v)))
			} else {
				total.Add(total, new(big.Int).SetUint64(uint64(v)))
			}
		}
		m.Finish(raw.Bytes(got), sums)
		want := total.Quo(total, big.NewInt(int64(len(values))))
		if want.Sign() < 0 && got[0] != T(want.Int64()) || want.Sign() >= 0 && got[0] != T(want.Uint64()) {
			t.Fatalf("got %d, want %d", got[0], want)
		}
	})
}

func TestMeansOfIntegersAreExact(t *testing.T) {
	checkIntegerMean[int8](t)
	checkIntegerMean[uint32](t)
	checkIntegerMean[int](t)
	checkIntegerMean[int64](t)
	checkIntegerMean[uint64](t)
}
