package value

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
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
	if s.n == 0 || s.n == 255 {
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

func roundTrip[T any](t *testing.T, sent T) T {
	t.Helper()
	data, err := Encode(sent)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode[T](data)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func intact[T any](t *testing.T, v T) {
	t.Helper()
	if got := roundTrip(t, v); !reflect.DeepEqual(got, v) {
		t.Errorf("%.500s arrived as %.500s", fmt.Sprintf("%#v", v), fmt.Sprintf("%#v", got))
	}
	const earlier = "odd" // so that the encoding begins off any alignment
	codec := NewCodec[T]()
	if got, err := codec.Decode(codec.Append([]byte(earlier), v)[len(earlier):]); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("through a codec, %.500s arrived as %.500s: %v", fmt.Sprintf("%#v", v), fmt.Sprintf("%#v", got), err)
	}
}

func TestRoundTrip(t *testing.T) {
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
	intact(t, []int{})
	intact(t, []*float64{nil, new(0.0)})
	intact(t, map[string]*tree{"": nil})
	intact(t, struct{ S sealed }{}) // its method would panic
	type fields struct {
		P *int
		B **bool
		T *tree
		S []int
		M map[int]int
	}
	intact(t, fields{new(0), new(new(false)), &tree{}, []int{}, map[int]int{}})
	zero := math.Copysign(0, -1)
	got := roundTrip(t, struct {
		F float64
		C celsius
	}{zero, celsius{zero}})
	if !math.Signbit(got.F) || !math.Signbit(got.C.degrees) {
		t.Errorf("fields of -0 arrived as %v", got)
	}
}

type celsius struct{ degrees float64 }

func (c celsius) GobEncode() ([]byte, error) {
	return binary.BigEndian.AppendUint64(nil, math.Float64bits(c.degrees)), nil
}

func (c *celsius) GobDecode(b []byte) error {
	c.degrees = math.Float64frombits(binary.BigEndian.Uint64(b))
	return nil
}

type byPointer struct{ N *int }

type pair [2]*int // gob cannot encode its zero value

type codeError struct{ Code int }

func (e codeError) Error() string { return fmt.Sprint("code ", e.Code) }

func init() {
	const stored = "github.com/mpjgo/mpj/internal/base/value." // how the stored encodings name these types
	gob.RegisterName(stored+"tree", tree{})
	gob.Register(&byPointer{})
	gob.RegisterName(stored+"pair", pair{})
	gob.RegisterName(stored+"sealed", sealed{})
	gob.RegisterName(stored+"codeError", codeError{})
	gob.Register([]secretless{})
}

type secretless struct{ Public int }

func TestInterfaces(t *testing.T) {
	var parsed any
	if err := json.Unmarshal([]byte(`{"a": [1, null, {"b": []}, true], "c": {}, "d": null}`), &parsed); err != nil {
		t.Fatal(err)
	}
	intact(t, parsed)
	intact(t, []any{time.Unix(1e9, 0).UTC(), time.Second, json.Number("1"), big.NewInt(3), [2]int8{1, 2}, map[any]struct{}{1: {}}})
	intact(t, []any{tree{}, &tree{}, (*tree)(nil), []tree{{}}, byPointer{new(0)}, &byPointer{}, []secretless{{1}}})
	intact(t, []any{pair{new(0), new(1)}, pair{}, &pair{new(2), new(3)}, sealed{1}, &sealed{2}})
	intact[fmt.Stringer](t, time.Minute)
}

// shy's method refuses its zero value, with the words that package gob has for a type that is not registered.
type shy struct{ N int }

func (shy) GobEncode() ([]byte, error) {
	return nil, errors.New("type not registered for interface: value.shy")
}
func (*shy) GobDecode([]byte) error { return nil }

func TestRegistrationIsToldWithoutReadingErrors(t *testing.T) {
	type strangePair pair
	gob.Register(shy{})
	for _, c := range []struct {
		v    any
		want bool
	}{{shy{}, true}, {pair{}, true}, {&sealed{}, true}, {codeError{}, true}, {strangePair{}, false}, {errFull, false}, {syscall.EINVAL, false}} {
		if got := isRegistered(reflect.TypeOf(c.v)); got != c.want {
			t.Errorf("%T: got %v", c.v, got)
		}
	}
}

func TestErrors(t *testing.T) {
	type result struct{ Err error }
	intact(t, []result{{nil}, {io.EOF}, {context.DeadlineExceeded}, {codeError{3}}})
	_, missing := os.Open(filepath.Join(t.TempDir(), "missing"))
	for _, sent := range []error{errors.New("plain"), missing, fmt.Errorf("reading: %w", missing), syscall.EINVAL} {
		for _, got := range []error{roundTrip(t, roundTrip(t, result{sent})).Err, roundTrip[any](t, sent).(error)} {
			if got.Error() != sent.Error() || errors.Is(got, fs.ErrNotExist) != errors.Is(sent, fs.ErrNotExist) || errors.Is(got, io.EOF) {
				t.Errorf("%#v arrived as %#v", sent, got)
			}
		}
	}
}

var errFull = errors.New("full")

type looseError struct{ Detail any }

func (e *looseError) Error() string { return "loose" }

func TestWrappedErrorsAreFound(t *testing.T) {
	gob.Register(&looseError{})
	loose := &looseError{make(chan int)} // its type can travel, and its value cannot
	sent := fmt.Errorf("saving: %w", errors.Join(errFull, fmt.Errorf("disk: %w", codeError{7}), syscall.ENOSPC, loose, (*looseError)(nil)))
	got := sent
	for journey := range 3 {
		got = roundTrip(t, got)
		code, _ := errors.AsType[codeError](got)
		if got.Error() != sent.Error() || code.Code != 7 {
			t.Errorf("journey %d: got %q with code %d", journey, got, code.Code)
		}
		for _, target := range []error{errFull, codeError{7}, syscall.ENOSPC, loose, codeError{8}, syscall.EINVAL, errDamaged, io.EOF} {
			if errors.Is(got, target) != errors.Is(sent, target) {
				t.Errorf("journey %d: errors.Is says %t of %v", journey, errors.Is(got, target), target)
			}
		}
	}
	if !errors.Is(roundTrip(t, errFull), errFull) {
		t.Error("a bare sentinel is lost")
	}
}

func TestSharedPointersAndMapsStayShared(t *testing.T) {
	type mesh struct {
		Nodes, Again []*int
		Held         any
		First        *secretless
		Field        *int // has the address of First
		A, B, C      map[int]int
	}
	sent := mesh{First: &secretless{5}, A: map[int]int{}, C: map[int]int{}}
	for i := range 100 {
		sent.Nodes = append(sent.Nodes, new(i%2))
	}
	sent.Again, sent.Held, sent.Field, sent.B = slices.Clone(sent.Nodes), sent.Nodes[50], &sent.First.Public, sent.A
	intact(t, sent)
	got := roundTrip(t, sent)
	got.A[1] = 2
	if !slices.Equal(got.Nodes, got.Again) || got.Held != got.Nodes[50] || got.B[1] != 2 {
		t.Error("what was shared arrived apart")
	}
	if got.Nodes[0] == got.Nodes[2] || len(got.C) != 0 || got.Nodes[0] == sent.Nodes[0] {
		t.Error("what was apart arrived shared")
	}
	for node := roundTrip(t, chain(10_000, true)); node != nil; node = node.Left { // as a tree, it would be immense
		if node.Left != node.Right {
			t.Fatal("a graph arrived as a tree")
		}
	}
}

func TestPointersThatShareNothingAreNotIndexed(t *testing.T) {
	const n = 100_000
	numbers, flags := make([]int32, n), make([]bool, n)
	var sent struct {
		Numbers []*int32
		Flags   []*bool
	}
	for i := range n {
		sent.Numbers, sent.Flags = append(sent.Numbers, &numbers[i]), append(sent.Flags, &flags[i])
	}
	var data []byte
	if each := allocated(func() { data, _ = Encode(sent) }) / (2 * n); each > 20 {
		t.Errorf("encoding allocated %d bytes for each pointer, and wrote %d", each, len(data)/(2*n))
	}
}

func TestSharingAmongManyPointersOfMixedTypes(t *testing.T) {
	type row struct {
		Small *int8
		Large *[5]int64
		Map   map[int]int
	}
	rows := make([]row, blockLen+3)
	for i := range rows {
		rows[i] = row{new(int8(i)), &[5]int64{int64(i)}, map[int]int{0: i}}
	}
	got := roundTrip(t, [2][]row{rows, slices.Clone(rows)})
	for i, first := range got[0] {
		first.Map[1] = 1
		if again := got[1][i]; again.Small != first.Small || again.Large != first.Large || len(again.Map) != 2 || again.Map[0] != i {
			t.Fatalf("row %d arrived apart", i)
		}
	}
}

// A medley has every step of a plan.
type medley struct {
	Flag   bool
	Padded struct {
		A int8
		B float64
	}
	Numbers []complex64
	Grid    [2][]uint
	Text    map[string]*medley
	Empty   []struct{}
	Next    []medley
}

func TestRandomValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var draw func(depth int) medley
	draw = func(depth int) (m medley) {
		m.Flag, m.Padded.A, m.Padded.B = random.IntN(2) == 0, int8(random.Int()), random.NormFloat64()
		m.Numbers, m.Empty = slices.Repeat([]complex64{complex(random.Float32(), 1)}, random.IntN(1<<random.IntN(15))), make([]struct{}, random.IntN(999))
		m.Grid[random.IntN(2)] = slices.Repeat([]uint{random.Uint()}, random.IntN(3))
		for range random.IntN(depth) {
			m.Next, m.Text = append(m.Next, draw(depth-1)), map[string]*medley{fmt.Sprint(random.Int()): new(draw(1)), "": nil}
		}
		return m
	}
	for range 100 {
		m := draw(4)
		intact(t, m)
		data, _ := Encode(m)
		if got, err := Adopt[medley](data); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("an adopted value differs: %v", err)
		}
		if _, err := Decode[medley](data[:random.IntN(len(data))]); !errors.Is(err, errDamaged) {
			t.Fatalf("a part of an encoding gave %v", err)
		}
	}
	intact(t, make([]struct{ _ [3]int }, 5))
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestLargeValuesAreCopiedOnce(t *testing.T) {
	const size = 8 << 20
	type model struct {
		Name    string
		Weights []float32
		Rows    [][]byte
	}
	var data []byte
	for _, m := range []model{{Rows: slices.Repeat([][]byte{make([]byte, 1<<10)}, size>>10)}, {Name: "odd", Weights: make([]float32, size/4)}} {
		// Under the race detector, growing a slice allocates twice.
		if n := allocated(func() { data, _ = Encode(m) }); n > size*9/8 && !race.Enabled {
			t.Errorf("encoding %d bytes allocated %d", size, n)
		}
	}
	copied, _ := Decode[model](data)
	var adopted model
	if n := allocated(func() { adopted, _ = Adopt[model](data) }); n > size/8 {
		t.Errorf("adopting %d bytes allocated %d", size, n)
	}
	if adopted.Weights[0] = 1; copied.Weights[0] != 0 || cap(adopted.Weights) != size/4 {
		t.Error("a decoded slice shares memory that it must not")
	}
}

