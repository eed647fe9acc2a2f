package check

import (
	"hash/maphash"

	"github.com/mpjgo/mpj/internal/base/fifo"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Under -check a slice that is given up travels as a copy, so any later change to it is the giver's.

// The checker keeps the latest slices, and the last one whatever its size.
const maxGifts, maxGiftBytes = 1024, 64 << 20

type gifts struct {
	claims fifo.Queue[*claim]
	bytes  int
}

// keepGift claims the buffer of a Give for good, and reports the oldest ones if they have changed.
func (k *checker) keepGift(op *operation) {
	c := &claim{op: op, buffer: op.Buffer, writes: true}
	op.digest = maphash.Bytes(digestSeed, c.buffer.Data)
	k.mu.Lock()
	k.writes.add(c)
	k.gifts.claims.Push(c)
	k.gifts.bytes += cap(c.buffer.Data)
	k.mu.Unlock()
	if err := k.forgetGifts(func(g *gifts) bool {
		return g.claims.Len() > maxGifts || g.bytes > maxGiftBytes && g.claims.Len() > 1
	}); err != nil {
		k.fail(err)
	}
}

// forgetGifts drops the oldest for as long as there are too many, or until one has changed.
func (k *checker) forgetGifts(tooMany func(*gifts) bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for tooMany(&k.gifts) {
		c := k.gifts.claims.Pop()
		k.writes.remove(c)
		if k.gifts.bytes -= cap(c.buffer.Data); maphash.Bytes(digestSeed, c.buffer.Data) != c.op.digest {
			return finding(&c.op.trace, "%w: the slice of %s was changed after it was given up; %s", core.ErrBuffer, c.op.where(), giftAdvice)
		}
	}
	return nil
}

const giftAdvice = "make a new one, or use Send"

// changedGift reports the first of the remaining gifts that has changed.
func (k *checker) changedGift() error {
	return k.forgetGifts(func(g *gifts) bool { return g.claims.Len() > 0 })
}
