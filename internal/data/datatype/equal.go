package datatype

// Equal reports whether any count of a and of b name the same elements in the same
// order, however the two were built. A nil layout equals only nil.
func Equal(a, b *Layout) bool { return a == b || a.equals(b) }

// equals takes at most as long as a walk over one instance.
func (l *Layout) equals(m *Layout) bool {
	if l == nil || m == nil || l.elem != m.elem || l.size != m.size || l.data != m.data || l.Extent() != m.Extent() {
		return false
	}
	if l.size == 0 {
		return true
	}
	var a, b cursor
	a.start(l, 0)
	b.start(m, 0)
	for left := l.size; left > 0; {
		if a.count == 0 {
			a.next()
		}
		if b.count == 0 {
			b.next()
		}
		if a.at+a.skip != b.at+b.skip {
			return false
		}
		if a.skip == 0 && a.block == b.block && a.stride == b.stride && b.skip == 0 {
			n := min(a.count, b.count)
			a.passBlocks(n)
			b.passBlocks(n)
			left -= n * a.block
			continue
		}
		n := min(a.block-a.skip, b.block-b.skip)
		a.passBytes(n)
		b.passBytes(n)
		left -= n
	}
	return true
}
