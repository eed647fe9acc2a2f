package datatype

import "math"

// A cursor walks the leaves of a node in packed order. It remembers only the
// innermost levels, and seeks from the root when those run out, so it needs no
// allocation however deep the layout is.
type cursor struct {
	// What is left of the current leaf: count blocks, the first of them at
	// offset at, with skip bytes of it already passed.
	at, skip             int
	count, block, stride int

	root   *node
	end    int // the packed offset at which the current leaf ends
	frames [cursorFrames]frame
	top    uint // frames is a ring, and this is the index after its newest entry
	depth  int  // how many entries are valid
}

const cursorFrames = 4

// A frame is a position in a loop or list.
type frame struct {
	node   *node
	origin int
	index  int
}

// frame returns the nth newest frame.
func (c *cursor) frame(n uint) *frame { return &c.frames[(c.top-n)%cursorFrames] }

// start places c at a packed offset of l. A nil l is contiguous.
func (c *cursor) start(l *Layout, offset int) {
	if l == nil {
		c.at, c.count, c.block = offset, 1, math.MaxInt
		return
	}
	c.root = &l.stream
	c.seek(offset)
}

func (c *cursor) seek(offset int) {
	if offset < 0 || offset >= c.root.size() {
		panic("datatype: offset outside the layout")
	}
	c.end, c.depth = offset, 0
	c.descend(c.root, 0, offset)
}

// descend enters n, which is placed at origin, skip packed bytes from its start.
func (c *cursor) descend(n *node, origin, skip int) {
	for {
		origin += n.offset
		index := 0
		switch {
		case skip == 0:
		case n.isList():
			index = n.partAt(skip)
			skip -= n.starts[index]
		default:
			index, skip = skip/n.block, skip%n.block
		}
		if n.isLeaf() {
			c.at, c.skip = origin+index*n.stride, skip
			c.count, c.block, c.stride = n.count-index, n.block, n.stride
			c.end += c.count*c.block - skip
			return
		}
		c.frames[c.top%cursorFrames] = frame{n, origin, index}
		c.top++
		c.depth = min(c.depth+1, cursorFrames)
		switch {
		case !n.isList():
			n, origin = n.child, origin+index*n.stride
		case n.part(index) == nil:
			c.enterRun(n.spans[index], origin, skip)
			return
		default:
			n, origin = n.parts[index], origin+n.spans[index].lo
		}
	}
}

// enterRun enters a part of a list that is a single run.
func (c *cursor) enterRun(s span, origin, skip int) {
	c.at, c.skip = origin+s.lo, skip
	c.count, c.block, c.stride = 1, s.len(), 0
	c.end += c.block - skip
}

// next moves to the following leaf.
func (c *cursor) next() {
	for ; c.depth > 0; c.top, c.depth = c.top-1, c.depth-1 {
		f := c.frame(1)
		f.index++
		if f.index < len(f.node.spans) {
			if s, part := f.node.spans[f.index], f.node.part(f.index); part == nil {
				c.enterRun(s, f.origin, 0)
			} else {
				c.descend(part, f.origin+s.lo, 0)
			}
			return
		}
		if f.index < f.node.count {
			c.descend(f.node.child, f.origin+f.index*f.node.stride, 0)
			return
		}
	}
	c.seek(c.end)
}

// passBlocks moves over n whole blocks of the current leaf.
func (c *cursor) passBlocks(n int) {
	c.at += n * c.stride
	c.count -= n
}

// passBytes moves over n bytes of the current block.
func (c *cursor) passBytes(n int) {
	if c.skip += n; c.skip == c.block {
		c.skip = 0
		c.passBlocks(1)
	}
}

// blocksIn returns how many of the remaining blocks fit in n bytes.
func (c *cursor) blocksIn(n int) int {
	if c.count*c.block <= n {
		return c.count
	}
	return n / c.block
}
