package datatype

import "slices"

// A node is a compiled layout: which bytes to copy, and in what order. It is
//
//   - a leaf: count blocks of block bytes, stride apart;
//   - a loop: count copies of child, stride apart, each block packed bytes; or
//   - a list of parts.
//
// No node is empty. Nodes are immutable and shared.
type node struct {
	offset               int // of the first block or copy, and what the parts are relative to
	count, block, stride int
	child                *node

	// The fields of a list. Its count is 1, and its block the total of its parts.
	starts []int   // the packed offset of each part
	spans  []span  // where each part is placed, and its packed size
	parts  []*node // nil for a part that is a single run, and altogether if all are
}

func run(offset, size int) node { return node{offset: offset, count: 1, block: size} }

func (n *node) size() int    { return n.count * n.block }
func (n *node) isLeaf() bool { return n.child == nil && !n.isList() }
func (n *node) isList() bool { return n.starts != nil }
func (n *node) isRun() bool  { return n.count == 1 && n.isLeaf() }

// repeated returns count copies of n, stride apart, with as few levels as possible.
func (n node) repeated(count, stride int) node {
	switch {
	case count == 1:
	case n.isRun() && stride == n.block:
		n.block *= count
	case n.isRun():
		n.count, n.stride = count, stride
	case n.count > 1 && stride%n.count == 0 && stride/n.count == n.stride:
		n.count *= count
	default:
		return node{count: count, block: n.size(), stride: stride, child: new(n)}
	}
	return n
}

// part returns the ith part of a list, or nil if that is a single run.
func (n *node) part(i int) *node {
	if n.parts == nil {
		return nil
	}
	return n.parts[i]
}

// partAt returns the index of the part of a list that holds a packed offset.
func (n *node) partAt(offset int) int { return lastAtMost(n.starts, offset) }

// lastAtMost returns the index of the last of the ascending offsets that does not exceed at.
func lastAtMost(offsets []int, at int) int {
	index, exact := slices.BinarySearch(offsets, at)
	if !exact {
		index--
	}
	return index
}

// add appends a part at each offset to a list in the making, whose spans have
// room for them. It joins runs that touch.
func (n *node) add(at span, part *node, offsets []int) {
	if part != nil && n.parts == nil {
		n.parts = make([]*node, len(n.spans), cap(n.spans))
	}
	spans := n.spans
	for _, offset := range offsets {
		if last := len(spans) - 1; part == nil && last >= 0 && spans[last].hi == offset+at.lo && n.part(last) == nil {
			spans[last].hi = offset + at.hi
		} else if spans = append(spans, span{offset + at.lo, offset + at.hi}); n.parts != nil {
			n.parts = append(n.parts, part)
		}
	}
	n.spans = spans
}

// minStrided is the mean length from which strided leaves copy faster than a list of their runs.
const minStrided = 8

// finished returns the node that copies the parts that were added to n. It turns
// equal runs at equal distances into one leaf.
func (n node) finished() node {
	groups, most := 0, max(1, len(n.spans)/minStrided)
	for i := 0; i < len(n.spans) && groups <= most; i += n.stridedFrom(i) {
		groups++
	}
	if groups <= most {
		n = n.grouped(groups)
	}
	if len(n.spans) == 1 {
		if n.part(0) == nil {
			return run(n.spans[0].lo, n.spans[0].len())
		}
		only := *n.parts[0]
		only.offset += n.spans[0].lo
		return only
	}
	starts, size := make([]int, len(n.spans)), 0
	for i, s := range n.spans {
		starts[i] = size
		size += s.len()
	}
	n.count, n.block, n.starts = 1, size, starts
	return n
}

// stridedFrom returns how many parts from the ith on are equal runs at equal distances, and at least 1.
func (n *node) stridedFrom(i int) int {
	s, count := n.spans[i:], 1
	for n.part(i) == nil && count < len(s) && n.part(i+count) == nil &&
		s[count].len() == s[0].len() && s[count].lo-s[count-1].lo == s[1].lo-s[0].lo {
		count++
	}
	return count
}

// grouped returns the list in the making that has a leaf for each group of strided runs in n.
func (n *node) grouped(groups int) node {
	list := node{spans: make([]span, 0, groups)}
	for i, count := 0, 0; i < len(n.spans); i += count {
		s, part := n.spans[i], n.part(i)
		if count = n.stridedFrom(i); count > 1 {
			part = &node{count: count, block: s.len(), stride: n.spans[i+1].lo - s.lo}
			s.hi = s.lo + part.size()
		}
		list.add(s, part, []int{0})
	}
	return list
}
