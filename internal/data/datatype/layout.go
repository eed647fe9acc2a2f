package datatype

import (
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
)

// A Layout says where the elements of a message lie in a slice: it is MPI's
// derived datatype. It is immutable and safe for concurrent use, and needs
// neither commit nor free. Sizes, offsets and extents are in bytes.
type Layout struct {
	pieces   pieces   // none for a primitive or padding
	contents Contents // its lists may be those of pieces
	err      error    // why a Go type cannot be sent

	// The packed data is a sequence of elements. A Go type is its own element, and so is a Struct of several types.
	element *Layout
	elem    Type      // of the element
	sig     signature // set only in an element

	size   int
	data   span // the true bounds
	bounds span
	marks  boundsKind
	align  int
	depth  int

	root   node // one instance
	stream node // instances without end
	dense  bool
	apart  bool // one instance is known to touch no byte twice

	fits     atomic.Pointer[fit] // the element types that Check has seen
	disjoint atomic.Int64        // the largest count that Overlaps has cleared
}

// A span is the offsets from lo up to hi.
type span struct{ lo, hi int }

func (s span) len() int          { return s.hi - s.lo }
func (s span) union(t span) span { return span{min(s.lo, t.lo), max(s.hi, t.hi)} }

// A boundsKind says where a layout's bounds come from. Among the pieces of a
// layout, only those of the greatest kind count, as with MPI's bound markers.
type boundsKind int

const (
	noBounds boundsKind = iota
	dataBounds
	resizedBounds
)

const (
	// maxOffset bounds every size and offset, so that adding a few cannot overflow.
	maxOffset = math.MaxInt >> 3
	// maxDepth bounds the nesting of layouts, and so the recursion over them.
	maxDepth = 10000
)

var errTooLarge = fmt.Errorf("%w: a layout's sizes and offsets must stay within ±%d bytes", ErrCount, maxOffset)

// Size returns the number of bytes that one instance puts into a message. A Go
// struct travels whole, so its padding counts, where MPI_Type_size leaves it out.
// The gaps between the blocks of a layout do not count.
func (l *Layout) Size() int { return l.size }

// Extent returns the distance from one instance to the next.
func (l *Layout) Extent() int { return l.bounds.len() }

// Bounds returns the lower and upper bound, whose difference is the extent.
func (l *Layout) Bounds() (lower, upper int) { return l.bounds.lo, l.bounds.hi }

// TrueBounds returns the offset of the first byte of data and of the byte after
// the last, whatever [Resized] said.
func (l *Layout) TrueBounds() (lower, upper int) { return l.data.lo, l.data.hi }

// TrueExtent returns the difference of the true bounds.
func (l *Layout) TrueExtent() int { return l.data.len() }

// Elem returns the type that a message in this layout has. If the layout is
// built from one element type, it is that type. A [Struct] of several types
// has the signature of its fields, packed without padding.
func (l *Layout) Elem() Type { return l.elem }

// Dense reports whether any number of instances form one run from offset 0.
func (l *Layout) Dense() bool { return l.dense }

// product returns a·b, and whether that is within ±maxOffset.
func product(a, b int) (int, bool) {
	if a == 0 || b == 0 {
		return 0, true
	}
	hi, lo := bits.Mul(uint(abs(a)), uint(abs(b)))
	return a * b, hi == 0 && lo <= maxOffset
}

func inRange(n int) bool { return -maxOffset <= n && n <= maxOffset }
func abs(n int) int      { return max(n, -n) }

// compileStream sets the fields that follow from root and the extent.
func (l *Layout) compileStream() {
	if l.size == 0 {
		l.dense = true
		return
	}
	l.stream = l.root.repeated(math.MaxInt/l.size, l.Extent())
	l.dense = l.stream.isRun() && l.stream.offset == 0
}
