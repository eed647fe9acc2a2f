package coll

// Reduce up a binomial tree: any p, any operation. ⌈log p⌉ steps, each moving
// and combining n bytes.
func reduceBinomial(s stage) {
	t, acc, spare := s.tree(s.root), s.accumulator(), s.temporary(s.in.len)
	mine, active := s.combinePairs(t, acc, spare)
	if !active {
		return
	}
	leaf := t.leaf(s.rank)
	for distance := 1; distance < t.leaves; distance *= 2 {
		peer := t.rank(leaf ^ distance)
		if (leaf^t.leaf(s.root))&distance != 0 {
			s.sendWait(peer, mine)
			return
		}
		theirs := receiveBuffer(acc, mine, spare)
		s.recvWait(peer, theirs)
		s.combineWith(peer, acc, mine, theirs)
		mine = acc
	}
	s.copy(acc, mine)
}
