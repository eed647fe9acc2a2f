package kernel

import (
	"reflect"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// A narrowFloat is computed with in float32, and rounded to nearest even after each operation.
type narrowFloat interface {
	half.Float16 | half.BFloat16
	Float32() float32
}

func addNarrowFloat[H narrowFloat](t *table, kind reflect.Kind, round func(float32) H) {
	for op, f := range map[Op]func(x, y float32) float32{
		Sum:      func(x, y float32) float32 { return x + y },
		Prod:     func(x, y float32) float32 { return x * y },
		Min:      func(x, y float32) float32 { return min(x, y) },
		Max:      func(x, y float32) float32 { return max(x, y) },
		divide:   func(x, y float32) float32 { return x / y },
		midpoint: func(x, y float32) float32 { return x/2 + y/2 },
	} {
		t[op][kind] = func(dst, a, b []byte) {
			d, x, y := views[H](dst, a, b)
			for i := range d {
				d[i] = round(canonical(f(x[i].Float32(), y[i].Float32())))
			}
		}
	}
	for op, pick := range map[Op]func(x, y float32) float32{
		MinLoc: func(x, y float32) float32 { return min(x, y) },
		MaxLoc: func(x, y float32) float32 { return max(x, y) },
	} {
		t[op][kind] = func(dst, a, b []byte) {
			d, x, y := views[Loc[H]](dst, a, b)
			for i := range d {
				p, q := Loc[float32]{x[i].Value.Float32(), x[i].Index}, Loc[float32]{y[i].Value.Float32(), y[i].Index}
				winner := locate(pick(p.Value, q.Value), p, q)
				d[i] = Loc[H]{round(winner.Value), winner.Index}
			}
		}
	}
	t[widen][kind] = func(dst, src, _ []byte) {
		wide := raw.Slice[float32](dst)
		for i, h := range raw.Slice[H](src) {
			wide[i] = canonical(h.Float32())
		}
	}
	t[narrow][kind] = func(dst, src, _ []byte) {
		narrowed := raw.Slice[H](dst)
		for i, f := range raw.Slice[float32](src) {
			narrowed[i] = round(canonical(f))
		}
	}
}

// Widen converts floats of 16 bits, of the given kind, to as many float32s.
func Widen(kind reflect.Kind, dst, src []byte) { best[widen][kind](dst, src, nil) }

// Narrow undoes Widen, and rounds to nearest even.
func Narrow(kind reflect.Kind, dst, src []byte) { best[narrow][kind](dst, src, nil) }
