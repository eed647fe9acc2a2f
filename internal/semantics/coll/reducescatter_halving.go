package coll

import "math/bits"

// ReduceScatter by recursive halving: any p, any blocks, any operation. log p + 1
// steps, and n bytes moved and combined by each rank; twice that if p is no power of two.
//
// To give the same bits as a Reduce, it pairs the nearest leaves first. Each leaf
// therefore ends with the blocks of the leaf that has its bits reversed, and the last
// step sends those home. Halves are whole blocks, and so whole instances.
func reduceScatterHalving(s stage) {
	t, acc, spare := s.tree(0), s.temporary(s.in.len), s.temporary(s.in.len)
	leaf := t.leaf(s.rank)
	reversed := int(bits.Reverse(uint(leaf)) >> (bits.UintSize - bits.TrailingZeros(uint(t.leaves))))
	mine, active := s.combinePairs(t, acc, spare)
	if !active {
		s.recvWait(t.rank(reversed), s.out)
		return
	}
	first, width := 0, t.leaves // the leaves whose blocks this one has
	for distance := 1; distance < t.leaves; distance *= 2 {
		width /= 2
		other := first + width
		if leaf&distance != 0 {
			first, other = other, first
		}
		of := func(table ref, first int) ref { return s.blocks(table, t.firstRank(first), t.firstRank(first+width)) }
		peer, own, kept := t.rank(leaf^distance), of(mine, first), of(acc, first)
		if width == 1 && first == leaf && leaf >= t.pairs && s.shape.flags&isInPlace == 0 {
			kept = s.out // it is this rank's own block
		}
		theirs := receiveBuffer(kept, own, spare)
		s.swap(peer, of(mine, other), theirs)
		if s.mergeWith(peer, kept, own, theirs); kept == s.out && kept.len > 0 {
			return
		}
		mine = acc
	}
	if reversed == leaf {
		s.copy(s.out, s.block(mine, s.rank))
	} else {
		s.recv(t.rank(reversed), s.out)
	}
	for rank := t.firstRank(reversed); rank < t.firstRank(reversed+1); rank++ {
		if rank != s.rank {
			s.send(rank, s.block(mine, rank))
		}
	}
	s.wait()
}
