package mpjbuf

// Overlaps reports whether count instances of l touch any byte twice, which
// makes them unfit to receive into. The count must have passed [Layout.Check].
//
// It takes constant time unless blocks interleave. Then the first call for a
// count walks the layout, with one bit of memory for each byte that it spans.
func (l *Layout) Overlaps(count int) bool {
	if count <= 0 || l.size == 0 || l.apartAt(count, l.Extent()) || int64(count) <= l.disjoint.Load() {
		return false
	}
	data, ok := l.reach(count)
	if !ok || count*l.size > data.len() {
		return true
	}
	touched := make(bitmap, (data.len()+63)/64)
	var c cursor
	c.start(l, 0)
	for left := count * l.size; left > 0; c.passBlocks(1) {
		if c.count == 0 {
			c.next()
		}
		size := min(c.block, left)
		if touched.set(c.at-data.lo, size) {
			return true
		}
		left -= size
	}
	l.disjoint.Store(int64(count))
	return false
}

// apartAt reports whether it is evident that count instances, stride apart,
// touch no byte twice: they follow each other, or they are the columns of a matrix.
func (l *Layout) apartAt(count, stride int) bool {
	if !l.apart || count == 1 || abs(stride) >= l.TrueExtent() {
		return l.apart
	}
	n := &l.root
	return n.isLeaf() && abs(stride) >= n.block && count-1 <= (abs(n.stride)-n.block)/abs(stride)
}

type bitmap []uint64

// set sets n bits and reports whether any was set before.
func (b bitmap) set(at, n int) bool {
	for n > 0 {
		width := min(n, 64-at%64)
		mask := ^uint64(0) >> (64 - width) << (at % 64)
		if b[at/64]&mask != 0 {
			return true
		}
		b[at/64] |= mask
		at, n = at+width, n-width
	}
	return false
}
