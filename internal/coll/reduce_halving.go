package coll

// Reduce and Allreduce as a reduce-scatter by recursive halving, then a gather
// or an allgather by doubling: any p, any operation. 2 log p steps; 2n bytes moved
// and n combined by each rank, and n more of each if p is no power of two.
func reduceHalving(k *call) {
	var spare []byte
	t, acc := k.tree(k.Root), k.accumulator()
	mine, active := k.pairUp(t, acc, &spare)
	if active {
		k.halve(t, 1, acc, mine, &spare)
	}
	if k.Kind == Allreduce {
		k.unpair(t, active)
	}
}

// halve reduces one half of a segment with the peer at the given distance, has
// the farther ones finish that half, and then brings the halves together.
func (k *call) halve(t tree, distance int, acc, mine []byte, spare *[]byte) {
	if distance == t.leaves {
		assign(acc, mine)
		return
	}
	leaf, unit := t.leaf(k.rank), max(1, k.Type.Size())
	peer, middle := t.rank(leaf^distance), len(acc)/unit/2*unit
	halves := func(b []byte) (kept, given []byte) {
		if leaf&distance == 0 {
			return b[:middle], b[middle:]
		}
		return b[middle:], b[:middle]
	}
	kept, rest := halves(acc)
	own, given := halves(mine)
	theirs := k.landing(kept, own, spare)
	k.swap(peer, given, theirs)
	k.merge(kept, own, theirs, peer)

	k.halve(t, 2*distance, kept, kept, spare)

	// Gathering to a root, a rank is done once it has sent.
	switch fromRoot := leaf ^ t.leaf(k.Root); {
	case k.Kind == Allreduce:
		k.swap(peer, kept, rest)
	case fromRoot < distance:
		k.recvWait(peer, rest)
	case fromRoot < 2*distance:
		k.sendWait(peer, kept)
	}
}
