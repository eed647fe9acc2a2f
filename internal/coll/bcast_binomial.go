package coll

import "math/bits"

// Bcast down a binomial tree: any p. ⌈log p⌉ steps of n bytes each.
func bcastBinomial(k *call) {
	me, span := k.ahead(-k.Root), k.subtree(k.Root)
	if me != 0 {
		k.recv(k.ahead(-span), k.Recv)
		k.wait()
	}
	for child := span / 2; child > 0; child /= 2 {
		if me+child < k.size {
			k.send(k.ahead(child), k.Recv)
		}
	}
	k.wait()
}

// subtree returns the width of this rank's subtree in a full binomial tree,
// which is also the distance back to its parent.
func (k *call) subtree(root int) int {
	if me := k.ahead(-root); me != 0 {
		return me & -me
	}
	return 1 << bits.Len(uint(k.size-1))
}
