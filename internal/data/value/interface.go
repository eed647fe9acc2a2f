package value

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A description names the type of a value that an interface holds. It is the type's
// fingerprint (8 bytes) and then a term, which begins with one of these.
const (
	termPointer = iota // and a term
	termSlice          // and a term
	termArray          // a length, and a term
	termMap            // and two terms
	// Package gob does not show its registry. So a registered type is named by a sample:
	// a gob stream of an interface that holds such a value, or a pointer to one.
	termSample
	termSampleOfPointer
	firstBuiltin // plus an index in builtins
)

// builtins need no registration. Stored values have their indices, so the list may only grow.
var builtins = []reflect.Type{
	reflect.TypeFor[any](), errorType, reflect.TypeFor[bool](), reflect.TypeFor[string](),
	reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[uintptr](), reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
	reflect.TypeFor[struct{}](), reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](),
	reflect.TypeFor[json.Number](), reflect.TypeFor[json.RawMessage](),
	reflect.TypeFor[big.Int](), reflect.TypeFor[big.Rat](), reflect.TypeFor[big.Float](),
}

// Types are never collected, so these bound the ones that damaged data could make. Larger ones have to be registered.
const maxTerms, maxArrayBytes, maxDescribed = 32, 64 << 10, 1 << 14

var (
	descriptions   sync.Map // reflect.Type to []byte
	describedPlans sync.Map // a description, as a string, to *plan
	describedCount atomic.Int64
)

// describe returns the description of v's type. It calls checkCycles before it gives v to package gob.
func describe(v reflect.Value, checkCycles func()) ([]byte, error) {
	t := v.Type()
	if known, ok := descriptions.Load(t); ok {
		return known.([]byte), nil
	}
	info := infoOf(t)
	if info.err != nil {
		return nil, info.err
	}
	head, terms := binary.LittleEndian.AppendUint64(nil, info.fingerprint), 0
	description, err := appendTerm(head, t, &terms)
	if err == nil {
		descriptions.Store(t, description)
		return description, nil
	}
	// Package gob refuses the zero value of some types. Then v is the sample, in this encoding alone.
	if isRegistered(t) {
		checkCycles()
		for description = head; v.Kind() == reflect.Pointer && v.Type().Name() == "" && !v.IsNil(); v = v.Elem() {
			description = append(description, termPointer)
		}
		if description, err = appendSample(description, addressable(v)); err == nil {
			return description, nil
		}
	}
	return nil, fmt.Errorf("an interface holds a %v; call gob.Register for that type in every process: %w", t, err)
}

func appendTerm(data []byte, t reflect.Type, terms *int) ([]byte, error) {
	if i := slices.Index(builtins, t); i >= 0 {
		return append(data, byte(firstBuiltin+i)), nil
	}
	if *terms++; t.Name() == "" && *terms <= maxTerms {
		if whole, ok := appendComposite(data, t, terms); ok {
			return whole, nil
		}
	}
	return appendSample(data, reflect.New(t).Elem())
}

// appendComposite describes a type by its parts, if it can.
func appendComposite(data []byte, t reflect.Type, terms *int) (_ []byte, ok bool) {
	var err error
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		data = append(data, termPointer)
	case kind == reflect.Slice:
		data = append(data, termSlice)
	case kind == reflect.Array && t.Size() <= maxArrayBytes && t.Elem().Size() > 0:
		data = binary.AppendUvarint(append(data, termArray), uint64(t.Len()))
	case kind == reflect.Map:
		data, err = appendTerm(append(data, termMap), t.Key(), terms)
	default:
		return nil, false
	}
	if err == nil {
		data, err = appendTerm(data, t.Elem(), terms)
	}
	return data, err == nil
}

// appendSample takes an addressable v.
func appendSample(data []byte, v reflect.Value) ([]byte, error) {
	stream, err := sampleOf(v)
	if err != nil {
		return nil, err
	}
	switch t, err := typeOfSample(stream); {
	case err != nil:
		return nil, err
	case t == v.Type():
		return appendText(append(data, termSample), stream), nil
	case t == v.Addr().Type():
		return appendText(append(data, termSampleOfPointer), stream), nil
	default:
		return nil, fmt.Errorf("it is registered as %v", t)
	}
}

// sampleOf returns the gob stream of an interface that holds v. On an error, that is what gob had written so far.
func sampleOf(v reflect.Value) (written []byte, err error) {
	var stream bytes.Buffer
	defer func() { written = stream.Bytes() }()
	defer catch(&err)
	holder := v.Addr().Interface() // so that gob can call pointer methods
	return nil, gob.NewEncoder(&stream).Encode(&holder)
}

func typeOfSample(stream []byte) (reflect.Type, error) {
	var holder any
	if err := decodeGob(stream, &holder); err != nil {
		return nil, fmt.Errorf("an interface holds a type that needs gob.Register in this process too: %w", err)
	}
	if holder == nil {
		return nil, errDamaged
	}
	return reflect.TypeOf(holder), nil
}

// isRegistered reports whether gob.Register was given t, or a type that differs from it only in pointers.
func isRegistered(t reflect.Type) bool {
	for range maxTerms {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	// Package gob does not show its registry, and may refuse the zero value of a registered type.
	// But it writes a registered type's name and definition before it turns to the value, and writes nothing for any other.
	stream, err := sampleOf(reflect.New(t).Elem())
	return err == nil || len(stream) > 0
}

// described returns the plan of the type that a description names. It gives up with a refusal.
func described(description []byte, version int) *plan {
	if known, ok := describedPlans.Load(string(description)); ok {
		return known.(*plan)
	}
	r, terms := reader{data: description}, 0
	fingerprint, t := binary.LittleEndian.Uint64(r.take(8)), r.term(&terms)
	damagedIf(r.at != len(description) || t.Kind() == reflect.Interface)
	info := infoOf(t)
	if refuseIf(info.err); info.fingerprintIn(version) != fingerprint {
		refuseIf(errDefinition(t))
	}
	if len(description) <= 4<<10 && describedCount.Add(1) <= maxDescribed {
		describedPlans.Store(string(description), info.plan)
	}
	return info.plan
}

func (r *reader) term(terms *int) reflect.Type {
	term := r.number()
	if term < termSample {
		*terms++
		damagedIf(*terms > maxTerms)
	}
	switch term {
	case termPointer:
		return reflect.PointerTo(r.term(terms))
	case termSlice:
		return reflect.SliceOf(r.term(terms))
	case termArray:
		n, elem := r.number(), r.term(terms)
		damagedIf(elem.Size() == 0 || uintptr(n) > maxArrayBytes/elem.Size())
		return reflect.ArrayOf(n, elem)
	case termMap:
		key := r.term(terms)
		damagedIf(!key.Comparable())
		return reflect.MapOf(key, r.term(terms))
	case termSample, termSampleOfPointer:
		t, err := typeOfSample(r.text())
		if refuseIf(err); term == termSample {
			return t
		}
		damagedIf(t.Kind() != reflect.Pointer)
		return t.Elem()
	}
	damagedIf(term-firstBuiltin >= len(builtins))
	return builtins[term-firstBuiltin]
}
