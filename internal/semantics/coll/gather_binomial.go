package coll

// Gather and Scatter along a binomial tree: any p, equal blocks. ⌈log p⌉ steps, in
// which the root moves n bytes and a rank holds the blocks of its subtree.
//
// Large blocks go straight, so that no rank needs much memory. Empty messages still
// take the tree then: a rank that wrongly gave a small count would wait there for ever.

// treeBlock is the largest block that goes along the tree.
const treeBlock = 8 << 10

func gatherBinomial(s stage) {
	if s.blockLen > treeBlock {
		s.upTree(func(int, int) ref { return ref{} })
		gatherLinear(s)
		return
	}
	held, subtree := s.subtreeBlocks(s.out)
	s.copy(s.block(held, 0), s.in)
	if s.upTree(subtree); s.rank == s.root && s.root != 0 {
		s.rotate(s.out, held, s.size-s.root)
	}
}

func scatterBinomial(s stage) {
	if s.blockLen > treeBlock {
		s.downTree(func(int, int) ref { return ref{} })
		scatterLinear(s)
		return
	}
	held, subtree := s.subtreeBlocks(s.in)
	if s.rank == s.root && s.root != 0 {
		s.rotate(held, s.in, s.root)
	}
	s.downTree(subtree)
	if s.rank != s.root || s.out != s.block(s.in, s.rank) {
		s.copy(s.out, s.block(held, 0))
	}
}

// subtreeBlocks returns room for the blocks of this rank's subtree, in the order of
// their distances from the root, and the function that finds a smaller subtree's in it.
func (s stage) subtreeBlocks(table ref) (held ref, subtree func(first, end int) ref) {
	me, width := s.subtree()
	if held = table; s.rank != 0 || s.root != 0 {
		held = s.temporary(min(width, s.size-me) * s.blockLen)
	}
	return held, func(first, end int) ref { return s.blocks(held, first-me, end-me) }
}
