package fileio

import (
	"cmp"
	"math"
	"math/bits"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// A file is buffered, and dealt to the aggregators, in stripes: stripe i starts at byte i·stripeSize.
	// The size is whole pages, and small enough that a stripe is still in the processor's cache when it is written.
	stripeSize = 512 << 10
	// noStripe is above every stripe's index.
	noStripe = math.MaxInt64
)

// A stripeBuffer holds one stripe of the file.
type stripeBuffer struct {
	data  *[stripeSize]byte
	start int64
	// lo and hi bound the bytes of data that were loaded, or that were stored into.
	lo, hi int
	// stored has a bit for each byte that a rank sent. No other byte is written, so
	// nothing is read back or locked first.
	stored [stripeSize / 64]uint64
}

var stripeBuffers = sync.Pool{New: func() any { return &stripeBuffer{data: new([stripeSize]byte)} }}

func newStripeBuffer() *stripeBuffer { return stripeBuffers.Get().(*stripeBuffer) }
func (buf *stripeBuffer) release()   { stripeBuffers.Put(buf) }
func (buf *stripeBuffer) end() int64 { return buf.start + stripeSize }

// reset empties buf, and moves it to the stripe with an index.
func (buf *stripeBuffer) reset(index int64) {
	if buf.lo < buf.hi {
		clear(buf.stored[buf.lo/64 : (buf.hi+63)/64])
	}
	buf.start, buf.lo, buf.hi = index*stripeSize, stripeSize, 0
}

// copy moves a segment from memory into buf for a write, and out of buf for a read.
func (buf *stripeBuffer) copy(d direction, memory xdev.Buffer, s datatype.Segment) {
	at, stride := int(s.At-buf.start), int(s.Stride)
	copyBlocks(d, memory, s, buf.data[at:], stride)
	if d == reading {
		return
	}
	buf.lo, buf.hi = min(buf.lo, at), max(buf.hi, int(s.End()-buf.start))
	if stride == s.Block {
		s.Block, s.Count = s.Block*s.Count, 1
	}
	for i := range s.Count {
		buf.mark(at+i*stride, at+i*stride+s.Block)
	}
}

// copyBlocks moves a segment's blocks between memory and a buffer, where they lie stride apart.
func copyBlocks(d direction, memory xdev.Buffer, s datatype.Segment, buffer []byte, stride int) {
	if stride == s.Block && s.Step == s.Block {
		s.Block, s.Count = s.Block*s.Count, 1
	}
	for i := range s.Count {
		block, packed := buffer[i*stride:][:s.Block], s.Packed+i*s.Step
		switch {
		case memory.Layout == nil && d == writing:
			copy(block, memory.Data[packed:])
		case memory.Layout == nil:
			copy(memory.Data[packed:], block)
		case d == writing:
			xdev.Copy(xdev.Contiguous(block), memory.Slice(packed, s.Block))
		default:
			xdev.Copy(memory.Slice(packed, s.Block), xdev.Contiguous(block))
		}
	}
}

// mark records that the bytes from lo up to hi were stored.
func (buf *stripeBuffer) mark(lo, hi int) {
	const all = ^uint64(0)
	first, last := lo/64, (hi-1)/64
	head, tail := all<<(lo&63), all>>(63-(hi-1)&63)
	if first == last {
		buf.stored[first] |= head & tail
		return
	}
	buf.stored[first] |= head
	buf.stored[last] |= tail
	for i := first + 1; i < last; i++ {
		buf.stored[i] = all
	}
}

// find returns the first byte from an offset on that is stored, or that is not; or else buf.hi.
func (buf *stripeBuffer) find(from int, stored bool) int {
	for ; from < buf.hi; from = from&^63 + 64 {
		word := buf.stored[from/64]
		if !stored {
			word = ^word
		}
		if word >>= from & 63; word != 0 {
			return from + bits.TrailingZeros64(word)
		}
	}
	return buf.hi
}

// flush writes each run of bytes that were stored in buf.
func (f *File) flush(buf *stripeBuffer) error {
	for lo := buf.lo; lo < buf.hi; {
		hi := buf.find(lo, false)
		if err := f.move(writing, buf.data[lo:hi], buf.start+int64(lo)); err != nil {
			return err
		}
		lo = buf.find(hi, true)
	}
	return nil
}

// load makes buf hold the file's bytes from lo up to hi, as well as those it has.
func (f *File) load(buf *stripeBuffer, from, to int64) (err error) {
	lo, hi := int(from-buf.start), int(to-buf.start)
	if buf.lo >= buf.hi {
		buf.lo, buf.hi = lo, lo
	}
	if lo < buf.lo {
		err, buf.lo = f.move(reading, buf.data[lo:buf.lo], from), lo
	}
	if hi > buf.hi {
		err, buf.hi = cmp.Or(err, f.move(reading, buf.data[buf.hi:hi], buf.start+int64(buf.hi))), hi
	}
	return err
}
