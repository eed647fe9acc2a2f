package value

import (
	"math/bits"
	"reflect"
	"unsafe"
)

// A plan says how the values of one type are encoded. It never changes once compiled.
type plan struct {
	typ  reflect.Type
	step step
	// least is the fewest bytes in an encoding, leaving out what its pointers, slices,
	// maps and interfaces lead to. It is 0 only for a type that takes no memory.
	least int
	fixed bool // every encoding has exactly least bytes
	// grain is for a pointer or a map: two that differ are at least 1<<grain bytes apart, unless they overlap.
	grain uint8

	key, elem *plan
	fields    []field // those that are not blank
}

type field struct {
	index int
	plan  *plan
}

// A step is a way to encode a value.
type step uint8

const (
	asMemory step = iota // numbers, and arrays and structs of them without padding
	asWord               // an int, uint or uintptr of 4 bytes, widened to 8
	asBool
	asString
	asArray
	asStruct
	asFiller // memory that is all blank fields
	asPointer
	asSlice
	asMap
	asInterface
	asMarshaled
	asTime // a time.Time, or a struct that only embeds one
)

// opaque reports whether p's type encodes itself.
func (p *plan) opaque() bool { return p.step == asMarshaled || p.step == asTime }

// The elements of a slice that has at least largeBlock bytes of a fixed size begin
// at a multiple of blockAlign in the encoding, so that the decoder can use them in place.
const largeBlock, blockAlign = 32 << 10, 8

// padding returns the zeros that come between an offset and n elements of p.
func (p *plan) padding(at, n int) int {
	if !p.fixed || n*p.least < largeBlock {
		return 0
	}
	return -at & (blockAlign - 1)
}

// A compiler plans what references lead to last. So a plan's size is known before any that holds it needs it.
type compiler struct {
	plans   map[reflect.Type]*plan
	pending []*plan // whose key and elem are still nil
}

// compile takes a type that has passed a typeWalk.
func compile(t reflect.Type) *plan {
	c := compiler{plans: map[reflect.Type]*plan{}}
	root := c.plan(t)
	for i := 0; i < len(c.pending); i++ {
		p := c.pending[i]
		if p.elem = c.plan(p.typ.Elem()); p.step == asMap {
			p.key, p.grain = c.plan(p.typ.Key()), mapGrain
		} else if p.step == asPointer {
			p.grain = uint8(bits.Len(uint(p.elem.typ.Size()) >> 1))
		}
	}
	return root
}

// mapGrain says that a map's header has at least 32 bytes. Were it less, encoding would only be slower.
const mapGrain = 5

var referenceSteps = map[reflect.Kind]step{reflect.Pointer: asPointer, reflect.Slice: asSlice, reflect.Map: asMap}

func (c *compiler) plan(t reflect.Type) *plan {
	if p := c.plans[t]; p != nil {
		return p
	}
	p := &plan{typ: t, least: 1}
	c.plans[t] = p
	if own, _ := marshals(t, ""); own {
		if p.step = asMarshaled; isTime(t) {
			p.step = asTime
		}
		return p
	}
	switch kind := t.Kind(); kind {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		p.step, c.pending = referenceSteps[kind], append(c.pending, p)
	case reflect.Interface:
		p.step = asInterface
	case reflect.String:
		p.step = asString
	case reflect.Bool:
		p.step, p.fixed = asBool, true
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		if p.least, p.fixed = 8, true; bits.UintSize < 64 {
			p.step = asWord
		}
	case reflect.Array:
		p.elem = c.plan(t.Elem())
		if p.least, p.fixed = t.Len()*p.elem.least, p.elem.fixed; p.elem.step != asMemory {
			p.step = asArray
		}
	case reflect.Struct:
		c.planFields(p)
	default:
		p.least, p.fixed = int(t.Size()), true
	}
	return p
}

func (c *compiler) planFields(p *plan) {
	p.least, p.fixed = 0, true
	for i := range p.typ.NumField() {
		if f := p.typ.Field(i); f.Name != "_" {
			part := c.plan(f.Type)
			p.fields, p.least, p.fixed = append(p.fields, field{i, part}), p.least+part.least, p.fixed && part.fixed
			if part.step != asMemory {
				p.step = asStruct
			}
		}
	}
	if size := int(p.typ.Size()); p.least == 0 && size > 0 {
		p.step, p.least, p.fixed = asFiller, 1, true
	} else if p.least != size {
		p.step = asStruct
	}
}

// memoryOf returns the bytes of an addressable value.
func memoryOf(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v.UnsafeAddr())), v.Type().Size())
}

// elementsOf returns the bytes of a slice whose elements are encoded asMemory.
func elementsOf(v reflect.Value, elem *plan) []byte {
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*elem.least)
}

// addressable returns a copy of v that has an address, as every step needs.
func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
