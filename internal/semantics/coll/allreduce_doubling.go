package coll

// Allreduce by recursive doubling: any p, any operation. log p steps, and two
// more if p is no power of two, each moving and combining n bytes.
func allreduceDoubling(s stage) {
	t, spare := s.tree(0), s.temporary(s.in.len)
	mine, active := s.combinePairs(t, s.out, spare)
	for distance := 1; active && distance < t.leaves; distance *= 2 {
		peer, theirs := t.rank(t.leaf(s.rank)^distance), receiveBuffer(s.out, mine, spare)
		s.swap(peer, mine, theirs)
		s.combineWith(peer, s.out, mine, theirs)
		mine = s.out
	}
	if active {
		s.copy(s.out, mine)
	}
	s.returnToPairs(t, active)
}
