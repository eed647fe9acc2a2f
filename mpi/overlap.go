package mpi

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

var errOverlap = fmt.Errorf("%w: what is received overlaps other data of the call; use separate slices, or the same one twice for in place", ErrBuffer)

// A footprint is a buffer with an address in place of its slice.
type footprint struct {
	at          uintptr
	layout      *mpjbuf.Layout
	offset, len int
	use         use
}

func footprintOf(b xdev.Buffer, u use) footprint {
	return footprint{raw.Address(b.Data), b.Layout, b.Offset, b.Len, u}
}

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
	return a.Len > 0 && a.Len == b.Len && a.Layout == b.Layout && origin(a) == origin(b)
}

// inPlace reports whether send and recv are the same, and fails if they overlap otherwise.
func (c *Comm) inPlace(send, recv xdev.Buffer) (bool, error) {
	if !raw.Meet(send.Data, recv.Data) {
		return false, nil
	}
	if same(send, recv) {
		return true, nil
	}
	return false, c.apart([]coll.Block{{Buffer: send}}, []coll.Block{{Buffer: recv}})
}

// apart fails if a block that is received overlaps any other.
func (c *Comm) apart(sends, recvs []coll.Block) error {
	var room [4]footprint
	prints, laidOut := room[:0], false
	var lowest, highest uintptr = ^uintptr(0), 0
	for i, blocks := range [...][]coll.Block{sends, recvs} {
		for _, b := range blocks {
			if b.Len > 0 {
				prints, laidOut = append(prints, footprintOf(b.Buffer, i == 1)), laidOut || b.Layout != nil
				lowest, highest = min(lowest, raw.Address(b.Data)), max(highest, raw.Address(b.Data)+uintptr(len(b.Data)))
			}
		}
	}
	for i := range prints {
		prints[i].at -= lowest
	}
	if laidOut && c.owner.overlaps.clash(prints, int(highest-lowest)) || !laidOut && runsClash(prints) {
		return errOverlap
	}
	return nil
}

func runsClash(prints []footprint) bool {
	slices.SortFunc(prints, func(a, b footprint) int { return cmp.Compare(a.at, b.at) })
	var usedTo, writtenTo uintptr
	for _, f := range prints {
		if f.at < writtenTo || f.use == writing && f.at < usedTo {
			return true
		}
		if usedTo = max(usedTo, f.at+uintptr(f.len)); f.use == writing {
			writtenTo = usedTo
		}
	}
	return false
}

// An overlapCache remembers footprints that were found apart. A halo exchange
// sends and receives different faces of one array in every step, and the exact
// test takes time in proportion to the whole array.
type overlapCache struct {
	mu    sync.Mutex // guards apart
	apart [][]footprint
}

const overlapsRemembered = 64

// clash paints what is written onto a map of the memory, and looks for paint
// under each footprint first. Reads come before writes in prints.
func (o *overlapCache) clash(prints []footprint, span int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if slices.ContainsFunc(o.apart, func(known []footprint) bool { return slices.Equal(known, prints) }) {
		return false
	}
	const piece = 32 << 10
	canvas, seen, paint := make([]byte, span), make([]byte, piece), bytes.Repeat([]byte{1}, piece)
	for _, f := range slices.Backward(prints) {
		for at := 0; at < f.len; at += piece {
			n := min(piece, f.len-at)
			if mpjbuf.Copy(seen, nil, 0, canvas[f.at:], f.layout, f.offset+at, n); bytes.IndexByte(seen[:n], 1) >= 0 {
				return true
			}
			if f.use == writing {
				mpjbuf.Copy(canvas[f.at:], f.layout, f.offset+at, paint, nil, 0, n)
			}
		}
	}
	if len(o.apart) == overlapsRemembered {
		o.apart = slices.Delete(o.apart, 0, 1)
	}
	o.apart = append(o.apart, slices.Clone(prints))
	return false
}
