package npy

import (
	"math/bits"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/mpi"
)

// A conversion turns a field as a file has it into the field of a Go type. match makes it.
type conversion struct {
	from, to field
	count    int          // of elements in the field
	parts    []conversion // of a record
}

// changesNothing reports whether the file's bytes are the Go values already.
func (c *conversion) changesNothing() bool {
	from, to := c.from.dtype, c.to.dtype
	return from.is(to) && from.isNormal() && c.from.offset == c.to.offset &&
		!slices.ContainsFunc(c.parts, func(part conversion) bool { return !part.changesNothing() })
}

// batchBytes is how much is converted at a time, which the processor's cache holds from one pass to the next.
const batchBytes = 16 << 10

// run converts whole elements. src may be the end of dst, since no batch is written before it is read.
func (c *conversion) run(dst, src []byte) {
	from, to := c.from.dtype.size, c.to.dtype.size
	var s scratch
	for batch := max(1, batchBytes/max(from, to)); len(dst) > 0; {
		n := min(batch, len(dst)/to)
		in := src[:n*from]
		if c.parts != nil { // a record is written one field at a time
			in = s.batch.resize(len(in))
			copy(in, src)
			clear(dst[:n*to])
		}
		c.convert(column{dst, to}, column{in, from}, n, &s)
		dst, src = dst[n*to:], src[n*from:]
	}
}

// A column is items that lie stride bytes apart.
type column struct {
	data   []byte
	stride int
}

func (c column) from(offset int) column { return column{c.data[offset:], c.stride} }

// A buffer is memory that is aligned for any number.
type buffer []uint64

func (b *buffer) resize(bytes int) []byte {
	if 8*len(*b) < bytes {
		*b = make(buffer, (bytes+7)/8)
	}
	return raw.Bytes(*b)[:bytes]
}

type scratch struct{ batch, in, wide, out buffer }

// convert converts c's field in n records.
func (c *conversion) convert(dst, src column, n int, s *scratch) {
	from, to := c.from.dtype, c.to.dtype
	dst, src = dst.from(c.to.offset), src.from(c.from.offset)
	if c.parts != nil {
		c.convertRecords(dst, src, n, s)
		return
	}
	width := c.count * from.size
	if from.is(to) && from.isNormal() {
		copyColumn(dst, src, width, n)
		return
	}
	values := s.in.resize(n * width)
	copyColumn(column{values, width}, src, width, n)
	normalize(values, from)
	switch width = c.count * to.size; {
	case from.is(to):
		copyColumn(dst, column{values, width}, width, n)
	case dst.stride == width:
		s.widen(dst.data[:n*width], values, from, to)
	default:
		out := s.out.resize(n * width)
		s.widen(out, values, from, to)
		copyColumn(dst, column{out, width}, width, n)
	}
}

// convertRecords converts n arrays of records, with the longer of the two loops inside.
func (c *conversion) convertRecords(dst, src column, n int, s *scratch) {
	outer, dstStep, srcStep := c.count, c.to.dtype.size, c.from.dtype.size
	if outer > n {
		outer, n = n, outer
		dstStep, dst.stride = dst.stride, dstStep
		srcStep, src.stride = src.stride, srcStep
	}
	for i := range outer {
		for j := range c.parts {
			c.parts[j].convert(dst.from(i*dstStep), src.from(i*srcStep), n, s)
		}
	}
}

// copyColumn copies n items of a width in bytes.
func copyColumn(dst, src column, width, n int) {
	switch {
	case dst.stride == width && src.stride == width:
		copy(dst.data, src.data[:n*width])
	case width == 1:
		for i := range n {
			dst.data[i*dst.stride] = src.data[i*src.stride]
		}
	case width == 4:
		for i := range n {
			*(*[4]byte)(dst.data[i*dst.stride:]) = [4]byte(src.data[i*src.stride:])
		}
	case width == 8:
		for i := range n {
			*(*[8]byte)(dst.data[i*dst.stride:]) = [8]byte(src.data[i*src.stride:])
		}
	default:
		for i := range n {
			copy(dst.data[i*dst.stride:][:width], src.data[i*src.stride:])
		}
	}
}

func (d dtype) isNormal() bool { return !d.swapped && d.kind != 'b' }

// normalize makes a file's values valid in Go: in this machine's byte order, and 1 for true.
func normalize(values []byte, d dtype) {
	switch size := d.part().size; {
	case d.kind == 'b':
		for i, b := range values {
			values[i] = min(b, 1)
		}
	case !d.swapped:
	case size == 2:
		words := raw.Slice[uint16](values)
		for i, w := range words {
			words[i] = bits.ReverseBytes16(w)
		}
	case size == 4:
		words := raw.Slice[uint32](values)
		for i, w := range words {
			words[i] = bits.ReverseBytes32(w)
		}
	default:
		words := raw.Slice[uint64](values)
		for i, w := range words {
			words[i] = bits.ReverseBytes64(w)
		}
	}
}

// widen converts src to a wider type by way of float64, which holds all values of any type that has a wider one.
func (s *scratch) widen(dst, src []byte, from, to dtype) {
	toComplex := to.kind == 'c' && from.kind != 'c'
	if to.number() == (number{'f', 8}) && !toComplex {
		casts[from.number()].toFloat64(dst, src)
		return
	}
	wide := s.wide.resize(len(dst) / to.part().size * 8)
	casts[from.number()].toFloat64(wide, src)
	if toComplex {
		parts := raw.Slice[float64](wide)
		for i := len(parts)/2 - 1; i >= 0; i-- {
			parts[2*i], parts[2*i+1] = parts[i], 0
		}
	}
	casts[to.number()].fromFloat64(dst, wide)
}

// A number is a real type, in this machine's byte order.
type number struct {
	kind byte
	size int
}

func (d dtype) number() number { return number{d.part().kind, d.part().size} }

type cast struct{ toFloat64, fromFloat64 func(dst, src []byte) }

var casts = map[number]cast{
	{'b', 1}: castOf[uint8](),
	{'i', 1}: castOf[int8](), {'i', 2}: castOf[int16](), {'i', 4}: castOf[int32](), {'i', 8}: castOf[int64](),
	{'u', 1}: castOf[uint8](), {'u', 2}: castOf[uint16](), {'u', 4}: castOf[uint32](), {'u', 8}: castOf[uint64](),
	{'f', 2}: {fromHalves, toHalves}, {'f', 4}: castOf[float32](), {'f', 8}: castOf[float64](),
}

type builtin interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func castOf[T builtin]() cast { return cast{castAll[T, float64], castAll[float64, T]} }

func castAll[S, D builtin](dst, src []byte) {
	out := raw.Slice[D](dst)
	for i, v := range raw.Slice[S](src) {
		out[i] = D(v)
	}
}

func fromHalves(dst, src []byte) {
	out := raw.Slice[float64](dst)
	for i, v := range raw.Slice[mpi.Float16](src) {
		out[i] = float64(v.Float32())
	}
}

func toHalves(dst, src []byte) {
	out := raw.Slice[mpi.Float16](dst)
	for i, v := range raw.Slice[float64](src) {
		out[i] = mpi.NewFloat16(float32(v))
	}
}
