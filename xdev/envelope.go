package xdev

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
)

// Wildcards for a receive's Source and Tag. They lie far below -1, so that a
// rank computed wrongly is not taken for one.
const (
	AnySource = -1<<30 - 1
	AnyTag    = -1<<30 - 2
)

// ContextsPerGroup is the number of neighbouring contexts, starting at a
// multiple of it, that belong to one communicator and are revoked together.
const ContextsPerGroup = 4

// An Envelope is what travels ahead of a message's bytes. Context, Source and
// Tag decide the match.
type Envelope struct {
	Context uint64
	Tag     int
	Type    datatype.Type // of the elements; a receive of another type fails
	Source  int32         // the sender's rank in its communicator
	Stamp   uint32        // carried for the layer above
}

// Set is *e = *from, field by field. The compiler would copy 16 bytes at a time,
// and a load that spans two recent stores stalls for longer than a match takes.
func (e *Envelope) Set(from *Envelope) {
	e.Context, e.Tag, e.Type, e.Source, e.Stamp = from.Context, from.Tag, from.Type, from.Source, from.Stamp
}

// A Buffer is a run of a message's bytes in a rank's memory.
type Buffer = datatype.Buffer

// Contiguous returns the Buffer that is all of data.
func Contiguous(data []byte) Buffer { return Buffer{Data: data, Len: len(data)} }

// Copy copies all of src to the start of dst, which must be as long, in one pass.
func Copy(dst, src Buffer) {
	if dst.Layout == nil && src.Layout == nil {
		raw.Copy(dst.Data, src.Data[:src.Len])
	} else if src.Len > 0 {
		datatype.Copy(dst.Data, dst.Layout, dst.Offset, src.Data, src.Layout, src.Offset, src.Len)
	}
}

// CopyAcross is Copy into or out of memory that another core uses too, such as a ring.
func CopyAcross(dst, src Buffer) {
	if dst.Layout == nil && src.Layout == nil {
		raw.CopyAcross(dst.Data, src.Data[:src.Len])
	} else {
		Copy(dst, src)
	}
}
