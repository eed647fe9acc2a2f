package coll

// Bcast and reductions between two groups: an algorithm inside a group, and one
// message between the root or first rank of one and the first of the other.
func (p planner) betweenGroups() {
	c, all, local, otherFirst := p.comm, p.stage, p.stage, 0
	if c.Rank < c.Boundary {
		local.view, otherFirst = view{rank: c.Rank, size: c.Boundary}, c.Boundary
	} else {
		local.view = view{rank: c.Rank - c.Boundary, size: p.size - c.Boundary, base: c.Boundary}
	}
	reduceToFirst := func() (total ref) {
		total = p.temporary(p.in.len)
		p.run(local, Reduce, p.in, total)
		return total
	}
	switch root := p.root; {
	case root < 0:
	case p.kind == Bcast && root == c.Rank:
		all.sendWait(otherFirst, p.out)
	case p.kind == Bcast:
		if local.rank == 0 {
			all.recvWait(root, p.out)
		}
		p.run(local, Bcast, p.out, p.out)
	case p.kind == Reduce && root == c.Rank:
		all.recvWait(otherFirst, p.out)
	case p.kind == Reduce:
		if total := reduceToFirst(); local.rank == 0 {
			all.sendWait(root, total)
		}
	case p.kind == Allreduce:
		if total := reduceToFirst(); local.rank == 0 {
			all.swap(otherFirst, total, p.out)
		}
		p.run(local, Bcast, p.out, p.out)
	default:
		total, theirs := reduceToFirst(), p.temporary(p.in.len)
		if local.rank == 0 {
			all.swap(otherFirst, total, theirs)
		}
		// A loop that is planned as it runs could outlive the counts, so each message is a step.
		for rank := 1; local.rank == 0 && rank < local.size; rank++ {
			local.send(rank, local.block(theirs, rank))
		}
		if local.rank == 0 {
			local.copy(p.out, local.block(theirs, 0))
		} else {
			local.recv(0, p.out)
		}
		local.wait()
	}
}
