package datatype

import "iter"

// Runs yields the offset and size of each contiguous run of bytes in count
// instances of l, in packed order. The count must have passed [Check].
func (l *Layout) Runs(count int) iter.Seq2[int, int] {
	return func(yield func(offset, size int) bool) {
		left := count * l.size
		if left == 0 {
			return
		}
		var c cursor
		for c.start(l, 0); left > 0; c.passBlocks(1) {
			if c.count == 0 {
				c.next()
			}
			size := min(c.block, left)
			if !yield(c.at, size) {
				return
			}
			left -= size
		}
	}
}
