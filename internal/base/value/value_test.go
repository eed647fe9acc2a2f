package value

import (
	"encoding/gob"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
)

type tree struct {
	Name        string
	Left, Right *tree
}

type secret struct {
	Public int
	hidden int
}

type sealed struct{ n byte }

func (s sealed) MarshalBinary() ([]byte, error) {
	if s.n == 0 {
		panic("unset")
	}
	return []byte{s.n}, nil
}

func (s *sealed) UnmarshalBinary(b []byte) error {
	s.n = b[0]
	return nil
}

// labelled has methods of its own, which hide those of the embedded field.
type labelled struct {
	sealed
	label byte
}

func (l *labelled) MarshalBinary() ([]byte, error) { return []byte{l.n, l.label}, nil }

func (l *labelled) UnmarshalBinary(b []byte) error {
	l.n, l.label = b[0], b[1]
	return nil
}

type event struct {
	time.Time
	Name string
}

type oneWay struct{ N int }

func (oneWay) GobEncode() ([]byte, error) { return nil, errors.New("unused") }

func arrives[T any](t *testing.T, sent, want T) {
	t.Helper()
	data, err := Encode(sent)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[T](data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%#v arrived as %#v, %v", sent, got, err)
	}
}

func intact[T any](t *testing.T, v T) {
	t.Helper()
	arrives(t, v, v)
}

func TestRoundTrip(t *testing.T) {
	gob.Register(tree{})
	leaf := &tree{Name: "shared"}
	intact(t, "")
	intact(t, &tree{Left: leaf, Right: leaf})
	intact(t, map[string][]int{"a": {1, 2}})
	intact(t, map[int]struct{}{1: {}})
	intact(t, struct{}{})
	intact(t, []any{1, "two", nil, tree{Left: leaf}})
	intact[any](t, 2.5)
	intact(t, struct{ At time.Time }{time.Unix(1e9, 0).UTC()})
	intact(t, big.NewInt(7))
	intact(t, []sealed{{1}})
	intact(t, labelled{sealed{1}, 2})
	intact(t, []*big.Int{big.NewInt(8)})
}

// These are the rules that docs/buffers.md states.
func TestNilAndZero(t *testing.T) {
	intact[*tree](t, nil)
	intact[any](t, nil)
	intact[map[int]int](t, nil)
	intact[[]int](t, nil)
	intact(t, new(int))
	intact(t, map[int]int{})
	arrives(t, []int{}, nil)
	type fields struct {
		P *int
		T *tree
		S []int
		M map[int]int
	}
	arrives(t, fields{new(int), &tree{}, []int{}, map[int]int{}}, fields{T: &tree{}, M: map[int]int{}})
	data, _ := Encode(struct{ F float64 }{math.Copysign(0, -1)})
	if got, err := Decode[struct{ F float64 }](data); err != nil || math.Signbit(got.F) {
		t.Errorf("a field of -0 arrived as %v, %v", got, err)
	}
}

func failure[T any](_ T, err error) error { return err }

func chain(n int, fork bool) (head *tree) {
	for range n {
		head = &tree{Left: head}
		if fork {
			head.Right = head.Left
		}
	}
	return head
}

func TestRefusals(t *testing.T) {
	ring := &tree{}
	ring.Left = &tree{Right: ring}
	slice := []any{nil}
	slice[0] = slice
	table := map[string]any{}
	table["self"] = table
	type unregistered struct{ N int }
	number, _ := Encode(int32(1))
	outer, _ := Encode(tree{})
	type tree struct{ Name string }
	for i, c := range []struct {
		err  error
		want string
	}{
		{failure(Encode(secret{hidden: 1})), "value.secret.hidden"},
		{Check[struct{ In map[int][]*secret }](), ".In.hidden"},
		{failure(Encode([]any{secret{}})), "value.secret.hidden"},
		{Check[struct{ secret }](), ".secret;"},
		{Check[struct{ Done chan int }](), ".Done is a chan"},
		{Check[func()](), "is a func"},
		{Check[event](), "embedded field value.event.Time"},
		{Check[oneWay](), "only one of"},
		{failure(Encode(ring)), "cycle"},
		{failure(Encode(slice)), "cycle"},
		{failure(Encode(table)), "cycle"},
		{failure(Encode(chain(60, true))), "parts"},
		{failure(Encode([]*int{nil})), "nil element"},
		{failure(Encode[any](unregistered{})), "not registered"},
		{failure(Encode(sealed{})), "panic: unset"},
		{failure(Decode[int64](number)), "type int32, not int64"},
		{failure(Decode[tree](outer)), "another definition"},
		{failure(Decode[int32](number[:15])), "damaged"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, c.err, c.want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	data, err := Encode(chain(maxDepth/2, false))
	if err != nil {
		t.Fatal(err)
	}
	head, err := Decode[*tree](data)
	n := 0
	for node := head; node != nil; node = node.Left {
		n++
	}
	if n != maxDepth/2 {
		t.Errorf("%d nodes arrived: %v", n, err)
	}
	if _, err := Encode(&tree{Left: head}); !errors.Is(err, errDeep) {
		t.Errorf("one more: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	data, _ := Encode(map[string]*tree{"a": chain(3, true)})
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Decode[map[string]*tree](data)
		if err != nil && v != nil {
			t.Errorf("a value came with the error %v", err)
		}
	})
}
