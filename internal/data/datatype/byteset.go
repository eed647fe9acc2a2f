package datatype

import (
	"cmp"
	"math/bits"
	"slices"
)

// A byteSet collects the memory of several buffers. The zero byteSet is empty.
type byteSet struct {
	// writer is who writes what is added next: any positive number for each
	// buffer, or 0 if the memory is only read.
	writer int

	runs, spare []ownedRun
	grids       []ownedGrid
}

type ownedRun struct {
	lo, hi int64
	writer int
}

type ownedGrid struct {
	grid
	writer int
}

// addRun adds the bytes from lo up to hi, which must be greater.
func (s *byteSet) addRun(lo, hi int64) { s.runs = append(s.runs, ownedRun{lo, hi, s.writer}) }

// add adds the bytes from lo up to hi wherever at repeats offset 0.
func (s *byteSet) add(at *grid, lo, hi int64) {
	if at.rank == 0 {
		s.addRun(at.lo+lo, at.hi+hi)
		return
	}
	s.grids = append(s.grids, ownedGrid{grid{at.lo + lo, at.hi + hi, at.axes, at.rank}, s.writer})
}

// addTo adds the packed bytes from up to to of n, which is placed at origin and
// repeated as outer says. A loop becomes an axis, so its count costs no time.
func (n *node) addTo(s *byteSet, outer grid, origin int64, from, to int) {
	origin += int64(n.offset)
	if n.isList() {
		n.addParts(s, outer, origin, from, to)
		return
	}
	for from < to {
		index, skip := from/n.block, from%n.block
		at, size, copies, inner := origin+int64(index*n.stride), min(n.block-skip, to-from), 1, outer
		if size == n.block && !outer.full() {
			copies = (to - from) / n.block
			inner = outer.repeat(copies, n.stride)
		}
		if n.child == nil {
			s.add(&inner, at+int64(skip), at+int64(skip+size))
		} else {
			n.child.addTo(s, inner, at, skip, skip+size)
		}
		from += copies * size
	}
}

func (n *node) addParts(s *byteSet, outer grid, origin int64, from, to int) {
	first := n.partAt(from)
	end, _ := slices.BinarySearch(n.starts, to)
	s.runs = slices.Grow(s.runs, end-first)
	for i := first; i < end; i++ {
		skip, limit := max(from-n.starts[i], 0), to-n.starts[i]
		if r, part := n.spans[i], n.part(i); part == nil {
			s.add(&outer, origin+int64(r.lo+skip), origin+int64(r.lo+min(r.len(), limit)))
		} else {
			part.addTo(s, outer, origin+int64(r.lo), skip, min(r.len(), limit))
		}
	}
}

// pairsPerRun is about how many pairs of grids are compared in the time that listing and sorting a run takes.
const pairsPerRun = 4

// clash reports whether a byte that one buffer writes belongs to another too.
// It compares grids in pairs, unless listing all their runs is less work.
func (s *byteSet) clash() bool {
	var blocks int64
	for i := range s.grids {
		count, _ := s.grids[i].blocks()
		blocks += count
	}
	grids, runs := int64(len(s.grids)), int64(len(s.runs))
	if grids*(grids/2+runs) <= pairsPerRun*(blocks+runs) {
		return s.gridsClash() || s.runsClash()
	}
	s.runs = slices.Grow(s.runs, int(blocks))
	for i := range s.grids {
		g := &s.grids[i]
		_, size := g.blocks()
		s.list(g.axes[:g.rank], ownedRun{g.lo, g.lo + size, g.writer})
	}
	s.grids = s.grids[:0]
	return s.runsClash()
}

// list adds the copies of r along the axes as runs.
func (s *byteSet) list(axes []axis, r ownedRun) {
	if len(axes) == 0 {
		s.runs = append(s.runs, r)
		return
	}
	for range axes[0].count {
		s.list(axes[1:], r)
		r.lo, r.hi = r.lo+axes[0].stride, r.hi+axes[0].stride
	}
}

// gridsClash compares each grid with the other grids and with the runs.
func (s *byteSet) gridsClash() bool {
	for i := range s.grids {
		g := &s.grids[i]
		for j := range i {
			if h := &s.grids[j]; g.writer != h.writer && g.meets(&h.grid) {
				return true
			}
		}
		for _, r := range s.runs {
			if g.writer != r.writer && g.meets(&grid{lo: r.lo, hi: r.hi}) {
				return true
			}
		}
	}
	return false
}

// runsClash sweeps over the runs by address. Until it finds a clash, all the runs
// that cover an address have the same writer, so one end and one writer describe them.
func (s *byteSet) runsClash() bool {
	if len(s.runs) < 2 {
		return false
	}
	s.sortRuns()
	open := s.runs[0]
	for _, r := range s.runs[1:] {
		if r.lo < open.hi && r.writer != open.writer {
			return true
		}
		if r.hi > open.hi {
			open = r
		}
	}
	return false
}

// sortRuns sorts by address: by radix if there are many runs, which takes linear time.
func (s *byteSet) sortRuns() {
	const digit, many = 8, 128
	if len(s.runs) < many {
		slices.SortFunc(s.runs, func(a, b ownedRun) int { return cmp.Compare(a.lo, b.lo) })
		return
	}
	lowest, previous, sorted := s.runs[0].lo, s.runs[0].lo, true
	for _, r := range s.runs {
		lowest, previous, sorted = min(lowest, r.lo), r.lo, sorted && previous <= r.lo
	}
	if sorted {
		return
	}
	var used uint64 // the bits in which addresses differ
	for _, r := range s.runs {
		used |= uint64(r.lo - lowest)
	}
	s.spare = slices.Grow(s.spare[:0], len(s.runs))[:len(s.runs)]
	for shift := bits.TrailingZeros64(used); shift < bits.Len64(used); shift += digit {
		var next [1 << digit]int
		for _, r := range s.runs {
			next[uint8((r.lo-lowest)>>shift)]++
		}
		at := 0
		for d, n := range next {
			next[d], at = at, at+n
		}
		for _, r := range s.runs {
			d := uint8((r.lo - lowest) >> shift)
			s.spare[next[d]] = r
			next[d]++
		}
		s.runs, s.spare = s.spare, s.runs
	}
}
