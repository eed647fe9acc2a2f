// Package filemap says which bytes of a datatype lie in a range of a file.
//
// A message visits a datatype in packed order. A file is best visited by offset,
// a range at a time, and the two orders differ for a transposed or permuted type.
package filemap

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// FromLayout returns the Map of one instance of a *mpjbuf.Layout that holds data.
// Package mpjbuf sets it, which keeps the compiled form of a layout out of its API.
var FromLayout func(layout any) *Map

// None is the offset that Next returns when no byte is left.
const None = math.MaxInt64

// A Map pairs offsets in a file with offsets in packed data. It is one run of
// bytes, a loop over a child, or a list of parts. It is immutable and never empty.
type Map struct {
	lo, hi int64 // its bounds in the file
	runs   int

	at     int64 // what the child or the parts are relative to, in the file
	packed int   // and in the packed data

	child       *Map
	count, step int   // step is the stride in the packed data
	stride      int64 // never negative

	parts []Part // by ascending lo
}

// A Part is an entry of a list.
type Part struct {
	lo, hi int64
	reach  int64 // the greatest hi up to this part
	packed int
	m      *Map // nil for a single run
}

// RunPart is a run of size bytes, placed in the file and in the packed data.
func RunPart(at int64, packed, size int) Part {
	return Part{lo: at, hi: at + int64(size), packed: packed}
}

// Part is m, placed in the file and in the packed data.
func (m *Map) Part(at int64, packed int) Part {
	return Part{lo: at + m.lo, hi: at + m.hi, packed: packed, m: m}
}

// Run returns size bytes at offset 0.
func Run(size int) *Map { return &Map{hi: int64(size), runs: 1} }

// List returns the parts together. It takes over the slice.
func List(parts []Part) *Map {
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.lo, b.lo) })
	m := &Map{lo: parts[0].lo, hi: parts[0].hi, parts: parts}
	for i := range parts {
		p := &parts[i]
		m.hi = max(m.hi, p.hi)
		p.reach = m.hi
		if m.runs++; p.m != nil {
			m.runs += p.m.runs - 1
		}
	}
	return m
}

// Shift returns m moved in the file and in the packed data.
func (m *Map) Shift(at int64, packed int) *Map {
	s := *m
	s.lo, s.hi, s.at, s.packed = s.lo+at, s.hi+at, s.at+at, s.packed+packed
	return &s
}

// Repeat returns count copies of m, stride apart in the file and step apart in the
// packed data. It puts the loop with the longest stride outermost, so that a range
// of a transposed array is found without visiting every column.
func (m *Map) Repeat(count int, stride int64, step int) *Map {
	last := int64(count - 1)
	switch {
	case count == 1:
		return m
	case stride < 0:
		return m.Shift(last*stride, (count-1)*step).Repeat(count, -stride, -step)
	case m.child != nil && m.stride > stride:
		return m.child.Repeat(count, stride, step).loop(m.count, m.stride, m.step).Shift(m.at, m.packed)
	}
	return m.loop(count, stride, step)
}

func (m *Map) loop(count int, stride int64, step int) *Map {
	return &Map{lo: m.lo, hi: m.hi + int64(count-1)*stride, runs: count * m.runs, child: m, count: count, stride: stride, step: step}
}

// Bounds returns the offset of m's first byte in the file, and of the byte after its last.
func (m *Map) Bounds() (lo, hi int64) { return m.lo, m.hi }

// Runs returns how many contiguous runs m has.
func (m *Map) Runs() int { return m.runs }

func (m *Map) isRun() bool { return m.child == nil && m.parts == nil }

// A Segment is Count blocks of Block bytes. They start at At in the file, Stride
// apart, and at Packed in the packed data, Step apart.
type Segment struct {
	At, Stride   int64
	Packed, Step int
	Block, Count int
}

// End returns the offset in the file after the segment's last byte.
func (s *Segment) End() int64 { return s.At + int64(s.Count-1)*s.Stride + int64(s.Block) }

// Clip visits the bytes of m that lie from lo up to hi in the file.
func (m *Map) Clip(lo, hi int64, visit func(Segment)) {
	if hi = min(hi, m.hi); lo < hi {
		m.clip(0, 0, lo, hi, visit)
	}
}

func clipRun(from, to int64, packed int, lo, hi int64, visit func(Segment)) {
	if lo, hi = max(lo, from), min(hi, to); lo < hi {
		size := int(hi - lo)
		visit(Segment{At: lo, Stride: hi - lo, Packed: packed + int(lo-from), Step: size, Block: size, Count: 1})
	}
}

func (m *Map) clip(origin int64, packed int, lo, hi int64, visit func(Segment)) {
	if packed += m.packed; m.isRun() {
		clipRun(origin+m.lo, origin+m.hi, packed, lo, hi, visit)
		return
	}
	origin += m.at
	for _, p := range m.partsAfter(lo - origin) {
		switch {
		case origin+p.lo >= hi:
			return
		case p.m == nil:
			clipRun(origin+p.lo, origin+p.hi, packed+p.packed, lo, hi, visit)
		default:
			p.m.clip(origin+p.lo-p.m.lo, packed+p.packed, lo, hi, visit)
		}
	}
	for i, c := m.copyAfter(lo-origin), m.child; i < m.count; {
		at, whole := origin+int64(i)*m.stride, 1
		switch {
		case at+c.lo >= hi:
			return
		case c.isRun() && m.stride > 0 && lo <= at+c.lo && at+c.hi <= hi:
			whole = int(min(int64(m.count-i), (hi-at-c.hi)/m.stride+1))
			visit(Segment{At: at + c.lo, Stride: m.stride, Packed: packed + i*m.step + c.packed, Step: m.step, Block: int(c.hi - c.lo), Count: whole})
		default:
			c.clip(at, packed+i*m.step, lo, hi, visit)
		}
		i += whole
	}
}

// partsAfter skips the parts of a list that end at or before an offset.
func (m *Map) partsAfter(offset int64) []Part {
	return m.parts[sort.Search(len(m.parts), func(i int) bool { return m.parts[i].reach > offset }):]
}

// copyAfter returns the index of the first copy in a loop that ends after an offset.
func (m *Map) copyAfter(offset int64) int {
	switch {
	case m.child == nil || offset < m.child.hi:
		return 0
	case m.stride == 0:
		return m.count
	}
	return int(min(int64(m.count), (offset-m.child.hi)/m.stride+1))
}

// Next returns the offset of m's first byte at or after from, or None. To save
// time, it may return any byte of m from there up to enough.
func (m *Map) Next(from, enough int64) int64 { return m.next(0, from, enough) }

func nextInRun(lo, hi, from int64) int64 {
	if hi <= from {
		return None
	}
	return max(lo, from)
}

func (m *Map) next(origin, from, enough int64) int64 {
	if m.isRun() {
		return nextInRun(origin+m.lo, origin+m.hi, from)
	}
	origin += m.at
	best := int64(None)
	for _, p := range m.partsAfter(from - origin) {
		switch {
		case origin+p.lo >= best || best < enough:
			return best
		case p.m == nil:
			best = min(best, nextInRun(origin+p.lo, origin+p.hi, from))
		default:
			best = min(best, p.m.next(origin+p.lo-p.m.lo, from, enough))
		}
	}
	for i := m.copyAfter(from - origin); i < m.count && best >= enough; i++ {
		at := origin + int64(i)*m.stride
		if at+m.child.lo >= best {
			break
		}
		best = min(best, m.child.next(at, from, enough))
	}
	return best
}
