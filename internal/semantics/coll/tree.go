package coll

import "math/bits"

// A tree is the one grouping that every reduction over messages uses: the first ranks
// pair up until a power of two is left, and those combine as a balanced binary
// tree, lower ranks on the left. So all give the same bits, whatever the root
// and the count, and none needs the operation to commute.
type tree struct {
	leaves int // a power of two
	pairs  int // the leaves that stand for two ranks
	root   int // the rank that acts for its pair, if it has one
}

func (v *view) tree(root int) tree {
	leaves := 1 << (bits.Len(uint(v.size)) - 1)
	return tree{leaves, v.size - leaves, root}
}

func (t tree) leaf(rank int) int { return max(rank/2, rank-t.pairs) }

// firstRank returns the lowest rank of a leaf.
func (t tree) firstRank(leaf int) int { return min(2*leaf, leaf+t.pairs) }

// rank returns the rank that acts for a leaf.
func (t tree) rank(leaf int) int {
	if leaf == t.leaf(t.root) {
		return t.root
	}
	return t.firstRank(leaf)
}

// combineWith sets dst to this rank's partial result combined with a peer's, in rank order.
func (s stage) combineWith(peer int, dst, mine, theirs ref) {
	if peer < s.rank {
		mine, theirs = theirs, mine
	}
	s.combine(dst, mine, theirs)
}

// receiveBuffer returns where to receive a peer's partial result that will be
// combined into dst: dst itself, unless that holds this rank's.
func receiveBuffer(dst, mine, spare ref) ref {
	if dst == mine {
		return spare.slice(0, dst.len)
	}
	return dst
}

// combinePairs does the tree's first level into acc. It returns this rank's partial
// result, and false if the rank has handed its data over and has no leaf.
func (s stage) combinePairs(t tree, acc, spare ref) (mine ref, active bool) {
	if s.rank >= 2*t.pairs {
		return s.in, true
	}
	if t.rank(s.rank/2) != s.rank {
		s.sendWait(s.rank^1, s.in)
		return ref{}, false
	}
	theirs := receiveBuffer(acc, s.in, spare)
	s.recvWait(s.rank^1, theirs)
	s.mergeWith(s.rank^1, acc, s.in, theirs)
	return acc, true
}

// returnToPairs gives the result of an Allreduce to the ranks that had no leaf.
func (s stage) returnToPairs(t tree, active bool) {
	if !active {
		s.recvWait(s.rank^1, s.out)
	} else if s.rank < 2*t.pairs {
		s.sendWait(s.rank^1, s.out)
	}
}

// accumulator returns the buffer for a Reduce's partial results.
func (s stage) accumulator() ref {
	if s.out.len == s.in.len {
		return s.out
	}
	return s.temporary(s.in.len)
}
