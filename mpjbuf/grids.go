package mpjbuf

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/strided"
)

func init() {
	strided.AddLayout = func(s *strided.Set, layout any, origin int64, offset, n int) {
		layout.(*Layout).stream.addTo(s, strided.Grid{}, origin, offset, offset+n)
	}
}

// addTo adds the packed bytes from up to to of n, which is placed at origin and
// repeated as outer says. A loop becomes an axis, so its count costs no time.
func (n *node) addTo(s *strided.Set, outer strided.Grid, origin int64, from, to int) {
	origin += int64(n.offset)
	if n.isList() {
		n.addParts(s, outer, origin, from, to)
		return
	}
	for from < to {
		index, skip := from/n.block, from%n.block
		at, size, copies, inner := origin+int64(index*n.stride), min(n.block-skip, to-from), 1, outer
		if size == n.block && !outer.Full() {
			copies = (to - from) / n.block
			inner = outer.Repeat(copies, n.stride)
		}
		if n.child == nil {
			s.Add(&inner, at+int64(skip), at+int64(skip+size))
		} else {
			n.child.addTo(s, inner, at, skip, skip+size)
		}
		from += copies * size
	}
}

func (n *node) addParts(s *strided.Set, outer strided.Grid, origin int64, from, to int) {
	first := n.partAt(from)
	end, _ := slices.BinarySearch(n.starts, to)
	s.Grow(end - first)
	for i := first; i < end; i++ {
		skip, limit := max(from-n.starts[i], 0), to-n.starts[i]
		if r, part := n.spans[i], n.part(i); part == nil {
			s.Add(&outer, origin+int64(r.lo+skip), origin+int64(r.lo+min(r.len(), limit)))
		} else {
			part.addTo(s, outer, origin+int64(r.lo), skip, min(r.len(), limit))
		}
	}
}
