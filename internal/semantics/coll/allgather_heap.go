package coll

// Allgather inside a process: each member copies every block from its owner's slice.
// One or two meetings, and n bytes copied by each.
func allgatherHeap(p planner) {
	each := workShare{task: allgatherShare}
	p.inHeap(each, each, p.out.len*p.size)
}

func allgatherShare(k *call, _ *step, member int) {
	recv := k.recvOf(member)
	for from := range k.members() {
		k.fetch(recv, from*k.Size, from, 0, k.Size)
	}
}

// gatherMembers copies the members' blocks into the step's a.
func gatherMembers(k *call, s *step, _ int) {
	table := k.buffer(&s.a)
	for member := range k.members() {
		k.fetch(&table, member*k.Size, member, 0, k.Size)
	}
}
