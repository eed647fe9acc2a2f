package datatype

import (
	"fmt"
	"math"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/half"
)

// A Type is the signature of an element type, as it travels with a message.
// Two types have the same signature when their sizes, and the kinds and offsets
// of their primitives, are the same. Names and nesting do not count.
//
// The low 32 bits are the size in bytes. The high 32 are the reflect.Kind of a
// primitive, or else a hash that has its top bit set and is equal on every host.
type Type uint64

// The types that are no Go primitive.
const (
	PaddingType Type = 0             // of the bytes between a struct's fields
	PackedType  Type = 0x100<<32 | 1 // of the bytes of packed data
	ValueType   Type = 0x101<<32 | 1 // of the bytes of an encoded Go value
)

const (
	composite   Type = 1 << 63
	maxElemSize      = min(math.MaxUint32, math.MaxInt)
)

// Packed is a byte of packed data. Its signature is [PackedType], so a slice
// of them matches no other type, not even []byte.
type Packed byte

// Size returns the size of one element in bytes.
func (t Type) Size() int { return int(uint32(t)) }

// Kind returns the kind of a primitive as half.KindOf does, reflect.Struct for a type with several
// primitives, and reflect.Invalid for packed data and encoded values.
func (t Type) Kind() reflect.Kind {
	switch {
	case t&composite != 0:
		return reflect.Struct
	case t>>32 > Type(half.KindBFloat16):
		return reflect.Invalid
	}
	return reflect.Kind(t >> 32)
}

// String names t. A composite has the name of the first Go type with that
// signature that this process used.
func (t Type) String() string {
	switch {
	case t == PackedType:
		return "packed data"
	case t == ValueType:
		return "encoded value"
	case t&composite == 0:
		return half.KindName(t.Kind())
	}
	if l := OfType(t); l != nil {
		return l.contents.Elem.String()
	}
	return fmt.Sprintf("struct#%08x of %d bytes", uint32(t>>32), t.Size())
}

// Primitive returns the signature of a type that is no array or struct.
func Primitive(kind reflect.Kind, size int) Type { return Type(kind)<<32 | Type(size) }
