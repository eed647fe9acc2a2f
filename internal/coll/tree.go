package coll

import "math/bits"

// A tree is the one grouping that every flat reduction uses: the first ranks
// pair up until a power of two is left, and those combine as a balanced binary
// tree, lower ranks on the left. So all give the same bits, whatever the root
// and the count, and none needs the operation to commute.
type tree struct {
	leaves int // a power of two
	pairs  int // the leaves that stand for two ranks
	root   int // the rank that speaks for its pair, if it has one
}

func (k *call) tree(root int) tree {
	leaves := 1 << (bits.Len(uint(k.size)) - 1)
	return tree{leaves, k.size - leaves, root}
}

func (t tree) leaf(rank int) int { return max(rank/2, rank-t.pairs) }

// rank returns the rank that acts for a leaf.
func (t tree) rank(leaf int) int {
	if leaf == t.leaf(t.root) {
		return t.root
	}
	return min(2*leaf, leaf+t.pairs)
}

// merge combines this rank's partial result with a peer's, in rank order.
func (k *call) merge(dst, mine, theirs []byte, peer int) {
	if peer < k.rank {
		mine, theirs = theirs, mine
	}
	k.combine(dst, mine, theirs)
}

// landing returns where to receive a peer's partial result: dst itself, until
// that holds this rank's, and then the spare buffer, which it makes if need be.
func (k *call) landing(dst, mine []byte, spare *[]byte) []byte {
	if len(dst) == 0 || &dst[0] != &mine[0] {
		return dst
	}
	if len(*spare) < len(dst) {
		*spare = k.scratch(len(dst))
	}
	return (*spare)[:len(dst)]
}

// pairUp does the tree's first level into acc. It returns this rank's partial
// result, and false if the rank has handed its data over and has no leaf.
func (k *call) pairUp(t tree, acc []byte, spare *[]byte) (mine []byte, active bool) {
	mine = k.Send.Data
	if k.rank >= 2*t.pairs {
		return mine, true
	}
	if t.rank(k.rank/2) != k.rank {
		k.sendWait(k.rank^1, mine)
		return nil, false
	}
	theirs := k.landing(acc, mine, spare)
	k.recvWait(k.rank^1, theirs)
	k.merge(acc, mine, theirs, k.rank^1)
	return acc, true
}

// unpair gives the result of an allreduce to the ranks that had no leaf.
func (k *call) unpair(t tree, active bool) {
	if !active {
		k.recvWait(k.rank^1, k.Recv.Data)
	} else if k.rank < 2*t.pairs {
		k.sendWait(k.rank^1, k.Recv.Data)
	}
}

// accumulator returns the buffer for a Reduce's partial results.
func (k *call) accumulator() []byte {
	if k.Recv.Len == k.Send.Len {
		return k.Recv.Data
	}
	return k.scratch(k.Send.Len)
}
