package coll

import "github.com/mpjgo/mpj/xdev"

// The direct forms: blocking calls on a communicator inside one process. Ranks
// read and write each other's slices, with no message and no intermediate copy.
// One synchronization for small data, two otherwise; the work is spread evenly.

// A task is one member's part of a direct collective. Any member may do it.
type task func(k *call, member int)

// soloLimit is the work, in bytes, below which waking ranks that do not spin a
// second time costs more than one of them doing it all.
const soloLimit = 64 << 10

// direct runs part for every member. alone is a form of it that
// writes only that member's buffer, for data small enough for the slots.
func (k *call) direct(part, alone task, work int) {
	c := k.comm
	k.part = part
	switch {
	case c.team.flags && k.Send.Len <= maxInline:
		if k.inline = true; k.enter(nil) {
			alone(k, c.member)
		}
	case !c.team.spins && work <= soloLimit:
		k.solo(allParts)
	case k.enter(nil):
		k.phases = 1
		k.work(ownPart)
		k.sync(nil)
	}
}

func ownPart(k *call) { k.part(k, k.comm.member) }

func allParts(k *call) {
	for member := range k.members() {
		k.part(k, member)
	}
}

// recvOf returns a member's receive buffer.
func (k *call) recvOf(member int) xdev.Buffer {
	if member == k.comm.member {
		return k.Recv
	}
	return k.slot(member).recv
}

func barrierDirect(k *call) {
	k.inline = true
	k.enter(nil)
}

func bcastDirect(k *call) {
	k.Send = k.Recv
	k.direct(bcastPart, bcastAlone, k.Size*k.members())
}

func bcastAlone(k *call, member int) {
	if member != k.Root {
		xdev.Copy(k.Recv, k.sendOf(k.Root))
	}
}

// bcastPart has each member fetch the data, except for a tail that the root,
// which would be idle, brings to all.
func bcastPart(k *call, member int) {
	root, tail := k.Root, 0
	if k.comm.team.spins && k.Size >= 32<<10 {
		tail = k.Size / k.members() &^ 63
	}
	data, head := k.sendOf(root), k.Size-tail
	if member != root {
		xdev.Copy(k.recvOf(member), data.Slice(0, head))
		return
	}
	for other := 0; other < k.members() && tail > 0; other++ {
		if other != root {
			xdev.Copy(k.recvOf(other).Slice(head, tail), data.Slice(head, tail))
		}
	}
}

func reduceDirect(k *call) { k.direct(reducePart, reduceAlone, k.Size*k.members()) }

func reduceAlone(k *call, member int) {
	if k.Kind == Allreduce || member == k.Root {
		k.fold(k.Recv.Data, k.partial[:], 0)
	}
}

func reducePart(k *call, member int) {
	if k.Kind == Allreduce {
		k.foldSegment(member, k.recvOf(member).Data, true)
	} else {
		k.foldSegment(member, k.recvOf(k.Root).Data, false)
	}
}

// foldPiece is how much is reduced at a time, so that it is still in the first
// cache when it is copied out.
const foldPiece = 8 << 10

// foldSegment reduces a member's share of the elements into result and, if
// spread is set, into every other member's buffer too.
func (k *call) foldSegment(member int, result []byte, spread bool) {
	if k.Size == 0 {
		return
	}
	unit := k.Type.Size()
	roundUp := func(n int) int { return (n + unit - 1) / unit * unit }
	share := roundUp(max(256, (k.Size+k.members()-1)/k.members()+63) &^ 63)
	from, to := member*share, min(k.Size, (member+1)*share)
	if from >= to {
		return
	}
	piece := min(roundUp(foldPiece), share)
	var partial []byte
	if k.members() > 2 {
		defer k.releaseScratch(len(k.blocks))
		partial = k.scratch(piece)
	}
	for at := from; at < to; at += piece {
		out := result[at:min(at+piece, to)]
		k.fold(out, partial, at)
		for other := 0; spread && other < k.members(); other++ {
			if other != member {
				copy(k.recvOf(other).Data[at:], out)
			}
		}
	}
}

// fold sets out to the reduction, in rank order, of the members' data from
// offset at. Only the last step writes out, which may be one of the operands.
func (k *call) fold(out, partial []byte, at int) {
	end, last := at+len(out), k.members()-1
	acc := k.dataOf(0)[at:end]
	for member := 1; member < last; member++ {
		k.combine(partial[:len(out)], acc, k.dataOf(member)[at:end])
		acc = partial[:len(out)]
	}
	if last == 0 {
		assign(out, acc)
	} else {
		k.combine(out, acc, k.dataOf(last)[at:end])
	}
}

func allgatherDirect(k *call) { k.direct(allgatherPart, allgatherPart, k.Recv.Len*k.members()) }

func allgatherPart(k *call, member int) {
	recv := k.recvOf(member)
	for from := range k.members() {
		copyUnlessSame(k.block(recv, from), k.sendOf(from))
	}
}

// copyUnlessSame leaves a block that is in place alone, as others are reading it.
func copyUnlessSame(dst, src xdev.Buffer) {
	if src.Len > 0 && (&dst.Data[0] != &src.Data[0] || dst.Layout != src.Layout || dst.Offset != src.Offset) {
		xdev.Copy(dst, src)
	}
}

func alltoallDirect(k *call) { k.direct(alltoallPart, alltoallPart, k.Recv.Len*k.members()) }

func alltoallPart(k *call, member int) {
	recv := k.recvOf(member)
	for from := range k.members() {
		xdev.Copy(k.block(recv, from), k.block(k.sendOf(from), member))
	}
}
