package coll

import "github.com/mpjgo/mpj/xdev"

// The two-level forms: blocking calls on a communicator that has several
// processes, some with several ranks. The ranks of each process meet as in the
// direct forms, and one runs a flat algorithm with the other processes, so the
// network carries each process's data once.

// twoLevel runs before for every member, then between once, then after for
// every member. before and after may be nil.
func (k *call) twoLevel(before task, between func(*call), after task) {
	k.before, k.between, k.after = before, between, after
	if k.members() == 1 || max(k.Send.Len, k.Recv.Len)*k.members() <= soloLimit {
		k.solo(allLevels)
		return
	}
	if !k.enter(nil) {
		return
	}
	k.phases = 1
	if k.comm.team.spins {
		k.phases++ // the sync that has work takes two
	}
	if after != nil {
		k.phases++
	}
	if k.part = before; before != nil {
		k.work(ownPart)
	}
	k.sync(between)
	if k.part = after; after != nil {
		k.work(ownPart)
		k.sync(nil)
	}
}

func allLevels(k *call) {
	if k.part = k.before; k.part != nil {
		allParts(k)
	}
	k.between(k)
	if k.part = k.after; k.part != nil && k.err == nil {
		allParts(k)
	}
}

// spreadPart copies the result from the first member's buffer.
func spreadPart(k *call, member int) {
	if member != 0 {
		xdev.Copy(k.recvOf(member), k.recvOf(0))
	}
}

func barrierTwoLevel(k *call) {
	k.solo(func(k *call) {
		k.asLeader()
		k.flat()
	})
}

// flat runs the flat algorithm that suits the call's current view and buffers.
func (k *call) flat() {
	if k.err == nil {
		chooseFlat(k).run(k)
	}
}

// withBuffers runs the flat algorithm between leaders, on other buffers than the caller's.
func (k *call) withBuffers(send, recv xdev.Buffer, root int) {
	ownSend, ownRecv, ownRoot := k.Send, k.Recv, k.Root
	k.Send, k.Recv, k.Root = send, recv, root
	k.asLeader()
	k.flat()
	k.Send, k.Recv, k.Root = ownSend, ownRecv, ownRoot
}

// holder returns the root's node, and the local member whose buffer the network uses.
func (k *call) holder() (rootNode, member int) {
	if rootNode, member = k.comm.locate(k.Root); rootNode != k.comm.node {
		member = 0
	}
	return rootNode, member
}

func bcastTwoLevel(k *call) {
	k.rootNode, k.rootMember = k.holder()
	k.twoLevel(nil, func(k *call) {
		k.withBuffers(xdev.Buffer{}, k.recvOf(k.rootMember), k.rootNode)
	}, func(k *call, member int) {
		if member != k.rootMember {
			xdev.Copy(k.recvOf(member), k.recvOf(k.rootMember))
		}
	})
}

func reduceTwoLevel(k *call) {
	k.rootNode, k.rootMember = k.holder()
	if k.rootNode != k.comm.node && k.comm.member == 0 {
		k.Recv = xdev.Contiguous(k.scratch(k.Size))
	}
	k.twoLevel(func(k *call, member int) {
		k.foldSegment(member, k.recvOf(k.rootMember).Data, false)
	}, func(k *call) {
		partial := k.recvOf(k.rootMember)
		k.withBuffers(partial, partial, k.rootNode)
	}, nil)
}

func allreduceTwoLevel(k *call) {
	k.twoLevel(func(k *call, member int) {
		k.foldSegment(member, k.recvOf(0).Data, false)
	}, func(k *call) {
		k.withBuffers(k.recvOf(0), k.recvOf(0), 0)
	}, spreadPart)
}

func allgatherTwoLevel(k *call) {
	k.twoLevel(nil, func(k *call) {
		c, result := k.comm, k.recvOf(0)
		if c.blocked {
			k.gatherNodes(result)
			return
		}
		byNode := xdev.Contiguous(k.scratch(result.Len))
		k.gatherNodes(byNode)
		for i, rank := range c.order {
			xdev.Copy(k.block(result, rank), k.block(byNode, i))
		}
	}, spreadPart)
}

// gatherNodes fills table with every rank's block, node by node.
func (k *call) gatherNodes(table xdev.Buffer) {
	c := k.comm
	for member := range k.members() {
		copyUnlessSame(k.block(table, c.starts[c.node]+member), k.sendOf(member))
	}
	k.asLeader()
	offset := func(node int) int { return c.starts[node] * k.Size }
	if table.Len <= allgatherShort {
		k.bruck(table, offset)
	} else {
		k.ring(func(node int) xdev.Buffer { return table.Slice(offset(node), offset(node+1)-offset(node)) })
	}
}

// alltoallTwoLevel sends one message between two processes, in place of one for
// each pair of their ranks. That is worth two more copies only for small blocks.
func alltoallTwoLevel(k *call) {
	if k.Size <= alltoallCombine {
		k.solo(alltoallNodes)
	} else if k.enter(nil) { // ranks that differ in size find out here
		alltoallScattered(k)
	}
}

func alltoallNodes(k *call) {
	c, members := k.comm, k.members()
	local := c.ranksOn(c.node)
	k.asLeader()
	for first := 1; first < k.size && k.err == nil; first += window {
		mark, last := len(k.blocks), min(first+window, k.size)
		var inbound [window]xdev.Buffer
		for step := first; step < last; step++ {
			from := k.ahead(-step)
			inbound[step-first] = xdev.Contiguous(k.scratch(len(c.ranksOn(from)) * members * k.Size))
			k.recv(from, inbound[step-first])
		}
		for step := first; step < last; step++ {
			to := c.ranksOn(k.ahead(step))
			out := xdev.Contiguous(k.scratch(len(to) * members * k.Size))
			for member := range members {
				for i, rank := range to {
					xdev.Copy(k.block(out, member*len(to)+i), k.block(k.sendOf(member), rank))
				}
			}
			k.send(k.ahead(step), out)
		}
		k.wait()
		for step := first; step < last && k.err == nil; step++ {
			for i, rank := range c.ranksOn(k.ahead(-step)) {
				for member := range members {
					xdev.Copy(k.block(k.recvOf(member), rank), k.block(inbound[step-first], i*members+member))
				}
			}
		}
		k.releaseScratch(mark)
	}
	for member, rank := range local {
		for from, source := range local {
			xdev.Copy(k.block(k.recvOf(member), source), k.block(k.sendOf(from), rank))
		}
	}
}
