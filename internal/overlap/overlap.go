// Package overlap decides exactly whether buffers share memory.
//
// Regular layouts, such as the columns of a matrix or the faces of a block, are
// decided from their strides. Others take time and memory in proportion to their
// runs. Nothing depends on the size of the array that they lie in.
package overlap

import (
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/strided"
	"github.com/mpjgo/mpj/xdev"
)

// Meet reports whether a and b share a byte.
func Meet(a, b xdev.Buffer) bool {
	if a.Len == 0 || b.Len == 0 || !raw.Meet(a.Data, b.Data) {
		return false
	}
	return Clash([]xdev.Buffer{a}, []xdev.Buffer{b})
}

// sets holds scratch memory, so that the usual call allocates nothing.
var sets = sync.Pool{New: func() any { return new(strided.Set) }}

// maxPooled is the most runs that a pooled set has memory for.
const maxPooled = 1 << 16

// Clash reports whether a buffer of writes shares a byte with any other buffer of
// either list. It does not ask whether one buffer names a byte twice.
func Clash(reads, writes []xdev.Buffer) bool {
	s := sets.Get().(*strided.Set)
	clash := clashBy(addBounds, s, reads, writes) && clashBy(addBytes, s, reads, writes)
	if s.Cap() <= maxPooled {
		sets.Put(s)
	}
	return clash
}

// A detail says how closely a buffer is described.
type detail bool

const addBounds, addBytes detail = false, true

func clashBy(d detail, s *strided.Set, reads, writes []xdev.Buffer) bool {
	s.Reset()
	for i := range reads {
		add(d, s, &reads[i])
	}
	for i := range writes {
		s.Writer = i + 1
		add(d, s, &writes[i])
	}
	return s.Clash()
}

func add(d detail, s *strided.Set, b *xdev.Buffer) {
	switch origin, l := int64(raw.Address(b.Data)), b.Layout; {
	case b.Len == 0:
	case l == nil:
		s.AddRun(origin, origin+int64(b.Len))
	case d == addBytes:
		strided.AddLayout(s, l, origin, b.Offset, b.Len)
	default:
		first, last := b.Offset/l.Size()*l.Extent(), (b.Offset+b.Len-1)/l.Size()*l.Extent()
		lo, hi := l.TrueBounds()
		s.AddRun(origin+int64(lo+min(first, last)), origin+int64(hi+max(first, last)))
	}
}
