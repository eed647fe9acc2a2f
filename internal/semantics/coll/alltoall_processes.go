package coll

// Alltoall with one message between two processes, in place of one for each pair of
// their ranks. One member packs and unpacks for its team, so every byte is copied twice
// more, which pays only for small blocks. P/maxInFlight steps for P processes.
func alltoallProcesses(p planner) {
	c, blockLen := p.comm, p.blockLen
	members, largest := len(c.team.members), 0
	for process := range c.leaders {
		largest = max(largest, len(c.ranksOf(process)))
	}
	p.lead(p.enterStep(), func() {
		s := p.stage
		s.view = view{rank: c.process, size: len(c.leaders), ranks: c.leaders, rootRank: c.leaders[0]}
		width, room := min(maxInFlight, s.size-1), largest*members*blockLen
		outbound, inbound := s.temporary(width*room), s.temporary(width*room)
		s.repeat(ceilDiv(s.size-1, width), func(s stage, turn int) {
			first := 1 + turn*width
			end := min(first+width, s.size)
			message := func(area ref, distance, process int) ref {
				return area.slice((distance-first)*room, len(c.ranksOf(process))*members*blockLen)
			}
			for d := first; d < end; d++ {
				s.recv(s.ahead(-d), message(inbound, d, s.ahead(-d)))
			}
			for d := first; d < end; d++ {
				s.add(step{action: doTask, task: packForProcess, peer: s.ahead(d), a: message(outbound, d, s.ahead(d))})
				s.send(s.ahead(d), message(outbound, d, s.ahead(d)))
			}
			s.wait()
			for d := first; d < end; d++ {
				s.add(step{action: doTask, task: unpackFromProcess, peer: s.ahead(-d), a: message(inbound, d, s.ahead(-d))})
			}
		})
		p.allShares(workShare{task: alltoallShare})
	})
}

// packForProcess fills the step's a with the members' blocks for the process that is its peer.
func packForProcess(k *call, s *step, _ int) {
	out, to := k.buffer(&s.a), k.comm.ranksOf(s.peer)
	for member := range k.members() {
		for i, rank := range to {
			k.fetch(&out, (member*len(to)+i)*k.Size, member, rank*k.Size, k.Size)
		}
	}
}

func unpackFromProcess(k *call, s *step, _ int) {
	in, members := k.buffer(&s.a), k.members()
	for i, rank := range k.comm.ranksOf(s.peer) {
		for member := range members {
			move(k.recvOf(member), rank*k.Size, &in, (i*members+member)*k.Size, k.Size)
		}
	}
}
