package coll

// Bcast inside a process: each member copies from the root's slice. One or two
// meetings, and n bytes copied by each.
func bcastHeap(p planner) {
	p.in = p.out
	p.inHeap(workShare{bcastShare, p.root}, workShare{bcastFromSlot, p.root}, p.out.len*p.size)
}

func bcastFromSlot(k *call, s *step, member int) {
	if member != s.peer {
		k.fetch(k.ownRecv, 0, s.peer, 0, k.Size)
	}
}

// bcastShare has each member fetch the data, except for a tail that the root,
// which would be idle, brings to all.
func bcastShare(k *call, s *step, member int) {
	root, tail := s.peer, 0
	if k.comm.team.spins && k.Size >= 32<<10 {
		tail = k.Size / k.members() &^ 63
	}
	head := k.Size - tail
	if member != root {
		k.fetch(k.recvOf(member), 0, root, 0, head)
		return
	}
	for other := 0; other < k.members() && tail > 0; other++ {
		if other != root {
			k.fetch(k.recvOf(other), head, root, head, tail)
		}
	}
}
