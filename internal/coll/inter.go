package coll

import "github.com/mpjgo/mpj/xdev"

// Bcast and reductions between two groups: a flat algorithm inside a group, and
// one message between the root or first rank of one and the first of the other.
func betweenGroups(k *call) {
	c, otherFirst := k.comm, 0
	if c.Rank < c.Boundary {
		k.size, otherFirst = c.Boundary, c.Boundary
	} else {
		k.base, k.rank, k.size = c.Boundary, c.Rank-c.Boundary, k.size-c.Boundary
	}
	block := func(b xdev.Buffer, peer int) Block { return Block{b, k.Type, peer} }
	switch rooted := k.Kind == Bcast || k.Kind == Reduce; {
	case rooted && k.Root < 0:
	case k.Kind == Bcast && k.Root == c.Rank:
		k.sendBlock(block(k.Recv, otherFirst))
	case k.Kind == Bcast:
		if k.rank == 0 {
			k.recvBlock(block(k.Recv, k.Root))
		}
		k.bcastFromFirst()
	case k.Kind == Reduce && k.Root == c.Rank:
		k.recvBlock(block(k.Recv, otherFirst))
	case k.Kind == Reduce:
		if total := k.reduceToFirst(); k.rank == 0 {
			k.sendBlock(block(total, k.Root))
		}
	default:
		ours, theirs := k.reduceToFirst(), k.Recv
		if k.rank == 0 {
			if k.Kind == ReduceScatter {
				theirs = xdev.Contiguous(k.scratch(ours.Len))
			}
			k.recvBlock(block(theirs, otherFirst))
			k.sendBlock(block(ours, otherFirst))
		}
		if k.wait(); k.Kind == ReduceScatter {
			k.scatterBlocks(theirs, k.Recv)
		} else {
			k.bcastFromFirst()
		}
	}
	k.wait()
}

func (k *call) bcastFromFirst() {
	k.wait()
	k.Kind, k.Root = Bcast, 0
	k.flat()
}
