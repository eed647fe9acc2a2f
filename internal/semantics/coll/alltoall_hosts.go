package coll

// Alltoall with one message between two hosts, over messages alone. The ranks of a
// host, which must be consecutive, hand their whole buffers to the first, which
// exchanges with the other hosts and hands the results back. 2 + H/maxInFlight steps for H
// hosts, and the first of m ranks copies mn bytes four times, so blocks must be small.
func alltoallHosts(p planner) {
	c, s := p.comm, p.stage
	firstRank := func(host int) int { return c.starts[c.hostStarts[host]] }
	first, whole := firstRank(c.host), s.in.len
	local := firstRank(c.host+1) - first
	if s.rank != first {
		s.shift(first, s.in, first, s.out)
		return
	}
	// rows holds each local rank's buffer. outbound and inbound hold the same blocks, grouped by remote host.
	rows, outbound, inbound := s.temporary(local*whole), s.temporary(local*whole), s.temporary(local*whole)
	row := func(i int) ref { return rows.slice(i*whole, whole) }
	forHost := func(area ref, host int) ref {
		return area.slice(firstRank(host)*local*s.blockLen, (firstRank(host+1)-firstRank(host))*local*s.blockLen)
	}
	s.copy(row(0), s.in)
	s.repeat(local-1, func(s stage, i int) { s.recv(first+1+i, row(1+i)) })
	s.wait()

	hosts := s
	hosts.view = view{rank: c.host, size: len(c.hostLeaders), ranks: c.hostLeaders, rootRank: c.hostLeaders[0]}
	hosts.repeat(hosts.size, func(s stage, distance int) {
		to, from := s.ahead(distance), s.ahead(-distance)
		out := forHost(outbound, to)
		for i := range local {
			s.copy(out.slice(i*out.len/local, out.len/local), s.blocks(row(i), firstRank(to), firstRank(to+1)))
		}
		if distance == 0 {
			s.copy(forHost(inbound, to), out)
			return
		}
		s.recv(from, forHost(inbound, from))
		if s.send(to, out); distance%maxInFlight == 0 {
			s.wait()
		}
	})
	s.wait()

	// inbound now has, for each source in turn, its blocks for the local ranks.
	s.repeat(s.size, func(s stage, source int) {
		for i := range local {
			s.copy(s.block(row(i), source), s.block(inbound, source*local+i))
		}
	})
	s.repeat(local-1, func(s stage, i int) { s.send(first+1+i, row(1+i)) })
	s.copy(s.out, row(0))
	s.wait()
}
