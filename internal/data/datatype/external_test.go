package datatype

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/internal/base/raw"
)

func TestExternalMatchesModel(t *testing.T) {
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	rapid.Check(t, func(t *rapid.T) {
		l, m := drawLayout(t, numbers, 1, rapid.IntRange(0, 4).Draw(t, "depth"))
		packed := randomBytes([]int{2*l.Size() - 1}, 1)
		want := slices.Clone(packed)
		for at := 0; littleEndian && at < len(want); {
			for _, e := range m.entries {
				slices.Reverse(want[at:][:e.typ.Size()])
				at += e.typ.Size()
			}
		}
		got, back := make([]byte, ExternalSize(l, len(packed))), make([]byte, len(packed))
		if ToExternal(l, got, packed); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
		if err := FromExternal(l, back, got); err != nil || !bytes.Equal(back, packed) {
			t.Fatalf("got back %x, %v, want %x", back, err, packed)
		}
	})
}

// encoding/binary writes fixed-size numbers as external32 does.
func TestExternalLeavesOutNestedPadding(t *testing.T) {
	type inner struct {
		Flag bool
		Z    complex128
		Tail int8
	}
	type outer struct {
		A, B  int16
		Grid  [2][2]inner
		Empty struct{}
		Last  uint8
	}
	in := inner{true, 1 - 2i, -3}
	sent := []outer{{A: 1, B: 2, Grid: [2][2]inner{{in}, {1: in}}, Last: 4}, {B: -1, Last: 5}}
	l, packed := must(Of[outer]()), raw.Bytes(sent)
	got := make([]byte, ExternalSize(l, len(packed)))
	ToExternal(l, got, packed)
	if want := must(binary.Append(nil, binary.BigEndian, sent)); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
