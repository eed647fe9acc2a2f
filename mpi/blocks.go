package mpi

import (
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// A division says how a buffer is cut into one block for each rank.
type division struct {
	varying bool
	counts  []int
	types   []Datatype // one for each block, in a w form
}

var equal division

func varying(counts []int) division { return division{varying: true, counts: counts} }

// options returns the options that the divided side of a call may have.
func (d division) options(displs optionKind) optionKind {
	if d.varying {
		return layouts | displs
	}
	return layouts
}

func errLengths(t datatype.Type, what string, want, got int) error {
	return fmt.Errorf("%w: %s %d elements, but the other slice has %d", ErrCount, what, want/t.Size(), got/t.Size())
}

// sameSlice reports whether a call was given one non-empty slice twice, to use in one way.
func sameSlice(a, b *operand) bool {
	return a.count == b.count && same(xdev.Contiguous(a.data), xdev.Contiguous(b.data)) && datatype.Equal(a.layout, b.layout)
}

// equalBlocks sets the empty b to the operand as n equal blocks, and returns the bytes in each.
func (o *operand) equalBlocks(b *xdev.Buffer, n int, u use) (each int, err error) {
	switch {
	case o.layout != nil:
		if *b, err = o.buffer(n, u); err != nil || n == 0 {
			return 0, err
		}
		return b.Len / n, nil
	case n == 0:
		return 0, nil
	}
	b.Data, b.Len = o.data, len(o.data)
	if b.Len%(n*o.typ.Size()) != 0 {
		return 0, fmt.Errorf("%w: %d elements do not divide into %d equal blocks; use the call's v form", ErrCount, b.Len/o.typ.Size(), n)
	}
	return b.Len / n, nil
}

// divide cuts the operand into n blocks, for the peers from firstPeer on. b is empty.
func (o *operand) divide(b *coll.Blocks, d division, n, firstPeer int, u use) (err error) {
	if d.varying && len(d.counts) != n {
		return fmt.Errorf("%w: there are %d counts for %d ranks", ErrCount, len(d.counts), n)
	}
	if o.displs != nil && len(o.displs) != n {
		return fmt.Errorf("%w: there are %d displacements for %d ranks", ErrCount, len(o.displs), n)
	}
	b.N, b.Type, b.FirstPeer = n, o.wireType(), firstPeer
	if !d.varying {
		b.Unit, err = o.equalBlocks(&b.Span, n, u)
		return err
	}
	next, end, ascending := 0, 0, true
	for i, count := range d.counts {
		at := next
		if o.displs != nil {
			at = o.displs[i]
		}
		if count < 0 || at < 0 || count > math.MaxInt-at {
			return fmt.Errorf("%w: block %d has count %d and displacement %d", ErrCount, i, count, at)
		}
		if next = at + count; count > 0 {
			end, ascending = max(end, next), ascending && at >= end
		}
	}
	if d.types != nil {
		b.Span, b.Unit, b.Counts, b.Displs, b.Layouts = xdev.Contiguous(o.data), o.typ.Size(), d.counts, o.displs, d.types
		return o.checkTypes(d, u)
	}
	if b.Span, err = o.instances(end, u); err != nil {
		return err
	}
	b.Unit, b.Counts, b.Displs = o.unit(), d.counts, o.displs
	if u == writing && !ascending && apart(coll.Blocks{}, *b) != nil {
		return fmt.Errorf("%w: two blocks to be received overlap", ErrBuffer)
	}
	return nil
}

// checkTypes checks each block as its own datatype, from its displacement in elements.
func (o *operand) checkTypes(d division, u use) error {
	if len(d.types) != len(d.counts) {
		return fmt.Errorf("%w: there are %d datatypes for %d ranks", ErrCount, len(d.types), len(d.counts))
	}
	part := operand{data: o.data, typ: o.typ}
	for i, count := range d.counts {
		if count == 0 {
			continue
		}
		if part.layout = d.types[i]; part.layout == nil {
			return fmt.Errorf("%w: the datatype of block %d is nil", ErrType, i)
		}
		if o.displs != nil {
			part.data = o.data[min(o.displs[i], len(o.data)/o.typ.Size())*o.typ.Size():]
		}
		if _, err := part.instances(count, u); err != nil {
			return fmt.Errorf("block %d: %w", i, err)
		}
	}
	return nil
}

// own returns the operand as the counterpart of the caller's own block, whose
// type and length it must have.
func (o *operand) own(rank int, block xdev.Buffer, t datatype.Type, u use) (xdev.Buffer, error) {
	b, err := o.buffer(1, u)
	switch {
	case err != nil:
	case b.Len > 0 && o.wireType() != t:
		err = fmt.Errorf("%w: one datatype has %v and the other %v", ErrType, o.wireType(), t)
	case b.Len != block.Len:
		err = errLengths(t, fmt.Sprintf("the block of rank %d has", rank), block.Len, b.Len)
	}
	return b, err
}
