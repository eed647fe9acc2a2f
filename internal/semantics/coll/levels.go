package coll

// A call that spans several levels climbs them. In each process, and then on each
// host, one rank gathers or reduces for the others. The top level does the collective
// itself, and the result comes back down. So each network carries a host's data once.

// A level is the ranks that talk to each other at one distance.
type level uint8

const (
	heapLevel    level = iota // the ranks of a process
	hostLevel                 // one rank from each process of a host
	networkLevel              // one rank from each host
)

// stageAt returns the stage of this rank's group at a level. Its root is the rank that
// goes on to the next: the call's root if that is in the group, and otherwise the first.
// For an Allgather, its cut gives the offset of each rank's blocks in the result, sorted by host and process.
func (p planner) stageAt(l level) stage {
	c, s, blockLen := p.comm, p.stage, p.blockLen
	rootProcess, rootMember := c.locate(p.root)
	rootHost, firstProcess := c.hostOf(rootProcess), c.hostStarts[c.host]
	var hasRoot bool
	switch l {
	case heapLevel:
		s.view, hasRoot = view{ranks: c.ranksOf(c.process), rank: c.member, root: rootMember}, rootProcess == c.process
		s.cut = func(i int) int { return (c.starts[c.process] + i) * blockLen }
	case hostLevel:
		s.view = view{ranks: c.leaders[firstProcess:c.hostStarts[c.host+1]], rank: c.process - firstProcess, root: rootProcess - firstProcess}
		s.cut, hasRoot = func(i int) int { return c.starts[firstProcess+i] * blockLen }, rootHost == c.host
	default:
		s.view, hasRoot = view{ranks: c.hostLeaders, rank: c.host, root: rootHost}, true
		s.cut = func(i int) int { return c.starts[c.hostStarts[i]] * blockLen }
	}
	if s.size, s.rootRank = len(s.ranks), p.root; !hasRoot {
		s.root, s.rootRank = 0, s.ranks[0]
	}
	return s
}

// topLevel returns the highest level that has more than one rank.
func (pl *Placement) topLevel() level {
	switch {
	case len(pl.hostLeaders) > 1:
		return networkLevel
	case len(pl.leaders) > 1:
		return hostLevel
	}
	return heapLevel
}

// overLevels plans a Barrier, Bcast, Reduce, Allreduce or Allgather from a level up.
// If that is above the heap, the caller acts for its team.
func (p planner) overLevels(from level) {
	switch p.kind {
	case Allgather:
		p.allgatherOverLevels(from)
	case Reduce:
		p.climb(from, p.in, p.accumulator())
	default:
		p.climb(from, p.in, p.out)
	}
}

// climb plans one level and those above it. in is what the level below has given
// this rank. out holds partial results on the way up, and the result on the way down.
func (p planner) climb(l level, in, out ref) {
	s := p.stageAt(l)
	if p.kind == Allgather {
		in = s.block(out, s.rank)
	}
	if l == p.comm.topLevel() {
		p.runAtTop(s, p.kind, in, out)
		return
	}
	if s.size > 1 && p.kind != Bcast {
		up := Reduce // a Barrier reduces 0 bytes
		if p.kind == Allgather {
			up = Gather
		}
		p.run(s, up, in, out)
		in = out
	}
	if s.rank == s.root {
		p.climb(l+1, in, out)
	}
	if s.size > 1 && p.kind != Reduce {
		p.run(s, Bcast, out, out)
	}
}

func (p planner) allgatherOverLevels(from level) {
	c, table := p.comm, p.out
	if !c.consecutive {
		table = p.temporary(p.out.len)
	}
	p.gatherTable(from, table)
	if result := p.out; !c.consecutive {
		p.repeat(p.size, func(s stage, i int) { s.copy(s.block(result, c.order[i]), s.block(table, i)) })
	}
}

// gatherTable fills table with every rank's block, in the placement's order.
func (p planner) gatherTable(from level, table ref) {
	c := p.comm
	if first := c.starts[c.process]; from == heapLevel {
		p.copy(p.block(table, first+c.member), p.in)
	} else {
		p.add(step{action: doTask, task: gatherMembers, a: p.blocks(table, first, c.starts[c.process+1])})
	}
	if p.kind = Allgather; from <= c.topLevel() {
		p.climb(from, ref{}, table)
	}
}
