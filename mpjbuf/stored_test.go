package mpjbuf_test

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"reflect"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/mpjgo/mpj/mpjbuf"
)

// The files in testdata were written by store, each with the version of the value
// encoding that it is named for. So these types must keep their names and fields.
type (
	storedAtom struct {
		ID   int32
		Mass float32
	}
	storedNode struct {
		Name     string
		At       time.Time
		Children []*storedNode
		Extra    any
		Counts   map[string]int
		Big      *big.Int
	}
)

func (a storedAtom) Error() string { return fmt.Sprint("atom ", a.ID) }

func init() { gob.RegisterName("atom", storedAtom{}) }

// A storedItem is a section or a value.
type storedItem struct {
	write func(*mpjbuf.Buffer) error
	read  func(*mpjbuf.Buffer) (any, error)
	want  any
}

func storedValue[T any](v T) storedItem {
	return storedItem{
		func(b *mpjbuf.Buffer) error { return mpjbuf.WriteValue(b, v) },
		func(b *mpjbuf.Buffer) (any, error) { return mpjbuf.ReadValue[T](b) }, v,
	}
}

func storedSlice[T any](s ...T) storedItem {
	return storedItem{
		func(b *mpjbuf.Buffer) error { return mpjbuf.Write(b, s) },
		func(b *mpjbuf.Buffer) (any, error) {
			got := make([]T, len(s))
			_, err := mpjbuf.Read(b, got)
			return got, err
		}, s,
	}
}

func storedItems(version int) []storedItem {
	items := []storedItem{
		storedSlice(1.5, -2), storedSlice(storedAtom{1, 2}, storedAtom{3, 4}),
		storedValue("text"), storedValue([]float32{1, 2}), storedValue[*storedNode](nil), storedValue[any](int8(-3)),
		storedValue(&storedNode{
			Name: "root", At: time.Unix(1e9, 0).UTC(), Children: []*storedNode{{Name: "leaf", Extra: []string{"x"}}},
			Extra: storedAtom{5, 6}, Counts: map[string]int{"a": 1}, Big: big.NewInt(-7),
		}),
	}
	if version >= 2 {
		items = append(items, storedValue([]*bool{nil, new(false)}),
			storedValue([]any{io.EOF, time.Second, map[string]any{"a": [2]uint{1, 2}}, &storedAtom{}, big.NewInt(1), 1i}))
	}
	if version >= 3 {
		shared, table := &storedAtom{7, 8}, map[string]int{"a": 1}
		newYork, _ := time.LoadLocation("America/New_York") // time/tzdata has it
		zoned := time.Unix(-3e9, 0).In(newYork)
		items = append(items, storedValue([]any{shared, shared, table, table}),
			storedValue([]time.Time{zoned, zoned.In(time.FixedZone("X", -61))}), storedError())
	}
	return items
}

var errStored = errors.New("stored")

func storedError() storedItem {
	item := storedValue(fmt.Errorf("%w, %w", errStored, storedAtom{9, 10}))
	item.want = []any{"stored, atom 9", true, storedAtom{9, 10}}
	item.read = func(b *mpjbuf.Buffer) (any, error) {
		got, err := mpjbuf.ReadValue[error](b)
		atom, _ := errors.AsType[storedAtom](got)
		return []any{fmt.Sprint(got), errors.Is(got, errStored), atom}, err
	}
	return item
}

func store(version int) ([]byte, error) {
	var b mpjbuf.Buffer
	defer b.Free()
	for _, item := range storedItems(version) {
		if err := item.write(&b); err != nil {
			return nil, err
		}
	}
	if err := b.Commit(); err != nil {
		return nil, err
	}
	return b.MarshalBinary()
}

func TestStoredBuffersOpen(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the samples are little-endian")
	}
	first, err1 := os.ReadFile("testdata/values1.mpjb")
	second, err2 := os.ReadFile("testdata/values2.mpjb")
	third, err3 := os.ReadFile("testdata/values3.mpjb")
	fresh, err4 := store(3)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		t.Fatal(err)
	}
	for i, data := range [][]byte{first, second, third, fresh} {
		var b mpjbuf.Buffer
		if err := b.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		for _, item := range storedItems(i + 1) {
			if got, err := item.read(&b); err != nil || !reflect.DeepEqual(got, item.want) {
				t.Errorf("sample %d: got %v and error %v, want %v", i, got, err, item.want)
			}
		}
		b.Free()
	}
}
