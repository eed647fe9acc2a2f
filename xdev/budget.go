package xdev

import (
	"math/bits"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/race"
)

// A Budget counts the bytes that a process may still spend on messages that
// nobody has received yet. When it is spent, senders wait for their receives.
type Budget struct {
	_    cpu.CacheLinePad
	free race.Counter
	_    cpu.CacheLinePad
}

// Cost returns what a stored message of size bytes counts for: the block that
// holds it and the record that queues it. It is the same on every host.
func Cost(size int) int {
	if size <= shortSize {
		return leastCost
	}
	return recordCost + 1<<bits.Len(uint(size-1))
}

const (
	recordCost = 256
	leastCost  = recordCost + shortSize
)

// NewcomerAllowance returns what one process may have another store unasked, if either is a newcomer. The founders divide
// a quarter of the budget among themselves. This comes on top, since there is no telling how many will come.
func NewcomerAllowance(budget, peers int) int { return budget / 4 / max(peers, 16) }

// Free returns what is left.
func (b *Budget) Free() int { return int(b.free.Load()) }

// Take spends cost if that much is left, and reports whether it was.
func (b *Budget) Take(cost int) bool {
	for {
		free := b.free.Load()
		if free < int64(cost) {
			return false
		}
		if b.free.CompareAndSwap(free, free-int64(cost)) {
			return true
		}
	}
}

// Repay gives cost back. A negative cost spends without asking.
func (b *Budget) Repay(cost int) { b.free.Add(int64(cost)) }
