package coll

// Reduce and Allreduce inside a process: each member reduces one segment of all the
// slices, in rank order. One or two meetings, and n bytes combined by each.
func reduceHeap(p planner) {
	each, small := workShare{foldToHolder, p.root}, workShare{foldFromSlots, 0}
	if p.kind == Allreduce {
		each.task = foldToAll
	} else if p.rank != p.root {
		small.task = nil
	}
	p.inHeap(each, small, p.in.len*p.size)
}

func foldFromSlots(k *call, _ *step, _ int) { k.fold(k.ownRecv.Data, 0) }

func foldToHolder(k *call, s *step, member int) { k.foldSegment(member, k.recvOf(s.peer).Data, false) }
func foldToAll(k *call, _ *step, member int)    { k.foldSegment(member, k.recvOf(member).Data, true) }

// foldPiece is how much is reduced at a time, so that it is still in the L1
// cache when it is copied out.
const foldPiece = 8 << 10

// foldSegment reduces a member's segment into result and, if toAll is set, into
// every other member's buffer too. Segments and pieces are whole units.
func (k *call) foldSegment(member int, result []byte, toAll bool) {
	if k.Size == 0 {
		return
	}
	roundUp := func(n int) int { return ceilDiv(n, k.unit) * k.unit }
	segment := roundUp(max(256, ceilDiv(k.Size, k.members())+63) &^ 63)
	to, piece := min(k.Size, (member+1)*segment), min(roundUp(foldPiece), segment)
	for at := member * segment; at < to; at += piece {
		out := result[at:min(at+piece, to)]
		k.fold(out, at)
		for other := 0; toAll && other < k.members(); other++ {
			if other != member {
				copy(k.recvOf(other).Data[at:], out)
			}
		}
	}
}

// fold sets out to the reduction, in rank order, of the members' data from
// offset at. Only the last step writes out, which may be one of the operands.
func (k *call) fold(out []byte, at int) {
	end, last := at+len(out), k.members()-1
	acc := k.dataOf(0)[at:end]
	if last > 1 {
		partial := k.taskScratch(forPartialResult, len(out))
		for member := 1; member < last; member++ {
			k.combine(partial, acc, k.dataOf(member)[at:end])
			acc = partial
		}
	}
	if last == 0 {
		assign(out, acc)
	} else {
		k.combine(out, acc, k.dataOf(last)[at:end])
	}
}
