package coll

import "github.com/mpjgo/mpj/xdev"

// ReduceScatter as a Reduce and a scatter: any p, any operation. It costs their
// sum, and gives the same bits as a Reduce. Recvs holds only the blocks' lengths.
func reduceScatter(k *call) {
	result := k.Recv
	k.scatterBlocks(k.reduceToFirst(), result)
}

// reduceToFirst returns the reduction of Send at the view's first rank, and nothing at the others.
func (k *call) reduceToFirst() (total xdev.Buffer) {
	if k.rank == 0 {
		total = xdev.Contiguous(k.scratch(k.Send.Len))
	}
	kind, recv, root, size := k.Kind, k.Recv, k.Root, k.Size
	k.Kind, k.Recv, k.Root, k.Size = Reduce, total, 0, k.Send.Len
	k.flat()
	k.Kind, k.Recv, k.Root, k.Size = kind, recv, root, size
	return total
}

func (k *call) scatterBlocks(total, result xdev.Buffer) {
	k.recv(0, result)
	for rank, at := 0, 0; k.rank == 0 && rank < k.size; rank++ {
		k.send(rank, total.Slice(at, k.Recvs[rank].Len))
		at += k.Recvs[rank].Len
	}
	k.wait()
}
