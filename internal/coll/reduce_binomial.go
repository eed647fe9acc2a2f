package coll

// Reduce up a binomial tree: any p, any operation. ⌈log p⌉ steps, each moving
// and combining n bytes.
func reduceBinomial(k *call) {
	var spare []byte
	t, acc := k.tree(k.Root), k.accumulator()
	mine, active := k.pairUp(t, acc, &spare)
	if !active {
		return
	}
	leaf := t.leaf(k.rank)
	for distance := 1; distance < t.leaves; distance *= 2 {
		peer := t.rank(leaf ^ distance)
		if (leaf^t.leaf(k.Root))&distance != 0 {
			k.sendWait(peer, mine)
			return
		}
		theirs := k.landing(acc, mine, &spare)
		k.recvWait(peer, theirs)
		k.merge(acc, mine, theirs, peer)
		mine = acc
	}
	assign(acc, mine)
}
