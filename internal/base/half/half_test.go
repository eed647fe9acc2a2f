package half

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
)

// checkEveryValue compares each finite value with the format's definition, and rounds the float32s around the midpoint after it.
func checkEveryValue[H interface {
	~uint16
	Float32() float32
}](t *testing.T, round func(float32) H, fractionBits int) {
	t.Helper()
	bias, infinite := 1<<(14-fractionBits)-1, H(0x7FFF>>fractionBits<<fractionBits)
	define := func(h H) float64 {
		exponent, fraction := int(h)>>fractionBits, int(h)&(1<<fractionBits-1)
		return math.Ldexp(float64(fraction+min(exponent, 1)<<fractionBits), max(exponent, 1)-bias-fractionBits)
	}
	for h := range infinite {
		middle := float32((define(h) + define(h+1)) / 2)
		for f, want := range map[float32]H{h.Float32(): h, middle: h + h&1, math.Nextafter32(middle, 0): h, math.Nextafter32(middle, math.MaxFloat32): h + 1} {
			if round(f) != want || round(-f) != want|0x8000 {
				t.Fatalf("±%g rounds to %#x and %#x, want %#x", f, uint16(round(f)), uint16(round(-f)), uint16(want))
			}
		}
		if float64(h.Float32()) != define(h) || math.Float32bits((h|0x8000).Float32()) != math.Float32bits(-h.Float32()) {
			t.Fatalf("%#x is %g, want %g", uint16(h), h.Float32(), define(h))
		}
	}
	if !math.IsInf(float64(infinite.Float32()), 1) || round(infinite.Float32()) != infinite || round(math.MaxFloat32) != infinite {
		t.Error("infinity is lost")
	}
	for h := infinite + 1; h < 0x8000; h++ {
		if faint := math.Float32frombits(infinity | uint32(h&0xFF) | 1); !math.IsNaN(float64(h.Float32())) || round(faint) <= infinite {
			t.Fatalf("%#x is not NaN, or a NaN rounds to %#x", uint16(h), uint16(round(faint)))
		}
	}
}

func TestFloat16(t *testing.T)  { checkEveryValue(t, NewFloat16, 10) }
func TestBFloat16(t *testing.T) { checkEveryValue(t, NewBFloat16, 7) }

func TestTextHasTheNumber(t *testing.T) {
	type pair struct {
		F Float16
		B BFloat16
	}
	var back pair
	p := pair{NewFloat16(1.5), NewBFloat16(-2)}
	text, err := json.Marshal(p)
	if err == nil {
		err = json.Unmarshal(text, &back)
	}
	if got := fmt.Sprintf("%v %.2f %s", p, p.B, text); err != nil || back != p || got != `{1.5 -2} -2.00 {"F":1.5,"B":-2}` {
		t.Errorf("%s, and back %v: %v", got, back, err)
	}
}
