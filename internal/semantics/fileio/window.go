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
	// windowSize is whole pages, and small enough that a window is still in the
	// processor's cache when it is written. Window i starts at byte i·windowSize.
	windowSize = 512 << 10
	// none stands for no window.
	none = math.MaxInt64
)

// A window is the buffer for an aligned range of the file.
type window struct {
	data  *[windowSize]byte
	start int64
	// lo and hi bound the bytes of data that were loaded, or that were stored into.
	lo, hi int
	// stored has a bit for each byte that a rank sent. No other byte is written, so
	// nothing is read back or locked first.
	stored [windowSize / 64]uint64
}

var windows = sync.Pool{New: func() any { return &window{data: new([windowSize]byte)} }}

func newWindow() *window     { return windows.Get().(*window) }
func (w *window) release()   { windows.Put(w) }
func (w *window) end() int64 { return w.start + windowSize }

// reset empties w, and moves it to the window with an index.
func (w *window) reset(index int64) {
	if w.lo < w.hi {
		clear(w.stored[w.lo/64 : (w.hi+63)/64])
	}
	w.start, w.lo, w.hi = index*windowSize, windowSize, 0
}

// copy moves a segment from memory into w for a write, and out of w for a read.
func (w *window) copy(d direction, memory xdev.Buffer, s datatype.Segment) {
	at, stride := int(s.At-w.start), int(s.Stride)
	copyBlocks(d, memory, s, w.data[at:], stride)
	if d == reading {
		return
	}
	w.lo, w.hi = min(w.lo, at), max(w.hi, int(s.End()-w.start))
	if stride == s.Block {
		s.Block, s.Count = s.Block*s.Count, 1
	}
	for i := range s.Count {
		w.mark(at+i*stride, at+i*stride+s.Block)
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
func (w *window) mark(lo, hi int) {
	const all = ^uint64(0)
	first, last := lo/64, (hi-1)/64
	head, tail := all<<(lo&63), all>>(63-(hi-1)&63)
	if first == last {
		w.stored[first] |= head & tail
		return
	}
	w.stored[first] |= head
	w.stored[last] |= tail
	for i := first + 1; i < last; i++ {
		w.stored[i] = all
	}
}

// find returns the first byte from an offset on that is stored, or that is not; or else w.hi.
func (w *window) find(from int, stored bool) int {
	for ; from < w.hi; from = from&^63 + 64 {
		word := w.stored[from/64]
		if !stored {
			word = ^word
		}
		if word >>= from & 63; word != 0 {
			return from + bits.TrailingZeros64(word)
		}
	}
	return w.hi
}

// flush writes each run of bytes that were stored in w.
func (f *File) flush(w *window) error {
	for lo := w.lo; lo < w.hi; {
		hi := w.find(lo, false)
		if err := f.move(writing, w.data[lo:hi], w.start+int64(lo)); err != nil {
			return err
		}
		lo = w.find(hi, true)
	}
	return nil
}

// load makes w hold the file's bytes from lo up to hi, as well as those it has.
func (f *File) load(w *window, from, to int64) (err error) {
	lo, hi := int(from-w.start), int(to-w.start)
	if w.lo >= w.hi {
		w.lo, w.hi = lo, lo
	}
	if lo < w.lo {
		err, w.lo = f.move(reading, w.data[lo:w.lo], from), lo
	}
	if hi > w.hi {
		err, w.hi = cmp.Or(err, f.move(reading, w.data[w.hi:hi], w.start+int64(w.hi))), hi
	}
	return err
}
