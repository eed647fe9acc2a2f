package rma

import (
	"bytes"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/spin"
)

// These are the small operations of MPI's windows. Only shmem calls Await, so they wake
// nobody, and leave the fence to the next flush. Their arguments stay on the caller's stack.

// maxElement is the size of the largest element that has a kernel.
const maxElement = 16

// TryPut is a Put of up to MaxBundled bytes at an index. It does nothing, and reports
// that, unless the target has the place, and an epoch that is in use covers it.
func (e *Epochs) TryPut(target, index, n int, src []byte) (done bool, err error) {
	c := e.Ops
	if !c.holds(target, index, n) || e.epoch() != lockedAll && !e.covers(target) {
		return false, nil
	}
	r, offset := c.regions[target], index*c.unit
	// An atomic store keeps the race detector from reporting a read that the program has guarded by Sync.
	if r == nil || race.Enabled || len(src) > len(r.memory)-offset || !storeInOrder(r.memory[offset:offset+len(src)], src) {
		return true, c.PutSmall(target, offset, src)
	}
	return true, c.endpoint.Check(c.context)
}

// holds reports whether a target has n elements from an index on.
func (s *perProcess) holds(target, index, n int) bool {
	return uint(target) < uint(len(s.lengths)) && index >= 0 && n <= s.lengths[target]-index
}

// UpdateElement is an Update of the element at an index, which fills old. It does nothing,
// and reports that, unless all is in order and it can work on the element directly.
func (e *Epochs) UpdateElement(target, index int, op Op, operand, old []byte) (done bool, err error) {
	c, size := e.Ops, len(old)
	if !c.holds(target, index, 1) || e.epoch() != lockedAll && !e.covers(target) {
		return false, nil
	}
	r, offset, f := c.regions[target], index*size, op.kernel()
	if r == nil || size > maxElement || size > len(r.memory)-offset || f == nil && op.Op < Replace {
		return false, nil
	}
	if err := c.lockAccumulates(r); err != nil {
		return true, err
	}
	dst := r.memory[offset : offset+size]
	copyElement(old, dst)
	switch {
	case f != nil:
		held := r.control.operand[:size]
		copyElement(held, operand)
		f(dst, dst, held)
	case op.Op == Replace, op.Op == ReplaceIf && bytes.Equal(dst, operand[size:]):
		copyElement(dst, operand)
	}
	if r.shared {
		spin.Release(&r.control.accumulating, 0)
	} else {
		r.accumulating.Unlock()
	}
	if f == nil {
		c.YieldIfSpinning(target, offset)
	}
	return true, c.endpoint.Check(c.context)
}

// copyElement fills dst from src, without a call for the commonest size.
func copyElement(dst, src []byte) {
	if len(dst) == 8 {
		le.PutUint64(dst, le.Uint64(src))
	} else {
		copy(dst, src)
	}
}