func TestBadLengthsAllocateNothing(t *testing.T) {
	header, _ := Encode(nest(nil))
	header = header[:len(header)-1]
	const size = 1 << 16
	for name, body := range map[string][]byte{
		"one immense length":     binary.AppendUvarint(nil, 1<<30),
		"each promises the rest": append(bytes.Repeat(binary.AppendUvarint(nil, size/2), size/8), make([]byte, size/2)...),
	} {
		var err error
		data := slices.Concat(header, body)
		if n := allocated(func() { _, err = Decode[nest](data) }); !errors.Is(err, errDamaged) || n > 64*size {
			t.Errorf("%s: got %v after allocating %d bytes", name, err, n)
		}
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

type nest []nest

// doubled returns n levels of slices, each of which holds the next twice.
func doubled(n int) (s nest) {
	for range n {
		s = nest{s, s}
	}
	return s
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
	now := time.Now()
	instants, _ := Encode(map[time.Time]int{now: 1, now.Round(0): 2})
	type tree struct{ Name string }
	for i, c := range []struct {
		err  error
		want string
	}{
		{failure(Encode(secret{hidden: 1})), "value.secret.hidden"},
		{Check[struct{ In map[int][]*secret }](), ".In.hidden"},
		{failure(Encode([]any{secret{}})), "value.secret.hidden"},
		{Check[struct{ secret }](), ".secret cannot"},
		{Check[struct{ Done chan int }](), ".Done is a chan"},
		{Check[func()](), "is a func"},
		{Check[event](), "embedded field value.event.Time"},
		{Check[oneWay](), "only one of"},
		{failure(Encode(ring)), "cycle"},
		{failure(Encode(slice)), "cycle"},
		{failure(Encode(table)), "cycle"},
		{failure(Encode(doubled(60))), "shared slices"},
		{failure(Encode[any](unregistered{})), "call gob.Register"},
		{failure(Encode(sealed{255})), "panic: unset"},
		{failure(Decode[int64](number)), "type int32, not int64"},
		{failure(Decode[tree](outer)), "another definition"},
		{failure(Decode[int32](number[:15])), "damaged"},
		{failure(Decode[int32](append(number, 0))), "damaged"},
		{failure(Decode[map[time.Time]int](instants)), "two keys"},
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
	f.Add(readVersion2(f))
	table := map[int]int{1: 2}
	for _, seed := range []any{
		nil, []any{io.EOF, errors.New("x"), time.Second, [2]bool{}}, map[string]*tree{"a": chain(3, true)}, []map[int]int{table, table},
		fmt.Errorf("%w and %w", errFull, codeError{1}), []time.Time{instant.Local(), instant.In(newYork(f)), instant.In(time.FixedZone("X", 1))},
	} {
		data, err := Encode(fuzzed{Any: seed, Medley: medley{Next: make([]medley, 2), Numbers: []complex64{1}}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := NewCodec[fuzzed]().Decode(data[min(len(data), headerSize+len("value.fuzzed")-1):]); err == nil {
			roundTrip(t, v)
		}
		v, err := Decode[fuzzed](data)
		if err != nil {
			if !reflect.DeepEqual(v, fuzzed{}) {
				t.Errorf("a value came with the error %v", err)
			}
			return
		}
		roundTrip(t, v)
	})
}

type fuzzed struct {
	Any    any
	Medley medley
}

// Amount and Price inherit their encoding methods through a pointer, which is nil in a new value.
type (
	Amount struct{ *big.Int }
	Price  struct{ *Amount }
)

func TestMethodsInheritedThroughAPointer(t *testing.T) {
	sent := []Price{{&Amount{big.NewInt(-3)}}, {}}
	data, err := Encode(sent)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[[]Price](data); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %v and %v, want %v", got, err, sent)
	}
}
