package coll

// Allreduce by recursive doubling: any p, any operation. log p steps, and two
// more if p is no power of two, each moving and combining n bytes.
func allreduceDoubling(k *call) {
	var spare []byte
	t, acc := k.tree(0), k.Recv.Data
	mine, active := k.pairUp(t, acc, &spare)
	for distance := 1; active && distance < t.leaves; distance *= 2 {
		peer, theirs := t.rank(t.leaf(k.rank)^distance), k.landing(acc, mine, &spare)
		k.swap(peer, mine, theirs)
		k.merge(acc, mine, theirs, peer)
		mine = acc
	}
	assign(acc, mine)
	k.unpair(t, active)
}
