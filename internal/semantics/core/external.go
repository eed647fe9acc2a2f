package core

import (
	"encoding/binary"
	"fmt"
	"iter"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/recipe"
	"github.com/mpjgo/mpj/mpjbuf"
)

// An External converts the bytes of a message to and from MPI's external32: the primitives
// in order, big-endian and without padding. int, uint and uintptr take 8 bytes there.
//
// It is one primitive, a run of padding, or a list of parts.
type External struct {
	kind           reflect.Kind // of a primitive
	parts          []repeated
	native, packed int // the bytes of one instance in a message, and in external32
}

type repeated struct {
	*External
	count int
}

func (x *External) add(part *External, count int) {
	if count == 0 || part.native == 0 {
		return
	}
	x.native, x.packed = x.native+count*part.native, x.packed+count*part.packed
	if len(part.parts) == 1 {
		part, count = part.parts[0].External, count*part.parts[0].count
	}
	if n := len(x.parts); n > 0 && part.kind != reflect.Invalid && x.parts[n-1].kind == part.kind {
		x.parts[n-1].count += count
	} else {
		x.parts = append(x.parts, repeated{part, count})
	}
}

// ExternalOf returns the conversion for a Go type that has no pointers.
func ExternalOf(t reflect.Type) *External {
	x, size := new(External), int(t.Size())
	switch t.Kind() {
	case reflect.Array:
		if size > 0 {
			x.add(ExternalOf(t.Elem()), t.Len())
		}
	case reflect.Struct:
		for f := range t.Fields() {
			x.add(&External{native: int(f.Offset) - x.native}, 1)
			x.add(ExternalOf(f.Type), 1)
		}
		x.add(&External{native: size - x.native}, 1)
	case reflect.Complex64:
		x.add(ExternalOf(reflect.TypeFor[float32]()), 2)
	case reflect.Complex128:
		x.add(ExternalOf(reflect.TypeFor[float64]()), 2)
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		*x = External{kind: t.Kind(), native: size, packed: 8}
	default:
		*x = External{kind: t.Kind(), native: size, packed: size}
	}
	return x
}

// ExternalOfLayout returns the conversion for a layout that has passed its Check.
func ExternalOfLayout(l *mpjbuf.Layout) *External {
	return externalOfLayout(l, map[*mpjbuf.Layout]*External{})
}

// Layouts may share their parts, so done remembers those already seen.
func externalOfLayout(l *mpjbuf.Layout, done map[*mpjbuf.Layout]*External) *External {
	if x := done[l]; x != nil {
		return x
	}
	x := new(External)
	switch r := recipe.Of(l); {
	case l.Size() == 0:
	case r.Combiner == recipe.Named:
		x = ExternalOf(r.Elem)
	case r.Combiner == recipe.Struct:
		for i, field := range r.Types {
			x.add(externalOfLayout(field, done), r.BlockLens[i])
		}
	default:
		x.add(externalOfLayout(r.Types[0], done), l.Size()/r.Types[0].Size())
	}
	done[l] = x
	return x
}

// Kind returns the kind of a primitive, and otherwise reflect.Invalid.
func (x *External) Kind() reflect.Kind { return x.kind }

// IsPadding reports whether x has no primitive.
func (x *External) IsPadding() bool { return x.packed == 0 }

// Extent returns the bytes of one instance in a message.
func (x *External) Extent() int { return x.native }

// Parts yields each part of a list, with how often it repeats.
func (x *External) Parts() iter.Seq2[*External, int] {
	return func(yield func(*External, int) bool) {
		for _, part := range x.parts {
			if !yield(part.External, part.count) {
				return
			}
		}
	}
}

// Size returns the bytes in external32 of a message that has the given bytes, which are whole instances.
func (x *External) Size(native int) int { return native / max(1, x.native) * x.packed }

// Pack converts a message. packed has the Size of it.
func (x *External) Pack(packed, native []byte) {
	x.each(native, packed, len(native)/max(1, x.native), func(p *External, native, packed []byte) {
		if p.native == p.packed {
			reorder(packed, native, p.native)
			return
		}
		for ; len(native) > 0; native, packed = native[4:], packed[8:] {
			binary.BigEndian.PutUint64(packed, p.widen(binary.NativeEndian.Uint32(native)))
		}
	})
}

// Unpack undoes Pack. It returns a cause if a number is too large for this host's int or uint.
func (x *External) Unpack(native, packed []byte) (err error) {
	x.each(native, packed, len(native)/max(1, x.native), func(p *External, native, packed []byte) {
		switch {
		case p.kind == reflect.Bool:
			for i, b := range packed {
				native[i] = min(b, 1)
			}
		case p.native == p.packed:
			reorder(native, packed, p.native)
		default:
			for ; len(native) > 0; native, packed = native[4:], packed[8:] {
				n := binary.BigEndian.Uint64(packed)
				if binary.NativeEndian.PutUint32(native, uint32(n)); p.widen(uint32(n)) != n {
					err = fmt.Errorf("%w: a number does not fit this host's %v; use a type of 64 bits", mpjbuf.ErrType, p.kind)
				}
			}
		}
	})
	return err
}

// widen extends an int, uint or uintptr of 32 bits.
func (x *External) widen(n uint32) uint64 {
	if x.kind == reflect.Int {
		return uint64(int32(n))
	}
	return uint64(n)
}

// each visits the runs of primitives in count instances.
func (x *External) each(native, packed []byte, count int, visit func(primitive *External, native, packed []byte)) {
	switch {
	case x.kind != reflect.Invalid:
		visit(x, native[:count*x.native], packed[:count*x.packed])
	case len(x.parts) == 1:
		x.parts[0].each(native, packed, count*x.parts[0].count, visit)
	default:
		for range count {
			for _, part := range x.parts {
				part.each(native, packed, part.count, visit)
				native, packed = native[part.count*part.native:], packed[part.count*part.packed:]
			}
		}
	}
}

// reorder copies numbers of the given width from the host's byte order to big-endian, or back.
func reorder(dst, src []byte, width int) {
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
