package value

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// A reader takes the parts of an encoding. It gives up with a refusal.
type reader struct {
	data []byte
	at   int
}

func damagedIf(wrong bool) {
	if wrong {
		refuseIf(errDamaged)
	}
}

func (r *reader) take(n int) []byte {
	damagedIf(uint(n) > uint(len(r.data)-r.at))
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

func (r *reader) number() int {
	n, size := binary.Uvarint(r.data[r.at:])
	damagedIf(size <= 0 || n > math.MaxInt)
	r.at += size
	return int(n)
}

func (r *reader) signed() int {
	n, size := binary.Varint(r.data[r.at:])
	damagedIf(size <= 0 || int64(int(n)) != n)
	r.at += size
	return int(n)
}

// length returns -1 for nil.
func (r *reader) length() int { return r.number() - 1 }

func (r *reader) text() []byte { return r.take(r.length()) }

func (r *reader) flag() bool {
	b := r.take(1)[0]
	damagedIf(b > 1)
	return b == 1
}

// A decoder fills in one value.
type decoder struct {
	reader
	version int
	adopt   bool
	nested  bool // the root is an error that another wraps
	// unclaimed is the bytes that no allocation has counted on yet. Nested slices could
	// otherwise each promise all the rest, and take memory by the square of the input.
	unclaimed int
	types     []*plan  // those that interfaces have held so far
	made      numbered // the pointers and maps so far
}

// decode fills in v from all the data that is left.
func (d *decoder) decode(p *plan, v reflect.Value, depth int) (err error) {
	defer catch(&err)
	d.unclaimed = len(d.data) - d.at
	d.value(p, v, depth)
	damagedIf(d.at != len(d.data))
	return nil
}

// claim comes before memory is allocated for n values that have at least so many bytes each.
func (d *decoder) claim(n, least int) {
	damagedIf(least > 0 && n > min(d.unclaimed, len(d.data)-d.at)/least)
	d.unclaimed -= n * least
}

// value takes a v that is addressable and zero.
func (d *decoder) value(p *plan, v reflect.Value, depth int) {
	switch p.step {
	case asMemory:
		copy(memoryOf(v), d.take(p.least))
	case asWord:
		d.word(v)
	case asBool:
		v.SetBool(d.flag())
	case asFiller:
		damagedIf(d.flag())
	case asString:
		v.SetString(string(d.text()))
	case asArray:
		d.elements(p.elem, v, depth)
	case asStruct:
		for _, f := range p.fields {
			d.value(f.plan, v.Field(f.index), depth+1)
		}
	default:
		d.reference(p, v, depth)
	}
}

func (d *decoder) word(v reflect.Value) {
	switch n := binary.NativeEndian.Uint64(d.take(8)); {
	case v.CanInt() && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case v.CanUint() && !v.OverflowUint(n):
		v.SetUint(n)
	default:
		refuseIf(fmt.Errorf("a number does not fit this host's %v; use a type of 64 bits", v.Type()))
	}
}

// reference decodes what begins with a number that is 0 for the zero value.
func (d *decoder) reference(p *plan, v reflect.Value, depth int) {
	n := d.length()
	if n < 0 {
		return
	}
	damagedIf(depth >= maxDepth && !p.opaque())
	switch p.step {
	case asPointer:
		d.shared(p, v, n, depth)
	case asSlice:
		d.slice(p, v, n, depth)
	case asMap:
		if d.version < 3 {
			v.Set(d.entries(p, n, depth))
		} else {
			d.shared(p, v, n, depth)
		}
	case asInterface:
		d.held(v, n+1, depth)
	default:
		if d.marshaled(v, d.take(n)); p.step == asTime && d.version >= 3 {
			t := timeIn(v)
			*t = d.inZone(*t)
		}
	}
}

// An adopted slice keeps the whole encoding from the collector, so it must be at least this fraction of it.
const adoptedShare = 16

func (d *decoder) slice(p *plan, v reflect.Value, n, depth int) {
	d.claim(n, p.elem.least)
	d.take(p.elem.padding(d.at, n))
	size := n * p.elem.least
	switch {
	case n == 0:
		v.Set(reflect.MakeSlice(p.typ, 0, 0))
	case p.elem.step != asMemory:
		v.Grow(n)
		v.SetLen(n)
		d.elements(p.elem, v, depth)
	case d.adopt && size >= max(largeBlock, len(d.data)/adoptedShare) && raw.Address(d.data[d.at:])%blockAlign == 0:
		v.Set(reflect.SliceAt(p.elem.typ, unsafe.Pointer(unsafe.SliceData(d.take(size))), n))
	default:
		v.Grow(n)
		v.SetLen(n)
		copy(elementsOf(v, p.elem), d.take(size))
	}
}

func (d *decoder) elements(elem *plan, v reflect.Value, depth int) {
	for i := 0; i < v.Len() && elem.least > 0; i++ {
		d.value(elem, v.Index(i), depth+1)
	}
}

var errEqualKeys = errors.New("two keys of a map are equal once decoded; use keys that their methods keep apart")

func (d *decoder) entries(p *plan, n, depth int) reflect.Value {
	damagedIf(n < 0 || n > 1 && p.key.least == 0)
	d.claim(n, p.key.least+p.elem.least)
	v := reflect.MakeMapWithSize(p.typ, n)
	if n == 0 {
		return v
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for range n {
		key.SetZero()
		elem.SetZero()
		d.value(p.key, key, depth+1)
		d.value(p.elem, elem, depth+1)
		v.SetMapIndex(key, elem)
	}
	if v.Len() != n {
		refuseIf(errEqualKeys)
	}
	return v
}

func (d *decoder) marshaled(v reflect.Value, data []byte) {
	if !d.adopt {
		data = bytes.Clone(data) // the method may keep it
	}
	allocateEmbedded(v)
	switch m := v.Addr().Interface().(type) {
	case gob.GobDecoder:
		refuseIf(m.GobDecode(data))
	case encoding.BinaryUnmarshaler:
		refuseIf(m.UnmarshalBinary(data))
	}
}

// allocateEmbedded gives a receiver to the decoding method of a type such as
// struct{ *big.Int }, which inherits that method through a pointer.
func allocateEmbedded(v reflect.Value) {
	for embedsMarshaler(v.Type()) && v.Field(0).CanSet() {
		if v = v.Field(0); v.Kind() == reflect.Pointer {
			v.Set(reflect.New(v.Type().Elem()))
			v = v.Elem()
		}
	}
}

// held fills the interface v, which holds something.
func (d *decoder) held(v reflect.Value, holds, depth int) {
	var held reflect.Value
	if holds == holdsErrorText {
		held = reflect.ValueOf(d.errorText(depth))
	} else {
		if holds == holdsNewType {
			holds, d.types = firstKnown+len(d.types), append(d.types, described(d.text(), d.version))
		}
		damagedIf(holds-firstKnown >= len(d.types))
		p := d.types[holds-firstKnown]
		d.claim(1, p.least)
		held = reflect.New(p.typ).Elem()
		d.value(p, held, depth+1)
	}
	if !held.Type().Implements(v.Type()) {
		refuseIf(fmt.Errorf("%v does not implement %v here; use one definition on both sides", held.Type(), v.Type()))
	}
	v.Set(held)
}
