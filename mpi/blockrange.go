package mpi

import (
	"fmt"
	"math/bits"
)

// BlockRange divides n items among size ranks, in order, and returns a rank's block: from lo up to,
// but not including, hi. lo is n*rank/size, without overflow, so the lengths differ by at most 1.
// It panics unless n >= 0 and 0 <= rank < size.
func BlockRange(n, rank, size int) (lo, hi int) {
	if n < 0 || rank < 0 || rank >= size {
		panic(fmt.Sprintf("mpi: BlockRange(%d, %d, %d): give n >= 0, and a rank from 0 to size-1", n, rank, size))
	}
	start := func(rank int) int {
		high, low := bits.Mul(uint(n), uint(rank))
		quotient, _ := bits.Div(high, low, uint(size))
		return int(quotient)
	}
	return start(rank), start(rank + 1)
}
