//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/recipe"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// datatypes finds the library's datatype for an element type. What a layout selects is packed
// first, since a message matches any datatype that has the same primitives in the same order.
type datatypes struct {
	primitives [reflect.Complex128 + 1]libmpi.Datatype // by kind
	bytes      libmpi.Datatype
	made       sync.Map // from an mpjbuf.Type to its libmpi.Datatype
	layouts    sync.Map // from the mpjbuf.Type that a TypeStruct has made up to its *core.External
}

func (d *datatypes) init() {
	word := bits.UintSize / 64 // of the two below
	for kind, name := range map[reflect.Kind]int{
		reflect.Bool: libmpi.Bool, reflect.Int8: libmpi.Int8, reflect.Int16: libmpi.Int16, reflect.Int32: libmpi.Int32, reflect.Int64: libmpi.Int64,
		reflect.Uint8: libmpi.Uint8, reflect.Uint16: libmpi.Uint16, reflect.Uint32: libmpi.Uint32, reflect.Uint64: libmpi.Uint64,
		reflect.Int: libmpi.Int32 + word, reflect.Uint: libmpi.Uint32 + word, reflect.Uintptr: libmpi.Uint32 + word,
		reflect.Float32: libmpi.Float32, reflect.Float64: libmpi.Float64, reflect.Complex64: libmpi.Complex64, reflect.Complex128: libmpi.Complex128,
	} {
		d.primitives[kind] = libmpi.NamedType(name)
	}
	d.bytes = libmpi.NamedType(libmpi.Byte)
	d.made.Store(mpjbuf.PackedType, libmpi.NamedType(libmpi.Packed))
	d.made.Store(mpjbuf.Type(0), d.bytes) // of a side that a collective does not use
}

// Note keeps the primitives of a layout's elements, which their type's signature does not give back.
func (c *comm) Note(l *mpjbuf.Layout) { c.device.types.note(l) }

func (d *datatypes) note(l *mpjbuf.Layout) {
	if l == nil || l.Size() == 0 || l.Elem().Kind() != reflect.Struct || d.primitivesOf(l.Elem()) != nil {
		return
	}
	for l.Size() != l.Elem().Size() { // it has several elements, and is made of a layout that has fewer
		parts := recipe.Of(l).Types
		l = parts[slices.IndexFunc(parts, func(part *mpjbuf.Layout) bool { return part.Size() > 0 && part.Elem() == l.Elem() })]
	}
	d.layouts.Store(l.Elem(), core.ExternalOfLayout(l))
}

// primitivesOf returns nil for a type that is neither a struct nor an array, or is not known.
func (d *datatypes) primitivesOf(t mpjbuf.Type) *core.External {
	x, ok := d.layouts.Load(t)
	if !ok {
		goType := recipe.GoType(uint64(t))
		if goType == nil {
			return nil
		}
		x, _ = d.layouts.LoadOrStore(t, core.ExternalOf(goType))
	}
	return x.(*core.External)
}

func (d *datatypes) of(t mpjbuf.Type) (libmpi.Datatype, error) {
	if kind := t.Kind(); kind != reflect.Invalid && kind != reflect.Struct {
		return d.primitives[kind], nil
	}
	if made, ok := d.made.Load(t); ok {
		return made.(libmpi.Datatype), nil
	}
	x := d.primitivesOf(t)
	if x == nil {
		return 0, fmt.Errorf("%w; send a slice of numbers or of plain structs", core.NotPlain("a Go value"))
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
		if t.(mpjbuf.Type).Kind() == reflect.Struct {
			made.(libmpi.Datatype).Free()
		}
	}
}

// build returns a datatype that leaves x's padding out, as a C program's would.
func (d *datatypes) build(x *core.External) (libmpi.Datatype, error) {
	var blocks []libmpi.Block
	at := 0
	for part, count := range x.Parts() {
		if err := fit("the length of an array", count); err != nil {
			return 0, err
		}
		if t := d.primitives[part.Kind()]; t != 0 {
			blocks = append(blocks, libmpi.NewBlock(count, at, t))
		} else if !part.IsPadding() {
			inner, err := d.build(part)
			if err != nil {
				return 0, err
			}
			defer inner.Free()
			blocks = append(blocks, libmpi.NewBlock(count, at, inner))
		}
		at += count * part.Extent()
	}
	return libmpi.NewStruct(blocks, x.Extent())
}

// elements describes contiguous memory.
func (d *datatypes) elements(t mpjbuf.Type, data []byte) (e libmpi.Elements, err error) {
	if e.Type, err = d.of(t); err != nil || len(data) == 0 {
		return e, err
	}
	e.Data, e.Count = data, countOf(t, len(data))
	return e, fit("a count", e.Count)
}

// countOf spares most types a division.
func countOf(t mpjbuf.Type, bytes int) int {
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
