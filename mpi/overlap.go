package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

var errOverlap = fmt.Errorf("%w: what is received overlaps other data of the call; use separate slices, or the same one twice for in place", ErrBuffer)

// origin returns where the first of a buffer's whole instances starts. With a
// negative extent, that may be before the slice.
func origin(b xdev.Buffer) uintptr {
	if b.Offset == 0 {
		return raw.Address(b.Data)
	}
	return raw.Address(b.Data) + uintptr(b.Offset/b.Layout.Size()*b.Layout.Extent())
}

// same reports whether two buffers are the same elements, and not none.
func same(a, b xdev.Buffer) bool {
	return a.Len > 0 && a.Len == b.Len && origin(a) == origin(b) && datatype.Equal(a.Layout, b.Layout)
}

// inPlace reports whether send and recv are the same, and fails if they overlap otherwise.
func inPlace(send, recv xdev.Buffer) (bool, error) {
	switch {
	case !raw.Meet(send.Data, recv.Data):
	case same(send, recv):
		return true, nil
	case datatype.Meet(send, recv):
		return false, errOverlap
	}
	return false, nil
}

// markInPlace is inPlace for a collective's buffers. It gives both one of their two
// equal datatypes, since the algorithms tell by address what is in place already.
func markInPlace(a *coll.Args) (err error) {
	if a.InPlace, err = inPlace(a.Send, a.Recv); a.InPlace {
		a.Recv.Layout = a.Send.Layout
	}
	return err
}

// only returns b as a list of one block.
func only(b xdev.Buffer) coll.Blocks { return coll.Blocks{N: 1, Span: b, Repeated: true} }

// inOrder reports whether the blocks are contiguous, and each lies after the one before. That is quicker to see than apart.
func inOrder(blocks *coll.Blocks) bool {
	var end uintptr
	for i := range blocks.N {
		var b coll.Block
		if blocks.Get(&b, i); b.Len == 0 {
			continue
		}
		if b.Layout != nil || raw.Address(b.Data) < end {
			return false
		}
		end = raw.Address(b.Data) + uintptr(b.Len)
	}
	return true
}

// apart fails if a block that is received overlaps any other. Blocks for ProcNull count too.
func apart(sends, recvs coll.Blocks) error {
	var room [16]xdev.Buffer
	all := room[:0]
	for i := range sends.N {
		all = append(all, sends.At(i).Buffer)
	}
	for i := range recvs.N {
		all = append(all, recvs.At(i).Buffer)
	}
	if datatype.Clash(all[:sends.N], all[sends.N:]) {
		return errOverlap
	}
	return nil
}
