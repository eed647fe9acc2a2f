package coll

import "github.com/mpjgo/mpj/xdev"

// Allgather after Bruck, without his rotation: any p. ⌈log p⌉ steps that move
// n bytes in all. A run of blocks that wraps around goes as two messages.
func allgatherBruck(k *call) {
	copyUnlessSame(k.block(k.Recv, k.rank), k.Send)
	k.bruck(k.Recv, func(rank int) int { return rank * k.Size })
}

// bruck completes table, in which each rank has its own block, from offset(rank) to offset(rank+1).
func (k *call) bruck(table xdev.Buffer, offset func(rank int) int) {
	run := func(from, to int) xdev.Buffer { return table.Slice(offset(from), offset(to)-offset(from)) }
	for have := 1; have < k.size; have *= 2 {
		n, source, dest := min(have, k.size-have), k.ahead(have), k.ahead(-have)
		k.recv(source, run(source, min(source+n, k.size)))
		if source+n > k.size {
			k.recv(source, run(0, source+n-k.size))
		}
		k.send(dest, run(k.rank, min(k.rank+n, k.size)))
		if k.rank+n > k.size {
			k.send(dest, run(0, k.rank+n-k.size))
		}
		k.wait()
	}
}
