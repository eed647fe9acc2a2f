package coll

// Reduce and Allreduce as a reduce-scatter by recursive halving, then a gather
// or an allgather by doubling: any p, any operation. 2 log p steps; 2n bytes moved
// and n combined by each rank, and n more of each if p is no power of two.
//
// Halves are whole units. For a user's operation the ranks first agree on the unit,
// in log p short steps, since each may have described the data by another datatype.
func reduceHalving(s stage) {
	t, acc, spare := s.tree(s.root), s.accumulator(), s.temporary(s.in.len)
	steps := func(s stage) {
		mine, active := s.combinePairs(t, acc, spare)
		if active {
			s.halve(t, 1, acc, mine, spare)
		}
		if s.kind == Allreduce {
			s.returnToPairs(t, active)
		}
	}
	if s.shape.op.user() {
		s.agreeOnUnit()
		s.later(steps)
	} else {
		steps(s)
	}
}

// halve reduces one half of a segment with the peer at the given distance, has
// the farther ones finish that half, and then brings the halves together.
func (s stage) halve(t tree, distance int, acc, mine, spare ref) {
	if distance == t.leaves {
		s.copy(acc, mine)
		return
	}
	leaf := t.leaf(s.rank)
	peer, middle := t.rank(leaf^distance), acc.len/s.unit/2*s.unit
	kept, rest := halves(acc, middle, leaf&distance != 0)
	own, given := halves(mine, middle, leaf&distance != 0)
	theirs := receiveBuffer(kept, own, spare)
	s.swap(peer, given, theirs)
	s.mergeWith(peer, kept, own, theirs)

	s.halve(t, 2*distance, kept, kept, spare)

	// Gathering to a root, a rank is done once it has sent.
	switch fromRoot := leaf ^ t.leaf(s.root); {
	case s.kind == Allreduce:
		s.swap(peer, kept, rest)
	case fromRoot < distance:
		s.recvWait(peer, rest)
	case fromRoot < 2*distance:
		s.sendWait(peer, kept)
	}
}

// halves cuts r at middle, and returns first the half that a rank keeps.
func halves(r ref, middle int, upper bool) (kept, given ref) {
	low, high := r.slice(0, middle), r.slice(middle, r.len-middle)
	if upper {
		return high, low
	}
	return low, high
}
