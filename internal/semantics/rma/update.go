package rma

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// The operations of an Update, besides the kernels.
const (
	// Replace writes the operand.
	Replace kernel.Op = 0xf0 + iota
	// NoOp has no operand, and writes nothing.
	NoOp
	// ReplaceIf is for one element. Its operand is the new value, then the value that must be there.
	ReplaceIf
)

// An Op is an operation, and the reflect.Kind that selects its kernel.
type Op struct {
	Op   kernel.Op
	Kind uint8
}

func (op Op) kernel() kernel.Func { return kernel.Lookup(op.Op, reflect.Kind(op.Kind)) }

// elementSize returns the size of the elements of op's kernel.
func (op Op) elementSize() int {
	const word = bits.UintSize / 8
	size := [...]int{
		reflect.Bool: 1, reflect.Int8: 1, reflect.Uint8: 1, reflect.Int16: 2, reflect.Uint16: 2, half.KindFloat16: 2, half.KindBFloat16: 2,
		reflect.Int32: 4, reflect.Uint32: 4, reflect.Float32: 4, reflect.Int: word, reflect.Uint: word, reflect.Uintptr: word,
		reflect.Int64: 8, reflect.Uint64: 8, reflect.Float64: 8, reflect.Complex64: 8, reflect.Complex128: 16,
	}[op.Kind]
	if op.Op == kernel.MinLoc || op.Op == kernel.MaxLoc {
		return max(size, word) + word
	}
	return size
}

// operandSize returns the bytes of operand that size bytes of the target take.
func (op Op) operandSize(size int) int {
	switch op.Op {
	case NoOp:
		return 0
	case ReplaceIf:
		return 2 * size
	}
	return size
}

// apply updates dst, after copying it to old if that is not empty.
func (op Op) apply(f kernel.Func, dst, operand, old []byte) {
	copy(old, dst)
	switch op.Op {
	case NoOp:
	case Replace:
		copy(dst, operand)
	case ReplaceIf:
		if bytes.Equal(dst, operand[len(dst):]) {
			copy(dst, operand)
		}
	default:
		f(dst, dst, operand)
	}
}

// A batch is one atomic part of an Update. It is encoded as the number of runs in
// 4 bytes, each run's offset in 8 and size in 4, and then the packed operand.
type batch struct {
	runs, operand []byte
	size          int // of all runs
}

const (
	runSize = 12
	// A batch ends at either of these, which bound memory and how long a region is locked.
	maxBatchData = 32 << 10
	maxBatchRuns = 2048
)

func (b batch) run(i int) (offset, size int) {
	return int(le.Uint64(b.runs[i:])), int(le.Uint32(b.runs[i+8:]))
}

// parseBatch decodes a batch and checks it against the region.
func (r *region) parseBatch(op Op, payload []byte) (b batch, _ outcome) {
	if len(payload) < 4 || uint64(le.Uint32(payload))*runSize > uint64(len(payload)-4) {
		return b, malformed
	}
	end := 4 + int(le.Uint32(payload))*runSize
	b.runs, b.operand = payload[4:end], payload[end:]
	unit := 1
	if op.Op < Replace || op.Op > ReplaceIf {
		if unit = r.unit; op.kernel() == nil || op.elementSize() != unit {
			return b, malformed
		}
	}
	for i := 0; i < len(b.runs); i += runSize {
		offset, size := b.run(i)
		if _, ok := r.at(offset, size); !ok {
			return b, outOfRange
		}
		if b.size += size; size%unit != 0 || b.size > max(maxBatchData, r.unit) {
			return b, malformed
		}
	}
	if len(b.operand) != op.operandSize(b.size) {
		return b, malformed
	}
	return b, served
}

func (w *Window) updateBatch(r *region, op Op, b batch, old []byte) error {
	if err := w.lockAccumulates(r); err != nil {
		return err
	}
	f, low, high := op.kernel(), MaxSize, 0
	for i := 0; i < len(b.runs); i += runSize {
		offset, size := b.run(i)
		dst, ok := r.at(offset, size)
		if !ok { // it is not attached to a Dynamic window
			r.unlockAccumulates()
			return outOfRange.err(r.rank)
		}
		n := op.operandSize(size)
		op.apply(f, dst, b.operand[:n], old)
		b.operand, old = b.operand[n:], old[min(size, len(old)):]
		low, high = min(low, offset), max(high, offset+size)
	}
	r.unlockAccumulates()
	if r.server != nil { // only a strided put of shmem's has waiters, and it comes here only as a message
		r.notify(low, max(0, high-low))
	}
	return nil
}

