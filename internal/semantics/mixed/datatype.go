//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"cmp"
	"fmt"
	"math/bits"
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// datatypes finds the library's datatype for an element type. What a layout selects is packed
// first, since a message matches any datatype that has the same primitives in the same order.
type datatypes struct {
	primitives [half.KindBFloat16 + 1]libmpi.Datatype // by kind
	bytes      libmpi.Datatype
	made       sync.Map // from a datatype.Type to its libmpi.Datatype
	layouts    sync.Map // from the datatype.Type that a TypeStruct has made up to its *datatype.Layout
}

func (d *datatypes) init() {
	word := bits.UintSize / 64 // of the two below
	for kind, name := range map[reflect.Kind]int{
		reflect.Bool: libmpi.Bool, reflect.Int8: libmpi.Int8, reflect.Int16: libmpi.Int16, reflect.Int32: libmpi.Int32, reflect.Int64: libmpi.Int64,
		reflect.Uint8: libmpi.Uint8, reflect.Uint16: libmpi.Uint16, reflect.Uint32: libmpi.Uint32, reflect.Uint64: libmpi.Uint64,
		reflect.Int: libmpi.Int32 + word, reflect.Uint: libmpi.Uint32 + word, reflect.Uintptr: libmpi.Uint32 + word,
		half.KindFloat16: libmpi.Uint16, half.KindBFloat16: libmpi.Uint16,
		reflect.Float32: libmpi.Float32, reflect.Float64: libmpi.Float64, reflect.Complex64: libmpi.Complex64, reflect.Complex128: libmpi.Complex128,
	} {
		d.primitives[kind] = libmpi.NamedType(name)
	}
	d.bytes = libmpi.NamedType(libmpi.Byte)
	d.made.Store(datatype.PackedType, libmpi.NamedType(libmpi.Packed))
	d.made.Store(datatype.Type(0), d.bytes) // of a side that a collective does not use
}

// Note keeps the primitives of a layout's elements, which their type's signature does not give back.
func (c *comm) Note(l *datatype.Layout) { c.device.types.note(l) }

func (d *datatypes) note(l *datatype.Layout) {
	if l != nil && l.Size() > 0 && l.Elem().Kind() == reflect.Struct && d.primitivesOf(l.Elem()) == nil {
		d.layouts.Store(l.Elem(), datatype.Element(l))
	}
}

// primitivesOf returns nil for a type that is neither a struct nor an array, or is not known.
func (d *datatypes) primitivesOf(t datatype.Type) *datatype.Layout {
	if l, ok := d.layouts.Load(t); ok {
		return l.(*datatype.Layout)
	}
	return datatype.OfType(t)
}

func (d *datatypes) of(t datatype.Type) (libmpi.Datatype, error) {
	if kind := t.Kind(); kind != reflect.Invalid && kind != reflect.Struct {
		return d.primitives[kind], nil
	}
	if made, ok := d.made.Load(t); ok {
		return made.(libmpi.Datatype), nil
	}
	x := d.primitivesOf(t)
	if x == nil {
		return 0, fmt.Errorf("%w; send a slice of numbers or of plain structs", core.ErrUnderMixed("a Go value"))
	}
	made, err := d.build(x)
	if err != nil {
		return 0, translate(err)
	}
	if first, lost := d.made.LoadOrStore(t, made); lost {
		made.Free()
		return first.(libmpi.Datatype), nil
	}
	return made, nil
}

// free frees the datatypes that of has built, which MPICH would report as leaks.
func (d *datatypes) free() {
	for t, made := range d.made.Range {
		if t.(datatype.Type).Kind() == reflect.Struct {
			made.(libmpi.Datatype).Free()
		}
	}
}

// build returns a datatype that leaves x's padding out, as a C program's would.
func (d *datatypes) build(x *datatype.Layout) (libmpi.Datatype, error) {
	var blocks []libmpi.Block
	at := 0
	for part, count := range datatype.Fields(x) {
		if err := fit("the length of an array", count); err != nil {
			return 0, err
		}
		switch t := part.Elem(); {
		case t == datatype.PaddingType:
		case t.Kind() != reflect.Struct:
			blocks = append(blocks, libmpi.NewBlock(count, at, cmp.Or(d.primitives[t.Kind()], d.bytes)))
		default:
			inner, err := d.build(part)
			if err != nil {
				return 0, err
			}
			defer inner.Free()
			blocks = append(blocks, libmpi.NewBlock(count, at, inner))
		}
		at += count * part.Size()
	}
	return libmpi.NewStruct(blocks, x.Size())
}

// elements describes contiguous memory.
func (d *datatypes) elements(t datatype.Type, data []byte) (e libmpi.Elements, err error) {
	if e.Type, err = d.of(t); err != nil || len(data) == 0 {
		return e, err
	}
	e.Data, e.Count = data, countOf(t, len(data))
	return e, fit("a count", e.Count)
}

// countOf spares most types a division.
func countOf(t datatype.Type, bytes int) int {
	if size := max(t.Size(), 1); size&(size-1) != 0 {
		return bytes / size
	}
	return bytes >> bits.TrailingZeros(uint(max(t.Size(), 1)))
}

// toSend returns b's bytes in a row.
func toSend(b xdev.Buffer) []byte {
	if b.Layout == nil {
		return b.Data[:b.Len]
	}
	return core.Snapshot(b).Data
}

// toReceive returns memory in a row for b's bytes. If that is not b's own, unpack gives b the first n.
func toReceive(b xdev.Buffer) (data []byte, unpack func(n int)) {
	if b.Layout == nil {
		return b.Data[:b.Len], nil
	}
	data = make([]byte, b.Len)
	return data, func(n int) { xdev.Copy(b.Slice(0, n), xdev.Contiguous(data[:n])) }
}
