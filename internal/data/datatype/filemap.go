package datatype

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A FileMap is a layout's nodes sorted by offset. A message visits a layout in packed order, but a
// file is best visited a range at a time, and the two orders differ for a transposed or permuted type.
//
// It is one run of bytes, a loop over a child, or a list of parts. It is immutable and never empty.
type FileMap struct {
	lo, hi int64 // its bounds in the file
	runs   int

	at     int64 // what the child or the parts are relative to, in the file
	packed int   // and in the packed data

	child       *FileMap
	count, step int   // step is the stride in the packed data
	stride      int64 // never negative

	parts []mapPart // by ascending lo
}

// A mapPart is an entry of a list.
type mapPart struct {
	lo, hi int64
	reach  int64 // the greatest hi up to this part
	packed int
	m      *FileMap // nil for a single run
}

// RunMap returns size bytes at offset 0.
func RunMap(size int) *FileMap { return &FileMap{hi: int64(size), runs: 1} }

// FileMapOf returns the map of one instance of a layout that holds data.
func FileMapOf(l *Layout) *FileMap { return l.root.fileMap(map[*node]*FileMap{}) }

// JoinMaps returns one or more maps together.
func JoinMaps(maps []*FileMap) *FileMap {
	parts := make([]mapPart, len(maps))
	for i, m := range maps {
		parts[i] = mapPart{lo: m.lo, hi: m.hi, m: m}
	}
	return listMap(parts)
}

// fileMap converts n. Nodes are shared, so done remembers those already converted.
func (n *node) fileMap(done map[*node]*FileMap) *FileMap {
	m := done[n]
	switch {
	case m != nil:
		return m
	case n.isList():
		parts := make([]mapPart, len(n.spans))
		for i, s := range n.spans {
			p := mapPart{lo: int64(s.lo), hi: int64(s.hi), packed: n.starts[i]}
			if part := n.part(i); part != nil {
				p.m = part.fileMap(done)
				p.lo, p.hi = p.lo+p.m.lo, p.lo+p.m.hi
			}
			parts[i] = p
		}
		m = listMap(parts)
	case n.isLeaf():
		m = RunMap(n.block)
	default:
		m = n.child.fileMap(done)
	}
	done[n] = m.repeat(n.count, int64(n.stride), n.block).Shift(int64(n.offset), 0)
	return done[n]
}

// listMap takes over parts.
func listMap(parts []mapPart) *FileMap {
	slices.SortFunc(parts, func(a, b mapPart) int { return cmp.Compare(a.lo, b.lo) })
	m := &FileMap{lo: parts[0].lo, hi: parts[0].hi, parts: parts}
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
func (m *FileMap) Shift(at int64, packed int) *FileMap {
	s := *m
	s.lo, s.hi, s.at, s.packed = s.lo+at, s.hi+at, s.at+at, s.packed+packed
	return &s
}

// repeat returns count copies of m, stride apart in the file and step apart in the
// packed data. It puts the loop with the longest stride outermost, so that a range
// of a transposed array is found without visiting every column.
func (m *FileMap) repeat(count int, stride int64, step int) *FileMap {
	last := int64(count - 1)
	switch {
	case count == 1:
		return m
	case stride < 0:
		return m.Shift(last*stride, (count-1)*step).repeat(count, -stride, -step)
	case m.child != nil && m.stride > stride:
		return m.child.repeat(count, stride, step).loop(m.count, m.stride, m.step).Shift(m.at, m.packed)
	}
	return m.loop(count, stride, step)
}

func (m *FileMap) loop(count int, stride int64, step int) *FileMap {
	return &FileMap{lo: m.lo, hi: m.hi + int64(count-1)*stride, runs: count * m.runs, child: m, count: count, stride: stride, step: step}
}

// Bounds returns the offset of m's first byte in the file, and of the byte after its last.
func (m *FileMap) Bounds() (lo, hi int64) { return m.lo, m.hi }

// Runs returns how many contiguous runs m has.
func (m *FileMap) Runs() int { return m.runs }

func (m *FileMap) isRun() bool { return m.child == nil && m.parts == nil }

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
func (m *FileMap) Clip(lo, hi int64, visit func(Segment)) {
	if hi = min(hi, m.hi); lo < hi {
		m.clip(0, 0, lo, &hi, visit)
	}
}

// Next returns the offset of m's first byte at or after from, or math.MaxInt64. To save
// time, it may return any byte of m from there up to enough.
func (m *FileMap) Next(from, enough int64) int64 {
	first, hi := int64(math.MaxInt64), m.hi
	m.clip(0, 0, from, &hi, func(s Segment) {
		if first, hi = s.At, s.At; first < enough {
			hi = math.MinInt64
		}
	})
	return first
}

func clipRun(from, to int64, packed int, lo, hi int64, visit func(Segment)) {
	if lo, hi = max(lo, from), min(hi, to); lo < hi {
		size := int(hi - lo)
		visit(Segment{At: lo, Stride: hi - lo, Packed: packed + int(lo-from), Step: size, Block: size, Count: 1})
	}
}

// clip visits the bytes from lo up to *hi, which visit may lower.
func (m *FileMap) clip(origin int64, packed int, lo int64, hi *int64, visit func(Segment)) {
	if packed += m.packed; m.isRun() {
		clipRun(origin+m.lo, origin+m.hi, packed, lo, *hi, visit)
		return
	}
	origin += m.at
	for _, p := range m.partsAfter(lo - origin) {
		switch {
		case origin+p.lo >= *hi:
			return
		case p.m == nil:
			clipRun(origin+p.lo, origin+p.hi, packed+p.packed, lo, *hi, visit)
		default:
			p.m.clip(origin+p.lo-p.m.lo, packed+p.packed, lo, hi, visit)
		}
	}
	for i, c := m.copyAfter(lo-origin), m.child; i < m.count; {
		at, whole := origin+int64(i)*m.stride, 1
		switch {
		case at+c.lo >= *hi:
			return
		case c.isRun() && m.stride > 0 && lo <= at+c.lo && at+c.hi <= *hi:
			whole = int(min(int64(m.count-i), (*hi-at-c.hi)/m.stride+1))
			visit(Segment{At: at + c.lo, Stride: m.stride, Packed: packed + i*m.step + c.packed, Step: m.step, Block: int(c.hi - c.lo), Count: whole})
		default:
			c.clip(at, packed+i*m.step, lo, hi, visit)
		}
		i += whole
	}
}

// partsAfter skips the parts of a list that end at or before an offset.
func (m *FileMap) partsAfter(offset int64) []mapPart {
	return m.parts[sort.Search(len(m.parts), func(i int) bool { return m.parts[i].reach > offset }):]
}

// copyAfter returns the index of the first copy in a loop that ends after an offset.
func (m *FileMap) copyAfter(offset int64) int {
	switch {
	case m.child == nil || offset < m.child.hi:
		return 0
	case m.stride == 0:
		return m.count
	}
	return int(min(int64(m.count), (offset-m.child.hi)/m.stride+1))
}
