package datatype

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/data/value"
)

var (
	byGoType sync.Map // reflect.Type to *Layout
	byType   sync.Map // composite Type to the *Layout of the first Go type that had it
)

// Of returns the layout of one T, from which the others are built. The padding of a struct counts as data.
// If T does not suit [TypeOf], every use of the layout reports the error too.
func Of[T any]() (*Layout, error) {
	l := ofGoType(reflect.TypeFor[T]())
	return l, l.err
}

// OfType returns the layout of a Go array or struct that has the signature t, or nil if this process has used none.
func OfType(t Type) *Layout {
	if l, ok := byType.Load(t); ok {
		return l.(*Layout)
	}
	return nil
}

func ofGoType(t reflect.Type) *Layout {
	if l, ok := byGoType.Load(t); ok {
		return l.(*Layout)
	}
	l := new(Layout)
	switch path, pointer := findPointer(t); {
	case pointer != nil && path == "":
		l.err = fmt.Errorf("%w: %v holds pointers; use SendValue and RecvValue for it", ErrType, t)
	case pointer != nil:
		l.err = fmt.Errorf("%w: %v holds pointers in field %s (%v); use SendValue and RecvValue for it", ErrType, t, path[1:], pointer)
	case t.Size() == 0:
		l.err = fmt.Errorf("%w: %v has size zero; for a message without data use an empty []byte", ErrType, t)
	case t.Size() > maxElemSize:
		l.err = fmt.Errorf("%w: one %v takes 4 GiB or more; use a slice of smaller elements", ErrType, t)
	default:
		if l = newGoLayout(t, map[reflect.Type]*Layout{}); l.elem&composite != 0 {
			byType.LoadOrStore(l.elem, l)
		}
	}
	byGoType.Store(t, l)
	return l
}

// findPointer returns the first part of t that is no primitive, array or
// struct, and its path, such as ".Atom.Name".
func findPointer(t reflect.Type) (string, reflect.Type) {
	switch kind := t.Kind(); {
	case kind <= reflect.Complex128, kind == reflect.Array && t.Len() == 0:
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

// padding is the layout of one byte between a struct's fields.
var padding = func() *Layout {
	l := &Layout{size: 1, sig: signature{size: 1}, bounds: span{0, 1}}
	l.element = l
	return l
}()

// newGoLayout takes a type that has no pointers and is not empty. made holds the layouts of the fields so far.
func newGoLayout(t reflect.Type, made map[reflect.Type]*Layout) *Layout {
	if l := made[t]; l != nil {
		return l
	}
	size := int(t.Size())
	l := &Layout{
		contents: Contents{Combiner: CombinerNamed, Elem: t},
		size:     size, data: span{0, size}, bounds: span{0, size}, marks: dataBounds, align: t.Align(),
		root: run(0, size), apart: true,
	}
	end := 0
	add := func(field reflect.Type, at int) {
		if bytes := int(field.Size()); bytes > 0 {
			for field.Kind() == reflect.Array {
				field = field.Elem()
			}
			l.pieces.extend(padding, end, at-end)
			l.pieces.extend(newGoLayout(field, made), at, bytes/int(field.Size()))
			end = at + bytes
		}
	}
	switch t.Kind() {
	case reflect.Array:
		add(t, 0)
		l.becomeElement(l.pieces.signature())
	case reflect.Struct:
		for f := range t.Fields() {
			add(f.Type, int(f.Offset))
		}
		l.pieces.extend(padding, end, size-end)
		l.becomeElement(l.pieces.signature())
	default:
		p := primitiveOf(t)
		l.becomeElement(signature{size: size, external: externalWidth(p), hash: uint64(p), solid: p})
	}
	l.compileStream()
	made[t] = l
	return l
}

// extend appends count instances of l at an offset, which is where the last piece ends.
func (ps *pieces) extend(l *Layout, offset, count int) {
	if last := ps.len() - 1; last >= 0 && ps.layouts[last] == l {
		ps.counts[last] += count
	} else if count > 0 {
		ps.offsets, ps.counts, ps.layouts = append(ps.offsets, offset), append(ps.counts, count), append(ps.layouts, l)
	}
}

func primitiveOf(t reflect.Type) Type {
	switch t {
	case reflect.TypeFor[Packed]():
		return PackedType
	case reflect.TypeFor[value.Byte]():
		return ValueType
	}
	return Primitive(half.KindOf(t), int(t.Size()))
}
