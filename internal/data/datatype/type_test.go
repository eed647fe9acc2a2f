package datatype

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

func TestTypesMatchByShape(t *testing.T) {
	type celsius float64
	type pair struct {
		A int32
		B float64
	}
	groups := [][]Type{
		{must(TypeOf[float64]()), must(TypeOf[celsius]()), must(TypeOf[[1]struct{ x float64 }]())},
		{must(TypeOf[[4]float64]()), must(TypeOf[[2]struct{ x, y celsius }]()), must(TypeOf[struct {
			x float64
			y [3]float64
		}]())},
		{must(TypeOf[[2]pair]()), must(TypeOf[struct {
			p pair
			a int32
			b float64
		}]())},
		{must(TypeOf[[1 << 28]float32]()), must(TypeOf[[1 << 14][1 << 14]float32]())},
		{must(TypeOf[pair]())},
		{must(TypeOf[struct {
			b float64
			a int32
		}]())},
		{must(TypeOf[[2]float64]())}, {must(TypeOf[[2]int64]())}, {must(TypeOf[complex128]())},
		{must(TypeOf[int]())}, {must(TypeOf[int64]())}, {must(TypeOf[byte]())}, {must(TypeOf[bool]())},
		{PackedType, must(TypeOf[Packed]())}, {ValueType},
	}
	for i, a := range groups {
		for j, b := range groups {
			for _, x := range a {
				if (x == b[0]) != (i == j) {
					t.Errorf("%v of group %d against %v of group %d", x, i, b[0], j)
				}
			}
		}
	}
}

func checkBuiltin[T any](t *testing.T) {
	t.Helper()
	got, want := must(TypeOf[T]()), reflect.TypeFor[T]()
	if got != must(TypeOf[[1]T]()) || got.Kind() != want.Kind() || got.Size() != int(want.Size()) || got.String() != want.String() {
		t.Errorf("%v has signature %#x", want, uint64(got))
	}
}

func TestBuiltinTypes(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkBuiltin[bool], checkBuiltin[int], checkBuiltin[int8], checkBuiltin[int16], checkBuiltin[int32], checkBuiltin[int64],
		checkBuiltin[uint], checkBuiltin[uint8], checkBuiltin[uint16], checkBuiltin[uint32], checkBuiltin[uint64], checkBuiltin[uintptr],
		checkBuiltin[float32], checkBuiltin[float64], checkBuiltin[complex64], checkBuiltin[complex128],
	} {
		check(t)
	}
}

// Stored buffers and other hosts depend on the hash. The figure comes from the formula in mpjbuf/format_doc.go.
func TestSignatureIsStable(t *testing.T) {
	got := must(TypeOf[struct {
		A int16
		B [2]float32
	}]())
	if want := Type(0xb84e95dc0000000c); got != want {
		t.Errorf("got %#x, want %#x", uint64(got), uint64(want))
	}
}

func TestUnfitTypes(t *testing.T) {
	type atom struct {
		Mass  float64
		Label [2]struct{ Name string }
	}
	second := func(_ Type, err error) error { return err }
	for want, err := range map[string]error{
		"field Label.Name (string); use SendValue": second(TypeOf[atom]()),
		"[]int holds pointers":                     second(TypeOf[[]int]()),
		"interface {} holds pointers":              second(TypeOf[any]()),
		"unsafe.Pointer holds pointers":            second(TypeOf[unsafe.Pointer]()),
		"size zero":                                second(TypeOf[struct{}]()),
		"4 GiB":                                    second(TypeOf[[1 << 32]byte]()),
	} {
		if !errors.Is(err, ErrType) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrType with %q", err, want)
		}
	}
}

func BenchmarkTypeOf(b *testing.B) {
	b.Run("float64", func(b *testing.B) {
		for b.Loop() {
			_, _ = TypeOf[float64]()
		}
	})
	b.Run("struct", func(b *testing.B) {
		for b.Loop() {
			_, _ = TypeOf[struct{ X, Y int32 }]()
		}
	})
}
