package datatype

// This file converts packed data to and from MPI's external32: the primitives in
// order, big-endian and without padding. int, uint and uintptr take 8 bytes there.

import (
	"encoding/binary"
	"fmt"
	"reflect"
)

func externalWidth(p Type) int {
	if kind := p.Kind(); kind == reflect.Int || kind == reflect.Uint || kind == reflect.Uintptr {
		return 8
	}
	return p.Size()
}

// ExternalSize returns the size in external32 of n packed bytes, which are whole elements of l.
func ExternalSize(l *Layout, n int) int { return n / l.element.size * l.element.sig.external }

// ToExternal converts packed elements of l. external has their [ExternalSize].
func ToExternal(l *Layout, external, packed []byte) {
	l.element.eachPrimitive(packed, external, func(p Type, packed, external []byte) {
		if len(packed) == len(external) {
			reorder(external, packed, p)
			return
		}
		for ; len(packed) > 0; packed, external = packed[4:], external[8:] {
			binary.BigEndian.PutUint64(external, widen(p, binary.NativeEndian.Uint32(packed)))
		}
	})
}

// FromExternal undoes [ToExternal]. It fails if a number is too large for this host's int or uint.
func FromExternal(l *Layout, packed, external []byte) (err error) {
	l.element.eachPrimitive(packed, external, func(p Type, packed, external []byte) {
		switch {
		case p.Kind() == reflect.Bool:
			for i, b := range external {
				packed[i] = min(b, 1)
			}
		case len(packed) == len(external):
			reorder(packed, external, p)
		default:
			for ; len(packed) > 0; packed, external = packed[4:], external[8:] {
				n := binary.BigEndian.Uint64(external)
				if binary.NativeEndian.PutUint32(packed, uint32(n)); widen(p, uint32(n)) != n {
					err = fmt.Errorf("%w: a number does not fit this host's %v; use a type of 64 bits", ErrType, p)
				}
			}
		}
	})
	return err
}

// widen extends an int, uint or uintptr of 32 bits.
func widen(p Type, n uint32) uint64 {
	if p.Kind() == reflect.Int {
		return uint64(int32(n))
	}
	return uint64(n)
}

// eachPrimitive visits each run of one primitive in packed, which holds instances
// of the element l, with that run's place in external.
func (l *Layout) eachPrimitive(packed, external []byte, visit func(p Type, packed, external []byte)) {
	if l.sig.solid != 0 {
		visit(l.sig.solid, packed, external[:ExternalSize(l, len(packed))])
		return
	}
	for len(packed) > 0 {
		for field, count := range l.pieces.elements {
			size, width := count*field.size, count*field.sig.external
			if field.sig.solid != 0 {
				visit(field.sig.solid, packed[:size], external[:width])
			} else if field != padding {
				field.eachPrimitive(packed[:size], external, visit)
			}
			packed, external = packed[size:], external[width:]
		}
	}
}

// reorder copies primitives from the host's byte order to big-endian, or back.
func reorder(dst, src []byte, p Type) {
	width := p.Size()
	if p.Kind() == reflect.Complex64 || p.Kind() == reflect.Complex128 {
		width /= 2
	}
	switch width {
	case 2:
		for i := 0; i < len(src); i += 2 {
			binary.BigEndian.PutUint16(dst[i:], binary.NativeEndian.Uint16(src[i:]))
		}
	case 4:
		for i := 0; i < len(src); i += 4 {
			binary.BigEndian.PutUint32(dst[i:], binary.NativeEndian.Uint32(src[i:]))
		}
	case 8:
		for i := 0; i < len(src); i += 8 {
			binary.BigEndian.PutUint64(dst[i:], binary.NativeEndian.Uint64(src[i:]))
		}
	default:
		copy(dst, src)
	}
}
