package datatype

// Overlaps reports whether count instances of l touch any byte twice, which
// makes them unfit to receive into. The count must have passed [Check].
//
// It takes constant time unless blocks interleave, or a long list of them is out
// of order. Then the first call for a count takes time and memory in proportion to the data.
func (l *Layout) Overlaps(count int) bool {
	if count <= 0 || l.size == 0 || l.apartAt(count, l.Extent()) || int64(count) <= l.disjoint.Load() {
		return false
	}
	data, ok := l.reach(count)
	if !ok || count*l.size > data.len() {
		return true
	}
	if l.runsMeet(count, data) {
		return true
	}
	l.disjoint.Store(int64(count))
	return false
}

// maxSparse is the most bytes that a layout may span for each byte of its data,
// for a map of them to be cheaper than a sorted list of its runs.
const maxSparse = 64

// runsMeet reports whether two runs of count instances, which lie in data, share a byte.
func (l *Layout) runsMeet(count int, data span) bool {
	if data.len()/maxSparse > count*l.size {
		var runs byteSet
		for at, size := range l.Runs(count) {
			runs.writer++
			runs.addRun(int64(at), int64(at+size))
		}
		return runs.clash()
	}
	touched := make(bitmap, (data.len()+63)/64)
	for at, size := range l.Runs(count) {
		if touched.set(at-data.lo, size) {
			return true
		}
	}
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
