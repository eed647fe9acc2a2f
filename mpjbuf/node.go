package mpjbuf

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
	parts                []node
	starts               []int  // the packed offset of each part; count is 1 and block their total
	runs                 []span // the parts once more, if all are single runs
}

func run(offset, size int) node { return node{offset: offset, count: 1, block: size} }

func (n *node) size() int    { return n.count * n.block }
func (n *node) isLeaf() bool { return n.child == nil && n.parts == nil }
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
		return node{count: count, block: n.size(), stride: stride, child: &n}
	}
	return n
}

// minStrided is the mean length from which strided leaves copy faster than a list of their runs.
const minStrided = 8

// sequence returns the node that copies the parts in order. It joins runs that
// touch, and turns equal blocks at equal distances into one leaf.
func sequence(parts []node) node {
	parts = fuse(parts, (*node).joinRun)
	strided := fuse(slices.Clone(parts), (*node).joinStride)
	if len(strided) == 1 {
		return strided[0]
	}
	if len(strided)*minStrided <= len(parts) {
		parts = strided
	}
	n := node{count: 1, parts: slices.Clone(parts), starts: make([]int, len(parts))}
	for i := range parts {
		n.starts[i] = n.block
		n.block += parts[i].size()
		if len(n.runs) == i && parts[i].isRun() {
			n.runs = append(n.runs, span{parts[i].offset, parts[i].offset + parts[i].block})
		}
	}
	if len(n.runs) < len(parts) {
		n.runs = nil
	}
	return n
}

// fuse drops, in place, each part that join could add to the one before it.
func fuse(parts []node, join func(last, next *node) bool) []node {
	kept := parts[:1]
	for i := 1; i < len(parts); i++ {
		if !join(&kept[len(kept)-1], &parts[i]) {
			kept = append(kept, parts[i])
		}
	}
	return kept
}

func (n *node) joinRun(next *node) bool {
	if !n.isRun() || !next.isRun() || n.offset+n.block != next.offset {
		return false
	}
	n.block += next.block
	return true
}

func (n *node) joinStride(next *node) bool {
	if !n.isLeaf() || !next.isRun() || n.block != next.block {
		return false
	}
	if n.count == 1 {
		n.stride = next.offset - n.offset
	} else if next.offset != n.offset+n.count*n.stride {
		return false
	}
	n.count++
	return true
}
