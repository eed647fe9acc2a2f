package value

import (
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
)

// An encoding that outgrows measureFrom bytes is measured, so that it needs only one more allocation.
const measureFrom = 16 << 10

// An encoder appends one value. It gives up with a refusal.
type encoder struct {
	data  []byte
	start int // of the encoding in data

	rootPlan *plan
	root     reflect.Value
	measured bool

	types   map[reflect.Type]int // the numbers of the types that interfaces have held so far
	written identities
	nested  bool // the root is an error that another wraps
}

// encode appends the body of an encoding whose header begins at data[start].
func encode(data []byte, start int, info *typeInfo, root reflect.Value) (_ []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("encoding %s: %w", info.name, err)
		}
	}()
	defer catch(&err)
	e := encoder{data: data, start: start, rootPlan: info.plan, root: root}
	e.value(info.plan, root, 0)
	return e.data, nil
}

// expect comes before each part whose length varies, with its size as far as that is known.
func (e *encoder) expect(size int) {
	if written := len(e.data) - e.start; !e.measured && written+size > measureFrom {
		const unmeasured = 4 << 10 // for the header, types and small marshalers
		e.measured = true
		if need := e.start + measure(e.rootPlan, e.root) + unmeasured; need > cap(e.data) {
			e.data = slices.Grow(e.data, max(0, need-len(e.data)))
		}
	}
}

// length writes n, and leaves 0 to mean nil.
func (e *encoder) length(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)+1) }

func (e *encoder) flag(set bool) {
	if e.data = append(e.data, 0); set {
		e.data[len(e.data)-1] = 1
	}
}

func appendText[S string | []byte](data []byte, s S) []byte {
	return append(binary.AppendUvarint(data, uint64(len(s))+1), s...)
}

// value takes an addressable v.
func (e *encoder) value(p *plan, v reflect.Value, depth int) {
	switch p.step {
	case asMemory:
		e.expect(p.least)
		e.data = append(e.data, memoryOf(v)...)
	case asWord:
		if v.CanInt() {
			e.data = binary.NativeEndian.AppendUint64(e.data, uint64(v.Int()))
		} else {
			e.data = binary.NativeEndian.AppendUint64(e.data, v.Uint())
		}
	case asBool:
		e.flag(v.Bool())
	case asFiller:
		e.flag(false)
	case asString:
		e.expect(v.Len())
		e.data = appendText(e.data, v.String())
	case asArray:
		e.elements(p.elem, v, depth)
	case asStruct:
		for _, f := range p.fields {
			e.value(f.plan, v.Field(f.index), depth+1)
		}
	case asMarshaled, asTime:
		e.marshaled(p, v)
	default:
		e.reference(p, v, depth)
	}
}

func (e *encoder) reference(p *plan, v reflect.Value, depth int) {
	if v.IsNil() {
		e.flag(false)
		return
	}
	if e.expect(0); depth >= maxDepth {
		refuseIf(errDeep)
	}
	switch p.step {
	case asPointer, asMap:
		e.shared(p, v, depth)
	case asSlice:
		e.expect(v.Len() * p.elem.least)
		e.length(v.Len())
		e.data = append(e.data, make([]byte, p.elem.padding(len(e.data)-e.start, v.Len()))...)
		if p.elem.step == asMemory {
			e.data = append(e.data, elementsOf(v, p.elem)...)
		} else {
			e.elements(p.elem, v, depth)
		}
	default:
		e.held(p, v.Elem(), depth)
	}
}

func (e *encoder) elements(elem *plan, v reflect.Value, depth int) {
	for i := 0; i < v.Len() && elem.least > 0; i++ {
		e.value(elem, v.Index(i), depth+1)
	}
}

func (e *encoder) entries(p *plan, v reflect.Value, depth int) {
	e.length(v.Len())
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for entries := v.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		elem.SetIterValue(entries)
		e.value(p.key, key, depth+1)
		e.value(p.elem, elem, depth+1)
	}
}

// marshaled leaves v to its own method, unless v is the zero value, which many such methods do not expect.
func (e *encoder) marshaled(p *plan, v reflect.Value) {
	// IsZero alone would take a float of -0 for zero.
	if v.IsZero() && !hasNegativeZero(v) {
		e.flag(false)
		return
	}
	if p.step == asTime {
		e.data = appendTime(e.data, *timeIn(v))
		return
	}
	var data []byte
	var err error
	switch m := v.Addr().Interface().(type) {
	case gob.GobEncoder:
		data, err = m.GobEncode()
	case encoding.BinaryMarshaler:
		data, err = m.MarshalBinary()
	}
	refuseIf(err)
	e.data = appendText(e.data, data)
}

// hasNegativeZero takes an addressable value that IsZero.
func hasNegativeZero(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return slices.Max(memoryOf(v)) != 0
	case reflect.Array:
		for i := range v.Len() {
			if hasNegativeZero(v.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if hasNegativeZero(v.Field(i)) {
				return true
			}
		}
	}
	return false
}

// What an interface holds begins with one of these, or with firstKnown plus the number of an earlier type.
const (
	holdsNil = iota
	holdsErrorText
	holdsNewType
	firstKnown
)

// held writes v, which an interface of the plan p holds.
func (e *encoder) held(p *plan, v reflect.Value, depth int) {
	t := v.Type()
	if number, known := e.types[t]; known {
		e.data = binary.AppendUvarint(e.data, uint64(firstKnown+number))
	} else if travelsAsText(v) && errorType.Implements(p.typ) {
		e.data = append(e.data, holdsErrorText)
		e.errorText(v.Interface().(error), depth)
		return
	} else {
		description, err := describe(v, e.measure)
		refuseIf(err)
		if e.types == nil {
			e.types = map[reflect.Type]int{}
		}
		e.types[t] = len(e.types)
		e.data = appendText(append(e.data, holdsNewType), description)
	}
	e.value(infoOf(t).plan, addressable(v), depth+1)
}

// measure makes sure that the value has no cycle.
func (e *encoder) measure() { e.expect(measureFrom + 1) }
