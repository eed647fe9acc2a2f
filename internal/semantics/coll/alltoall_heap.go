package coll

// Alltoall inside a process: each member copies its block from every other's slice.
// One or two meetings, and n bytes copied by each.
func alltoallHeap(p planner) {
	each := workShare{task: alltoallShare}
	p.inHeap(each, each, p.out.len*p.size)
}

// alltoallShare gives a member its blocks from all the ranks of its process.
func alltoallShare(k *call, _ *step, member int) {
	recv, local := k.recvOf(member), k.comm.ranksOf(k.comm.process)
	for from, source := range local {
		k.fetch(recv, source*k.Size, from, local[member]*k.Size, k.Size)
	}
}
