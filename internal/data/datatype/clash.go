package datatype

import (
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// Meet reports whether a and b share a byte.
func Meet(a, b Buffer) bool {
	if a.Len == 0 || b.Len == 0 || !raw.Meet(a.Data, b.Data) {
		return false
	}
	return Clash([]Buffer{a}, []Buffer{b})
}

// sets holds scratch memory, so that the usual call allocates nothing.
var sets = sync.Pool{New: func() any { return new(byteSet) }}

// maxPooled is the most runs that a pooled set has memory for.
const maxPooled = 1 << 16

// Clash reports whether a buffer of writes shares a byte with any other buffer of
// either list. It does not ask whether one buffer names a byte twice.
//
// Regular layouts, such as the columns of a matrix or the faces of a block, are decided from their strides.
// Others take time and memory in proportion to their runs. Nothing depends on the size of the array that they lie in.
func Clash(reads, writes []Buffer) bool {
	s := sets.Get().(*byteSet)
	clash := s.fill(reads, writes, false).clash() && s.fill(reads, writes, true).clash()
	if cap(s.runs)+cap(s.grids) <= maxPooled {
		sets.Put(s)
	}
	return clash
}

// fill makes s the bytes of the buffers if exact, and otherwise their bounds. It returns s.
func (s *byteSet) fill(reads, writes []Buffer, exact bool) *byteSet {
	s.writer, s.runs, s.grids = 0, s.runs[:0], s.grids[:0]
	for i := range reads {
		s.addBuffer(&reads[i], exact)
	}
	for i := range writes {
		s.writer = i + 1
		s.addBuffer(&writes[i], exact)
	}
	return s
}

func (s *byteSet) addBuffer(b *Buffer, exact bool) {
	switch origin, l := int64(raw.Address(b.Data)), b.Layout; {
	case b.Len == 0:
	case l == nil:
		s.addRun(origin, origin+int64(b.Len))
	case exact:
		l.stream.addTo(s, grid{}, origin, b.Offset, b.Offset+b.Len)
	default:
		first, last := b.Offset/l.size*l.Extent(), (b.Offset+b.Len-1)/l.size*l.Extent()
		s.addRun(origin+int64(l.data.lo+min(first, last)), origin+int64(l.data.hi+max(first, last)))
	}
}
