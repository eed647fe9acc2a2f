package strided

import (
	"cmp"
	"math/bits"
	"slices"
)

// AddLayout adds to s the n bytes from a packed offset on, of a *mpjbuf.Layout
// that is placed at origin. Package mpjbuf sets it, which keeps the compiled
// form of a layout out of its API.
var AddLayout func(s *Set, layout any, origin int64, offset, n int)

// A Set collects the memory of several buffers. The zero Set is empty.
type Set struct {
	// Writer is who writes what is added next: any positive number for each
	// buffer, or 0 if the memory is only read.
	Writer int

	runs, spare []run
	grids       []ownedGrid
}

type run struct {
	lo, hi int64
	writer int
}

type ownedGrid struct {
	Grid
	writer int
}

// Reset empties s, and keeps its memory.
func (s *Set) Reset() { s.Writer, s.runs, s.grids = 0, s.runs[:0], s.grids[:0] }

// Cap returns how many runs and grids s has memory for.
func (s *Set) Cap() int { return cap(s.runs) + cap(s.grids) }

// Grow makes room for n more runs.
func (s *Set) Grow(n int) { s.runs = slices.Grow(s.runs, n) }

// AddRun adds the bytes from lo up to hi, which must be greater.
func (s *Set) AddRun(lo, hi int64) { s.runs = append(s.runs, run{lo, hi, s.Writer}) }

// Add adds the bytes from lo up to hi wherever at repeats offset 0.
func (s *Set) Add(at *Grid, lo, hi int64) {
	if at.rank == 0 {
		s.AddRun(at.Lo+lo, at.Hi+hi)
		return
	}
	s.grids = append(s.grids, ownedGrid{Grid{at.Lo + lo, at.Hi + hi, at.axes, at.rank}, s.Writer})
}

// pairsPerRun is about how many pairs of grids are compared in the time that listing and sorting a run takes.
const pairsPerRun = 4

// Clash reports whether a byte that one buffer writes belongs to another too.
// It compares grids in pairs, unless listing all their runs is less work.
func (s *Set) Clash() bool {
	var blocks int64
	for i := range s.grids {
		count, _ := s.grids[i].blocks()
		blocks += count
	}
	grids, runs := int64(len(s.grids)), int64(len(s.runs))
	if grids*(grids/2+runs) <= pairsPerRun*(blocks+runs) {
		return s.gridsClash() || s.runsClash()
	}
	s.Grow(int(blocks))
	for i := range s.grids {
		g := &s.grids[i]
		_, size := g.blocks()
		s.list(g.axes[:g.rank], run{g.Lo, g.Lo + size, g.writer})
	}
	s.grids = s.grids[:0]
	return s.runsClash()
}

// list adds the copies of r along the axes as runs.
func (s *Set) list(axes []Axis, r run) {
	if len(axes) == 0 {
		s.runs = append(s.runs, r)
		return
	}
	for range axes[0].Count {
		s.list(axes[1:], r)
		r.lo, r.hi = r.lo+axes[0].Stride, r.hi+axes[0].Stride
	}
}

// gridsClash compares each grid with the other grids and with the runs.
func (s *Set) gridsClash() bool {
	for i := range s.grids {
		g := &s.grids[i]
		for j := range i {
			if h := &s.grids[j]; g.writer != h.writer && g.meets(&h.Grid) {
				return true
			}
		}
		for _, r := range s.runs {
			if g.writer != r.writer && g.meets(&Grid{Lo: r.lo, Hi: r.hi}) {
				return true
			}
		}
	}
	return false
}

// runsClash sweeps over the runs by address. Until it finds a clash, all the runs
// that cover an address have the same writer, so one end and one writer describe them.
func (s *Set) runsClash() bool {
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
func (s *Set) sortRuns() {
	const digit, many = 8, 128
	if len(s.runs) < many {
		slices.SortFunc(s.runs, func(a, b run) int { return cmp.Compare(a.lo, b.lo) })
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
