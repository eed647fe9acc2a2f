package mpjbuf

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func wantErr(t testing.TB, want error, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if !errors.Is(err, want) {
			t.Errorf("call %d: got %v, want %v", i, err, want)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

// sample returns the encoding of three int16, a map and a float64.
func sample(t testing.TB) []byte {
	var b Buffer
	defer b.Free()
	wantErr(t, nil, Write(&b, []int16{1, 2, 3}), WriteValue(&b, map[string]int{"a": 1}), Write(&b, []float64{4}), b.Commit())
	return must(b.MarshalBinary())
}

func TestBufferRoundTrip(t *testing.T) {
	var out, in Buffer
	defer out.Free()
	defer in.Free()
	rapid.Check(t, func(rt *rapid.T) {
		sections := rapid.SliceOfN(rapid.SliceOf(rapid.Int16()), 0, 6).Draw(rt, "sections")
		wantErr(t, nil, out.Clear())
		for _, s := range sections {
			wantErr(t, nil, WriteValue(&out, len(s)), Write(&out, s))
		}
		wantErr(t, nil, out.Commit(), in.UnmarshalBinary(must(out.MarshalBinary())))
		for _, want := range sections {
			got := make([]int16, must(ReadValue[int](&in)))
			elem, count, err := in.Next()
			if err != nil || elem != must(TypeOf[int16]()) || count != len(want) || must(Read(&in, got)) != count || !slices.Equal(got, want) {
				rt.Fatalf("got %d %v: %v, %v, want %v", count, elem, got, err, want)
			}
		}
		wantErr(t, io.EOF, errOf(Read(&in, []int16{0})), errOf(ReadValue[int](&in)))
	})
}

func TestGatherAndScatter(t *testing.T) {
	var b Buffer
	defer b.Free()
	src := []int32{0, 1, 2, 3, 4, 5, 6, 7}
	wantErr(t, ErrCount, Gather(&b, src, []int{8}), Gather(&b, src, []int{-1}), GatherStrided(&b, src, 3, 3, 3), GatherStrided(&b, src, -1, 1, 1))
	wantErr(t, nil, Gather(&b, src, []int{7, 2, 2}), GatherStrided(&b, src, 3, 2, 3), b.Commit())
	dst := make([]int32, 8)
	wantErr(t, ErrCount, errOf(Scatter(&b, dst, []int{1, 1, 2})), errOf(Scatter(&b, dst, []int{1, 2})), errOf(ScatterStrided(&b, dst, 3, 1, 4)))
	if n := must(ScatterStrided(&b, dst, 3, 1, 3)); n != 3 || !slices.Equal(dst, []int32{7, 0, 0, 2, 0, 0, 2, 0}) {
		t.Errorf("by stride: %d, %v", n, dst)
	}
	if n := must(Scatter(&b, dst, []int{7, 6, 5, 4, 1, 2, 0})); n != 6 || !slices.Equal(dst, []int32{7, 6, 7, 2, 4, 3, 1, 0}) {
		t.Errorf("by index: %d, %v", n, dst)
	}
}

func TestBufferMisuse(t *testing.T) {
	var b Buffer
	one := []int16{0}
	wantErr(t, ErrState, errOf(Read(&b, one)), errOf(ReadValue[int](&b)), errOf(b.MarshalBinary()), Write(nil, one))
	wantErr(t, ErrType, Write(&b, []string{""}), WriteValue(&b, struct{ hidden int }{}))
	wantErr(t, nil, b.UnmarshalBinary(sample(t)))
	wantErr(t, ErrState, Write(&b, one), WriteValue(&b, 1))
	for range 2 {
		wantErr(t, ErrType, errOf(Read(&b, make([]uint16, 3))), errOf(ReadValue[string](&b)))
		wantErr(t, ErrCount, errOf(Read(&b, one)), b.Load(-1, nil))
		if must(Read(&b, make([]int16, 9))) != 3 || !maps.Equal(must(ReadValue[map[string]int](&b)), map[string]int{"a": 1}) {
			t.Error("a failed read moved the position")
		}
		wantErr(t, nil, b.Commit())
	}
	b.Free()
	b.Free()
	_, _, next := b.Next()
	wantErr(t, ErrState, b.Clear(), b.Commit(), next, Write(&b, one), errOf(Read(&b, one)),
		errOf(ReadValue[int](&b)), errOf(b.MarshalBinary()), b.UnmarshalBinary(sample(t)))
}

func TestEveryDamageIsFound(t *testing.T) {
	var b Buffer
	defer b.Free()
	data := sample(t)
	for i := range data {
		damaged := slices.Clone(data)
		damaged[i] ^= 1 << (i % 8)
		wantErr(t, ErrCorrupt, b.UnmarshalBinary(damaged), b.UnmarshalBinary(data[:i]))
		wantErr(t, ErrState, errOf(Read(&b, make([]int16, 3))))
	}
	wantErr(t, ErrCorrupt, b.UnmarshalBinary(append(data, 0)))
}

func TestFormatIsStable(t *testing.T) {
	const want = "MPJB\x01\x00\x00\x00" + "\xa2\xbd\x57\xb3" + "\x04\x03\x02\x01" +
		"\x18\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x02\x00\x00\x00\x04\x00\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x07\x00\x00\x00\x00\x00\x00\x00"
	var b Buffer
	defer b.Free()
	// The padding must not show what the memory held before.
	wantErr(t, nil, Write(&b, []int64{-1}), b.Clear(), Write(&b, []int16{7}), b.Commit())
	if got := must(b.MarshalBinary()); string(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestForgottenBufferIsFreed(t *testing.T) {
	b := new(Buffer)
	wantErr(t, nil, Write(b, make([]byte, 3<<20)))
	c := b.block.slab.class
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		runtime.GC()
		if open, _ := c.status(); open > 0 {
			return
		}
	}
	t.Error("the block never came back")
}

func FuzzBuffer(f *testing.F) {
	data := sample(f)
	f.Add(data)
	f.Add(slices.Concat(data[:headerSize+8], bytes.Repeat([]byte{0xff}, 8), data[headerSize+16:]))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= headerSize {
			data = slices.Clone(data)
			le.PutUint32(data[checksumAt:], checksum(data))
		}
		var b Buffer
		defer b.Free()
		if err := b.UnmarshalBinary(data); err != nil {
			wantErr(t, ErrCorrupt, err)
			return
		}
		if !bytes.Equal(must(b.MarshalBinary()), data) {
			t.Error("the encoding changed")
		}
		for _, err := range []error{
			errOf(Read(&b, make([]int16, len(data)))), errOf(Read(&b, make([]float64, len(data)))), errOf(ReadValue[map[string]int](&b)),
		} {
			if err != nil && !errors.Is(err, io.EOF) {
				wantErr(t, ErrType, err)
			}
		}
	})
}
