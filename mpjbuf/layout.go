package mpjbuf

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
)

// A Layout says where the elements of a message lie in a slice: it is MPI's
// derived datatype. It is immutable and safe for concurrent use, and needs
// neither commit nor free. Sizes, offsets and extents are in bytes.
type Layout struct {
	// The definition: one Go type, or else the pieces that hold data.
	goType reflect.Type
	pieces []piece
	err    error // why the Go type is unfit

	size   int
	elem   Type
	sig    signature // of elem
	data   span      // the true bounds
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

// A piece is count instances of a layout, stride apart.
type piece struct {
	layout                *Layout
	offset, count, stride int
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

// Size returns the number of bytes of data in one instance.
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
	if !inRange(a) || !inRange(b) || abs(a) > maxOffset/abs(b) {
		return 0, false
	}
	return a * b, true
}

func inRange(n int) bool { return -maxOffset <= n && n <= maxOffset }
func abs(n int) int      { return max(n, -n) }

// cover returns what s covers when it is repeated as the piece says.
func (p piece) cover(s span) (span, bool) {
	reach, ok := product(p.count-1, p.stride)
	s = span{p.offset + s.lo + min(reach, 0), p.offset + s.hi + max(reach, 0)}
	return s, ok && inRange(p.offset) && inRange(s.lo) && inRange(s.hi)
}

// combine builds the layout that is the pieces in order. It takes over the
// slice. An empty result has the element type of like.
func combine(like *Layout, pieces ...piece) (*Layout, error) {
	l := &Layout{elem: like.elem, sig: like.sig, align: 1, apart: true, pieces: pieces[:0]}
	nodes := make([]node, 0, len(pieces))
	spans := make([]span, 0, len(pieces))
	for _, p := range pieces {
		if p.count == 0 {
			continue
		}
		old := p.layout
		bounds, ok1 := p.cover(old.bounds)
		data, ok2 := p.cover(old.data)
		size, ok3 := product(p.count, old.size)
		if !ok1 || !ok2 || !ok3 || !inRange(l.size+size) {
			return nil, errTooLarge
		}
		if old.marks > l.marks {
			l.marks, l.bounds = old.marks, bounds
		} else if old.marks == l.marks && l.marks != noBounds {
			l.bounds = l.bounds.union(bounds)
		}
		if size == 0 {
			continue
		}
		if l.size == 0 {
			l.data = data
		}
		l.data, l.size = l.data.union(data), l.size+size
		l.align, l.depth = max(l.align, old.align), max(l.depth, old.depth+1)
		l.apart = l.apart && old.apartAt(p.count, p.stride)
		l.pieces = append(l.pieces, p)
		n := old.root.repeated(p.count, p.stride)
		n.offset += p.offset
		nodes, spans = append(nodes, n), append(spans, data)
	}
	if l.depth > maxDepth {
		return nil, fmt.Errorf("%w: layouts nest at most %d deep; list the parts in one Struct", ErrCount, maxDepth)
	}
	if l.marks == dataBounds {
		l.bounds.hi += (l.align - l.Extent()%l.align) % l.align
	}
	if l.size > 0 {
		if err := l.deriveElem(); err != nil {
			return nil, err
		}
		l.apart = l.apart && separate(spans)
		l.root = sequence(nodes)
	}
	l.compileStream()
	return l, nil
}

// separate sorts the spans and reports whether no two intersect.
func separate(spans []span) bool {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	for i := 1; i < len(spans); i++ {
		if spans[i].lo < spans[i-1].hi {
			return false
		}
	}
	return true
}

func (l *Layout) deriveElem() error {
	first := l.pieces[0].layout
	l.elem, l.sig = first.elem, first.sig
	if !slices.ContainsFunc(l.pieces, func(p piece) bool { return p.layout.elem != l.elem }) {
		return nil
	}
	if l.size > maxElemSize {
		return fmt.Errorf("%w: a struct of several types must hold less than 4 GiB; repeat a smaller one", ErrCount)
	}
	l.sig = signature{}
	for _, p := range l.pieces {
		old := p.layout
		l.sig = l.sig.then(old.sig.times(p.count * old.size / old.sig.size))
	}
	l.elem = l.sig.typ()
	return nil
}

func (l *Layout) compileStream() {
	if l.size == 0 {
		l.dense = true
		return
	}
	l.stream = l.root.repeated(math.MaxInt/l.size, l.Extent())
	l.dense = l.stream.isRun() && l.stream.offset == 0
}
