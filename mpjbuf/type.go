package mpjbuf

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/recipe"
	"github.com/mpjgo/mpj/internal/data/value"
)

// A Type is the signature of an element type, as it travels with a message.
// Two types have the same signature when their sizes, and the kinds and offsets
// of their primitives, are the same. Names and nesting do not count.
//
// The low 32 bits are the size in bytes. The high 32 are the reflect.Kind of a
// primitive, or else a hash that has its top bit set and is equal on every host.
type Type uint64

// PackedType is the type of the bytes of packed data.
const PackedType Type = 0x100<<32 | 1

const (
	valueType   Type = 0x101<<32 | 1 // of the bytes of an encoded Go value
	composite   Type = 1 << 63
	maxElemSize      = min(math.MaxUint32, math.MaxInt)
	wordSize         = bits.UintSize / 8
)

// Packed is a byte of packed data. Its signature is [PackedType], so a slice
// of them matches no other type, not even []byte.
type Packed byte

// Size returns the size of one element in bytes.
func (t Type) Size() int { return int(uint32(t)) }

// Kind returns the kind of a primitive, reflect.Struct for a type with several
// primitives, and reflect.Invalid for packed data and encoded values.
func (t Type) Kind() reflect.Kind {
	switch {
	case t&composite != 0:
		return reflect.Struct
	case t>>32 > Type(reflect.Complex128):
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
	case t == valueType:
		return "encoded value"
	case t&composite == 0:
		return t.Kind().String()
	}
	if e, ok := elementsByType.Load(t); ok {
		return e.(*element).goType.String()
	}
	return fmt.Sprintf("struct#%08x of %d bytes", uint32(t>>32), t.Size())
}

// TypeOf returns the signature of T. It fails with ErrType if T holds pointers,
// has size zero, or is 4 GiB or larger.
func TypeOf[T any]() (Type, error) {
	switch any((*T)(nil)).(type) {
	case *float64:
		return primitive(reflect.Float64, 8), nil
	case *float32:
		return primitive(reflect.Float32, 4), nil
	case *int:
		return primitive(reflect.Int, wordSize), nil
	case *int64:
		return primitive(reflect.Int64, 8), nil
	case *int32:
		return primitive(reflect.Int32, 4), nil
	case *int16:
		return primitive(reflect.Int16, 2), nil
	case *int8:
		return primitive(reflect.Int8, 1), nil
	case *uint:
		return primitive(reflect.Uint, wordSize), nil
	case *uint64:
		return primitive(reflect.Uint64, 8), nil
	case *uint32:
		return primitive(reflect.Uint32, 4), nil
	case *uint16:
		return primitive(reflect.Uint16, 2), nil
	case *uint8:
		return primitive(reflect.Uint8, 1), nil
	case *complex128:
		return primitive(reflect.Complex128, 16), nil
	case *complex64:
		return primitive(reflect.Complex64, 8), nil
	case *bool:
		return primitive(reflect.Bool, 1), nil
	}
	e := elementOf(reflect.TypeFor[T]())
	return e.typ, caller.Return(e.err)
}

func primitive(kind reflect.Kind, size int) Type { return Type(kind)<<32 | Type(size) }

// primitiveOf returns the signature of a type that is no array or struct.
func primitiveOf(t reflect.Type) Type {
	switch t {
	case reflect.TypeFor[Packed]():
		return PackedType
	case reflect.TypeFor[value.Byte]():
		return valueType
	}
	return primitive(t.Kind(), int(t.Size()))
}

// An element is what is known of a Go type.
type element struct {
	goType reflect.Type
	typ    Type
	sig    signature
	err    error
}

var (
	elementsByGoType sync.Map // reflect.Type to *element
	elementsByType   sync.Map // composite Type to *element
)

func init() {
	recipe.GoType = func(signature uint64) reflect.Type {
		if e, ok := elementsByType.Load(Type(signature)); ok {
			return e.(*element).goType
		}
		return nil
	}
}

func elementOf(t reflect.Type) *element {
	if e, ok := elementsByGoType.Load(t); ok {
		return e.(*element)
	}
	e := &element{goType: t}
	switch path, pointer := findPointer(t); {
	case pointer != nil && path == "":
		e.err = fmt.Errorf("%w: %v holds pointers; use SendValue and RecvValue for it", ErrType, t)
	case pointer != nil:
		e.err = fmt.Errorf("%w: %v holds pointers in field %s (%v); use SendValue and RecvValue for it", ErrType, t, path[1:], pointer)
	case t.Size() == 0:
		e.err = fmt.Errorf("%w: %v has size zero; for a message without data use an empty []byte", ErrType, t)
	case t.Size() > maxElemSize:
		e.err = fmt.Errorf("%w: one %v takes 4 GiB or more; use a slice of smaller elements", ErrType, t)
	default:
		e.sig = signatureOf(t)
		e.typ = e.sig.typ()
		if e.typ&composite != 0 {
			elementsByType.LoadOrStore(e.typ, e)
		}
	}
	elementsByGoType.Store(t, e)
	return e
}

// findPointer returns the first part of t that is no primitive, array or
// struct, and its path, such as ".Atom.Name".
func findPointer(t reflect.Type) (string, reflect.Type) {
	switch kind := t.Kind(); {
	case kind <= reflect.Complex128:
		return "", nil
	case kind == reflect.Array && t.Len() == 0:
		return "", nil
	case kind == reflect.Array:
		return findPointer(t.Elem())
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if path, pointer := findPointer(f.Type); pointer != nil {
				return "." + f.Name + path, pointer
			}
		}
		return "", nil
	}
	return "", t
}
