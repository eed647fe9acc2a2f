package coll

import "github.com/mpjgo/mpj/xdev"

// Allgather around a ring: any p, any blocks. p-1 steps that move n bytes in
// all, between neighbours only.
func allgatherRing(k *call) {
	block := func(rank int) xdev.Buffer {
		if k.Kind == Allgatherv {
			return k.Recvs[rank].Buffer
		}
		return k.block(k.Recv, rank)
	}
	copyUnlessSame(block(k.rank), k.Send)
	k.ring(block)
}

func (k *call) ring(block func(rank int) xdev.Buffer) {
	for step := range k.size - 1 {
		k.recv(k.ahead(1), block(k.ahead(step+1)))
		k.send(k.ahead(-1), block(k.ahead(step)))
		k.wait()
	}
}
