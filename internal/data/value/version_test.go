package value

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// A twin is a value whose type has the same name as another's, as in two versions of a program.
type twin struct {
	encode func() ([]byte, error)
	decode func([]byte) error
}

func twinOf[T any](v T) twin {
	return twin{func() ([]byte, error) { return Encode(v) }, func(data []byte) error { return failure(Decode[T](data)) }}
}

// level has methods, and the type of that name in secondTwins has none.
type level int16

func (l level) GobEncode() ([]byte, error) { return []byte{byte(l)}, nil }
func (l *level) GobDecode(b []byte) error  { *l = level(b[0]); return nil }

func firstTwins() map[string]twin {
	type (
		a      [2]int32
		b      [4]int32
		arrays struct {
			X a
			Y b
		}
		inner struct{ P int32 }
		outer struct {
			In inner
			Q  int32
		}
		unit struct{ Metres int }
		old  = unit
	)
	twins := map[string]twin{"array": twinOf(arrays{}), "struct": twinOf(map[int][]*outer{1: {{}}}), "methods": twinOf(level(1))}
	{
		type unit struct{ Feet int }
		twins["namesake"] = twinOf(struct {
			X, Z old
			Y    unit
			W    old
		}{})
	}
	return twins
}

func secondTwins() map[string]twin {
	type (
		a      [4]int32
		b      [2]int32
		arrays struct {
			X a
			Y b
		}
		inner struct{ P, Q int32 }
		outer struct{ In inner }
		level int16
		unit  struct{ Metres int }
		old   = unit
	)
	twins := map[string]twin{"array": twinOf(arrays{}), "struct": twinOf(map[int][]*outer{}), "methods": twinOf(level(0))}
	{
		type unit struct{ Feet int }
		twins["namesake"] = twinOf(struct {
			X, Z old
			Y, W unit
		}{})
	}
	return twins
}

func TestAnotherDefinitionIsRefused(t *testing.T) {
	for name, first := range firstTwins() {
		data, err := first.encode()
		if err = errors.Join(err, first.decode(data)); err != nil {
			t.Fatal(err)
		}
		if err := secondTwins()[name].decode(data); err == nil || !strings.Contains(err.Error(), "another definition") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnotherDefinitionInAnInterfaceIsRefused(t *testing.T) {
	type grid [2][3]int8
	gob.RegisterName("grid", grid{})
	description, err := describe(reflect.ValueOf(grid{}), nil)
	if err != nil {
		t.Fatal(err)
	}
	{
		type grid [3][2]int8
		description = append(binary.LittleEndian.AppendUint64(nil, infoOf(reflect.TypeFor[grid]()).fingerprint), description[8:]...)
	}
	defer func() {
		if r, _ := recover().(refusal); r.error == nil || !strings.Contains(r.Error(), "another definition") {
			t.Errorf("got %v", r.error)
		}
	}()
	described(description, currentVersion)
}

func readVersion2(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/version2.bin")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The sample has what version 3 writes differently. Package mpjbuf has samples of whole buffers.
func TestVersion2IsRead(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the sample is little-endian")
	}
	got, err := Decode[fuzzed](readVersion2(t))
	if err != nil {
		t.Fatal(err)
	}
	items := got.Any.([]any)
	if want := []any{map[int]int{1: 2}, map[int]int{}, chain(2, true), codeError{3}}; !reflect.DeepEqual(items[2:], want) {
		t.Errorf("got %v, want %v", items[2:], want)
	}
	if err := items[0].(error); err.Error() != "reading: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("the error is %v", err)
	}
	if at := items[1].(time.Time).Format("2006-01-02 15:04 -0700"); at != "2001-09-09 02:46 +0100" {
		t.Errorf("the time is %v", at)
	}
}
