package units

import (
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int{"0": -1, "17": 17, "64k": 64 << 10, "2MiB": 2 << 20, "1GB": 1 << 30} {
		if got, err := EagerLimit(text); got != want || err != nil {
			t.Errorf("%q is %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0", "K", "-1", "1.5M", "1MK", "9999999999999G"} {
		if got, err := Budget(text); err == nil {
			t.Errorf("%q is accepted as %d", text, got)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90": 90 * time.Second, "0.5": time.Second / 2, "2h": 2 * time.Hour} {
		if got, err := Duration(text); got != want || err != nil {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1s", "soon", "1.2.3"} {
		if got, err := Duration(text); err == nil {
			t.Errorf("%q is accepted as %v", text, got)
		}
	}
}
