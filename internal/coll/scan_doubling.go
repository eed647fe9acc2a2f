package coll

import "github.com/mpjgo/mpj/xdev"

// Scan and Exscan by doubling the distance: any p, any operation. ⌈log p⌉ steps,
// each moving and combining n bytes (an Exscan combines twice that).
func scanDoubling(k *call) {
	inclusive, theirs := k.Recv.Data, k.scratch(k.Size)
	if k.Kind == Exscan {
		inclusive = k.scratch(k.Size)
	}
	assign(inclusive, k.Send.Data)
	for distance := 1; distance < k.size; distance *= 2 {
		if k.rank >= distance {
			k.recv(k.rank-distance, xdev.Contiguous(theirs))
		}
		if k.rank+distance < k.size {
			k.send(k.rank+distance, xdev.Contiguous(inclusive))
		}
		if k.wait(); k.rank < distance || k.err != nil {
			continue
		}
		if k.Kind == Exscan && distance == 1 {
			copy(k.Recv.Data, theirs)
		} else if k.Kind == Exscan {
			k.combine(k.Recv.Data, theirs, k.Recv.Data)
		}
		k.combine(inclusive, theirs, inclusive)
	}
}