// batchLimit returns the most data in a batch: whole elements, and at least one.
func (w *Window) batchLimit() int {
	return max(w.own.unit, maxBatchData-maxBatchData%w.own.unit)
}

// Update combines operand into a place and, unless old is empty, fetches what was
// there. Each element is atomic with other Updates, which take the same lock, but
// not with Fetch and Apply. The operand is free again on return. old may be the operand.
func (c *Context) Update(target int, at Place, op Op, operand, old xdev.Buffer, mode Mode) error {
	inPlace := operand.Len > 0 && old.Len > 0 && &operand.Data[0] == &old.Data[0] // a batch has a copy of its operand
	if r := c.regions[target]; r != nil && at.Layout == nil && operand.Layout == nil && old.Layout == nil && at.Len <= maxBatchData && !inPlace {
		return c.updateDirectly(r, at.Offset, at.Len, op, operand.Data, old.Data)
	}
	return c.updateInBatches(target, at, op, operand, old, mode)
}

func (c *Context) updateDirectly(r *region, offset, size int, op Op, operand, old []byte) error {
	dst, ok := r.at(offset, size)
	if !ok {
		return outOfRange.err(r.rank)
	}
	f := op.kernel()
	if err := c.lockAccumulates(r); err != nil {
		return err
	}
	op.apply(f, dst, operand, old)
	r.unlockAccumulates()
	if op.Op >= Replace && len(old) > 0 {
		c.YieldIfSpinning(r.rank, offset)
	}
	return c.afterWrite(r, offset, size)
}

func (p Place) runs() iter.Seq2[int, int] {
	if p.Layout == nil {
		return func(yield func(int, int) bool) { yield(0, p.Len) }
	}
	return p.Layout.Runs(p.Len / p.Layout.Size())
}

// encodings holds the buffers that batches are built in.
var encodings = sync.Pool{New: func() any { return new([]byte) }}

func (c *Context) updateInBatches(target int, at Place, op Op, operand, old xdev.Buffer, mode Mode) (err error) {
	kept := encodings.Get().(*[]byte)
	buf, limit := append((*kept)[:0], 0, 0, 0, 0), c.batchLimit()
	done, size := 0, 0 // bytes in earlier batches, and in this one
	for offset, left := range at.runs() {
		for left > 0 && err == nil {
			n := min(left, limit-size)
			buf = le.AppendUint32(le.AppendUint64(buf, uint64(at.Offset+offset)), uint32(n))
			offset, left, size = offset+n, left-n, size+n
			runs := len(buf) / runSize
			if size < limit && runs < maxBatchRuns && done+size < at.Len {
				continue
			}
			le.PutUint32(buf, uint32(runs))
			head, part := len(buf), operand.Slice(op.operandSize(done), op.operandSize(size))
			buf = append(buf, make([]byte, part.Len)...)
			xdev.Copy(xdev.Contiguous(buf[head:]), part)
			var into xdev.Buffer
			if old.Len > 0 {
				into = old.Slice(done, size)
			}
			err = c.submit(target, op, buf, batch{buf[4:head], buf[head:], size}, into, done+size < at.Len || mode == Deferred)
			buf, done, size = buf[:4], done+size, 0
		}
		if err != nil {
			break
		}
	}
	*kept = buf
	encodings.Put(kept)
	if mode == Blocking && old.Len > 0 && (at.Len > limit || at.Layout != nil) {
		err = cmp.Or(err, c.FlushLocal(target)) // for the batches before the last
	}
	return err
}

// submit applies one batch, or sends its encoding.
func (c *Context) submit(target int, op Op, encoding []byte, b batch, old xdev.Buffer, mode Mode) error {
	h := header{verb: verbUpdate, a: uint8(op.Op), b: op.Kind, more: bool(mode)}
	switch r := c.regions[target]; {
	case r == nil && old.Len == 0:
		defer c.markUnconfirmed(target)
		return c.send(target, h, xdev.Contiguous(encoding), true)
	case r == nil:
		return c.finishOrTrack(c.ask(target, h, encoding, old), mode)
	case old.Layout == nil:
		return cmp.Or(c.updateBatch(r, op, b, old.Data), c.Err())
	default:
		block, err := mpjbuf.Alloc(old.Len)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNoMem, err)
		}
		defer block.Free()
		if err = c.updateBatch(r, op, b, block.Bytes()); err == nil {
			xdev.Copy(old, xdev.Contiguous(block.Bytes()))
		}
		return cmp.Or(err, c.Err())
	}
}
