package coll

import "github.com/mpjgo/mpj/xdev"

// Bcast as a binomial scatter and a ring allgather: any p. log p + p-1 steps,
// and under 2n bytes through any rank.
func bcastScatter(k *call) {
	data, share := k.Recv, (k.Recv.Len+k.size-1)/k.size
	// pieces returns those for n ranks, the first of which is the given distance from the root.
	pieces := func(first, n int) xdev.Buffer {
		from := min(first*share, data.Len)
		return data.Slice(from, min(n*share, data.Len-from))
	}
	me, span := k.ahead(-k.Root), k.subtree(k.Root)
	if me != 0 {
		k.recv(k.ahead(-span), pieces(me, span))
		k.wait()
	}
	for child := span / 2; child > 0; child /= 2 {
		if me+child < k.size {
			k.send(k.ahead(child), pieces(me+child, child))
		}
	}
	k.wait()
	// The ring skips the last hop, back to the root, whose buffer is only to be read.
	for step := range k.size - 1 {
		if me != 0 {
			k.recv(k.ahead(-1), pieces((me-step-1+k.size)%k.size, 1))
		}
		if me != k.size-1 {
			k.send(k.ahead(1), pieces((me-step+k.size)%k.size, 1))
		}
		k.wait()
	}
}
