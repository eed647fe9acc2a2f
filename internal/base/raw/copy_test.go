package raw

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyEqualsTheBuiltIn(t *testing.T) {
	memory := make([]byte, 2*cachedUpTo+2)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(memory) // it never fails
	for _, n := range []int{0, 1, streamsFrom - 1, streamsFrom, streamsFrom + 77, cachedUpTo, cachedUpTo + 1} {
		for _, at := range [][2]int{{0, n}, {n, 0}, {0, 1}, {1, 0}, {n / 2, 0}} {
			got, want := bytes.Clone(memory), bytes.Clone(memory)
			Copy(got[at[0]:], got[at[1]:][:n])
			copy(want[at[0]:], want[at[1]:][:n])
			if !bytes.Equal(got, want) {
				t.Errorf("%d bytes from offset %d to %d differ", n, at[1], at[0])
			}
		}
	}
}

func TestCopyAcrossWritesJustItsBytes(t *testing.T) {
	src := make([]byte, 1200)
	for i := range src {
		src[i] = byte(1 + i%251)
	}
	for n := range len(src) - 8 {
		dst, at := make([]byte, n+128), n%8
		CopyAcross(dst[64:], src[at:at+n])
		if want := append(append(make([]byte, 64), src[at:at+n]...), make([]byte, 64)...); !bytes.Equal(dst, want) {
			t.Fatalf("a copy of %d bytes is wrong", n)
		}
	}
}
