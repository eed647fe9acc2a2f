package coll

// Barrier up and down a binomial tree: any p. 2⌈log p⌉ steps, but only 2(p-1)
// messages, and two connections a rank on average.
func barrierTree(k *call) {
	span := k.subtree(0)
	for child := 1; child < span && k.rank+child < k.size; child *= 2 {
		k.recvWait(k.rank+child, nil)
	}
	if k.rank != 0 {
		k.sendWait(k.rank-span, nil)
	}
	bcastBinomial(k)
}
