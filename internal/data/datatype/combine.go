package datatype

import (
	"fmt"
	"iter"
	"math"
)

// A piece is count instances of a layout, stride apart.
type piece struct {
	layout                *Layout
	offset, count, stride int
}

// cover returns what s covers when it is repeated as the piece says.
func (p piece) cover(s span) (span, bool) {
	reach, ok := product(p.count-1, p.stride)
	s, fits := span{s.lo + min(reach, 0), s.hi + max(reach, 0)}.swept(p.offset, p.offset)
	return s, ok && fits
}

// swept returns what s covers at the offsets from least to most, and whether that is in range.
func (s span) swept(least, most int) (span, bool) {
	s = span{least + s.lo, most + s.hi}
	return s, inRange(least) && inRange(most) && inRange(s.lo) && inRange(s.hi)
}

// pieces is a list of pieces that stores what they have in common only once.
type pieces struct {
	like    piece     // gives what the slices do not
	offsets []int     // one for each piece
	counts  []int     // or nil
	layouts []*Layout // or nil; each has its extent for the stride
}

func (ps *pieces) len() int { return len(ps.offsets) }

func (ps *pieces) at(i int) piece {
	p := ps.like
	if p.offset = ps.offsets[i]; ps.counts != nil {
		p.count = ps.counts[i]
	}
	if ps.layouts != nil {
		p.layout, p.stride = ps.layouts[i], ps.layouts[i].Extent()
	}
	return p
}

// alikeFrom returns the offsets of the pieces from the ith on that differ in nothing else.
func (ps *pieces) alikeFrom(i int) []int {
	if ps.counts == nil {
		return ps.offsets[i:]
	}
	end := i + 1
	for end < len(ps.counts) && ps.counts[end] == ps.counts[i] && (ps.layouts == nil || ps.layouts[end] == ps.layouts[i]) {
		end++
	}
	return ps.offsets[i:end]
}

// elements yields the element of each piece that holds data, and how many of it the piece has.
func (ps *pieces) elements(yield func(element *Layout, count int) bool) {
	for i := range ps.len() {
		p := ps.at(i)
		if size := p.count * p.layout.size; size > 0 && !yield(p.layout.element, size/p.layout.element.size) {
			return
		}
	}
}

// A shape is what follows from a piece, wherever it is placed.
type shape struct {
	layout       *Layout
	count        int
	bounds, data span
	packed       span  // where its node is placed, and its size
	node         *node // nil for a single run
	apart        bool
}

// set makes s the shape of p, and reports whether its sizes are in range.
func (s *shape) set(p piece) bool {
	old := p.layout
	p.offset = 0
	bounds, ok1 := p.cover(old.bounds)
	data, ok2 := p.cover(old.data)
	size, ok3 := product(p.count, old.size)
	*s = shape{layout: old, count: p.count, bounds: bounds, data: data, packed: span{0, size}}
	if !ok1 || !ok2 || !ok3 {
		return false
	}
	if size > 0 {
		s.apart = old.apartAt(p.count, p.stride)
		if n := old.root.repeated(p.count, p.stride); n.isRun() {
			s.packed = data
		} else {
			s.node = new(n)
		}
	}
	return true
}

// maxSorted is the most pieces out of order that a constructor sorts to see that
// they are apart. A longer list is left to Overlaps, which only a receive needs.
const maxSorted = 4096

// combine builds the layout that is the pieces in order. It takes over their
// slices. An empty result has the element type of ps.like.
func combine(c Contents, ps pieces) (*Layout, error) {
	l := &Layout{element: ps.like.layout.element, elem: ps.like.layout.elem, align: 1, apart: true, pieces: ps, contents: c}
	list := node{spans: make([]span, 0, ps.len())}
	var shapes [32]shape // recent ones, by their count
	for i := 0; i < ps.len(); {
		p, offsets := ps.at(i), ps.alikeFrom(i)
		if i += len(offsets); p.count == 0 {
			continue
		}
		s := &shapes[uint(p.count)%uint(len(shapes))]
		if (s.layout != p.layout || s.count != p.count) && !s.set(p) || !l.include(s, offsets) {
			return nil, errTooLarge
		}
		if p.layout.size > 0 {
			list.add(s.packed, s.node, offsets)
		}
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
		l.apart = l.apart && ps.separate()
		l.root = list.finished()
	}
	l.compileStream()
	return l, nil
}

// include adds pieces of one shape to the size and bounds of l, and reports whether those stay in range.
func (l *Layout) include(s *shape, offsets []int) bool {
	old, least, most := s.layout, offsets[0], offsets[0]
	for _, at := range offsets[1:] {
		least, most = min(least, at), max(most, at)
	}
	bounds, ok1 := s.bounds.swept(least, most)
	data, ok2 := s.data.swept(least, most)
	size, ok3 := product(len(offsets), s.packed.len())
	if old.marks > l.marks {
		l.marks, l.bounds = old.marks, bounds
	} else if old.marks == l.marks && l.marks != noBounds {
		l.bounds = l.bounds.union(bounds)
	}
	if size > 0 {
		if l.size == 0 {
			l.data = data
		}
		l.data, l.size = l.data.union(data), l.size+size
		l.align, l.depth, l.apart = max(l.align, old.align), max(l.depth, old.depth+1), l.apart && s.apart
	}
	return ok1 && ok2 && ok3 && inRange(l.size)
}

// data yields the true bounds of each piece that holds data. They must be in range.
func (ps *pieces) data(yield func(span) bool) {
	for i := range ps.len() {
		p := ps.at(i)
		reach, s := (p.count-1)*p.stride, p.layout.data
		if p.count > 0 && p.layout.size > 0 && !yield(span{p.offset + s.lo + min(reach, 0), p.offset + s.hi + max(reach, 0)}) {
			return
		}
	}
}

// separate reports whether it is evident that the true bounds of no two pieces intersect.
func (ps *pieces) separate() bool {
	end, ascending := math.MinInt, true
	for s := range ps.data {
		if ascending = end <= s.lo; !ascending {
			break
		}
		end = s.hi
	}
	if ascending || ps.len() > maxSorted {
		return ascending
	}
	set := byteSet{runs: make([]ownedRun, 0, ps.len())}
	for s := range ps.data {
		set.writer++
		set.addRun(int64(s.lo), int64(s.hi))
	}
	return !set.clash()
}

// deriveElem finds the element of a Struct from the fields that hold data.
func (l *Layout) deriveElem() error {
	if l.pieces.layouts == nil {
		return nil
	}
	l.element = nil
	for element := range l.pieces.elements {
		switch {
		case l.element == nil:
			l.element, l.elem = element, element.elem
		case element.elem == l.elem:
		case l.size > maxElemSize:
			return fmt.Errorf("%w: a struct of several types must hold less than 4 GiB; repeat a smaller one", ErrCount)
		default:
			l.becomeElement(l.pieces.signature())
			return nil
		}
	}
	return nil
}

// Element returns the layout of one element of l.
func Element(l *Layout) *Layout { return l.element }

// Fields yields the parts of an element in packed order, each a smaller element with its count.
// Padding is among them, with [PaddingType].
func Fields(element *Layout) iter.Seq2[*Layout, int] { return element.pieces.elements }
