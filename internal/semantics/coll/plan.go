package coll

import (
	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/data/kernel"
)

// A planner makes the schedule of one call. Its stage is the call as a whole, until
// run hands a part of it to an algorithm. Only the planner consults the tables.
type planner struct {
	stage
	comm *Comm
}

// plan appends the steps of k to b.
func plan(b *builder, k *call) {
	c := k.comm
	p := planner{comm: c, stage: stage{
		builder: b, view: view{rank: c.Rank, size: c.Group.Size(), root: k.Root}, kind: k.Kind, blockLen: k.Size,
		in: ref{len: k.Send.Len, space: inSend}, out: ref{len: k.Recv.Len, space: inRecv},
	}}
	p.nameBlocks(k)
	result := p.out
	if k.Op.Builtin == kernel.Avg {
		p.add(step{action: doTask, task: widenElements})
	}
	p.prepareBuffers(k)
	switch blocking := k.blocking && !c.force.flat; {
	case k.Kind == split:
		p.split()
	case c.Boundary != 0 && k.Kind >= Bcast && k.Kind <= ReduceScatter:
		p.betweenGroups()
	case c.Boundary != 0 && k.Varying:
		exchange(p.stage)
	case c.Boundary != 0 || c.force.flat || !p.mayRegroup():
		p.flat(k)
	case blocking && len(c.leaders) == 1 && inHeap[k.Kind] != nil && p.isPair():
		p.inPair(inHeap[k.Kind])
	case blocking && len(c.leaders) == 1 && inHeap[k.Kind] != nil:
		inHeap[k.Kind](p)
	case k.Kind == Alltoall:
		p.alltoall(k)
	case inHeap[k.Kind] == nil || len(c.hostLeaders) == p.size:
		p.flat(k)
	case blocking && len(c.leaders) < p.size:
		p.overTeams()
	default:
		p.overLevels(heapLevel)
	}
	if k.Op.Builtin == kernel.Avg && p.out.len > 0 {
		p.wait()
		p.add(step{action: doTask, a: p.out, task: finishMeans})
	}
	if k.Kind.Reduces() && k.Recv.Layout != nil {
		p.copy(result, p.out)
	}
}

// nameBlocks says how the buffers are cut into blocks.
func (p *planner) nameBlocks(k *call) {
	switch kind := k.Kind; {
	case kind == ReduceScatter && k.Varying:
		p.cut = k.blockArgs.Sends.start
	case kind == ReduceScatter:
		p.blockLen = k.Recv.Len
	case !k.Varying:
	case kind == Exchange || kind == Alltoallv || p.comm.Boundary != 0:
		p.in, p.out = ref{space: inSendBlock}, ref{space: inRecvBlock}
	case kind == Scatter && p.rank == p.root:
		p.in = ref{space: inSendBlock}
	case kind == Allgatherv || kind == Gather && p.rank == p.root:
		p.out = ref{space: inRecvBlock}
	}
	if k.Varying && (k.Kind == Gather || k.Kind == Allgatherv) && !p.in.isBlock() {
		p.in = ref{space: wholeSend}
	} else if k.Varying && k.Kind == Scatter && !p.out.isBlock() {
		p.out = ref{space: wholeRecv}
	}
}

// prepareBuffers gives algorithms what they may assume: a reduction's elements are
// contiguous, an Alltoall's buffers are apart, and in a call in place, in is the same ref as out or its block.
func (p *planner) prepareBuffers(k *call) {
	pack := func() {
		packed := p.temporary(p.in.len)
		p.copy(packed, p.in)
		p.in = packed
	}
	switch kind := k.Kind; {
	case kind.Reduces():
		if k.Recv.Layout != nil {
			p.out = p.temporary(p.out.len)
		}
		if k.Send.Layout != nil {
			pack()
		} else if k.InPlace && kind != ReduceScatter {
			p.in = p.out
		}
	case !k.InPlace:
	case kind == Alltoall:
		pack()
	case kind == Alltoallv || kind == Exchange:
		p.add(step{action: doTask, task: copySends})
	case kind == Scatter:
		p.out = p.block(p.in, p.rank)
	default:
		p.in = p.block(p.out, p.rank)
	}
}

// longestChain is the most floats of 16 bits that are added one after another. The error grows
// with the length of such a chain, and only with the depth of a tree.
const longestChain = 4

// mayRegroup reports whether a reduction may follow the placement, rather than tree.go.
func (p planner) mayRegroup() bool {
	op := p.shape.op
	if op == roundingOp && half.Is(p.shape.typ.Kind()) && p.comm.Group.Size() > longestChain {
		return false
	}
	return op == exactOp || !p.comm.Reproducible && (p.comm.consecutive || op != orderedUserOp)
}

// run plans one stage over messages.
func (p planner) run(s stage, kind Kind, in, out ref) {
	s.kind, s.in, s.out = kind, in, out
	planner{s, p.comm}.choose(overMessages[kind]).plan(s)
}

// runAtTop is run for a stage that spans all the communicator's processes.
func (p planner) runAtTop(s stage, kind Kind, in, out ref) {
	s.kind, s.in, s.out = kind, in, out
	switch top := (planner{s, p.comm}); {
	case p.comm.cells == nil || p.shape.flags&isBlocking == 0 || !usesCells(p.shape.kind):
		p.run(s, kind, in, out)
	case p.isPair():
		top.inPair(planner.inCells)
	default:
		top.inCells()
	}
}

func (p planner) inCells() {
	p.usesCells = true
	if a := p.choose(inCells[p.kind]); a != nil {
		a.plan(p.stage)
		return
	}
	barrierCells(p.stage) // ranks that differ in size find out here
	p.run(p.stage, p.kind, p.in, p.out)
}

// flat plans the call as one stage of all its ranks.
func (p planner) flat(k *call) {
	if p.comm.Boundary == 0 && p.size > 1 && len(p.comm.leaders) == p.size && p.mayRegroup() && p.planInLibrary(k) {
		return
	}
	p.run(p.stage, p.kind, p.in, p.out)
}

// hostsBlock is the largest block, and hostsMemory the most memory, for which one rank exchanges for its whole host.
const hostsBlock, hostsMemory = 1 << 10, 4 << 20

func (p planner) alltoall(k *call) {
	c := p.comm
	hosts, processes := len(c.hostLeaders), len(c.leaders)
	teams := k.blocking && processes < p.size
	if hosts > 1 && (hosts < processes || !teams && hosts < p.size) && c.consecutive {
		if p.blockLen <= hostsBlock && p.in.len*c.largestHost() <= hostsMemory {
			alltoallHosts(p)
			return
		}
		empty := p // ranks that differ in size find out here
		empty.blockLen, empty.in, empty.out = 0, p.in.slice(0, 0), p.out.slice(0, 0)
		alltoallHosts(empty)
	}
	switch {
	case teams && p.blockLen <= alltoallCombine:
		alltoallProcesses(p)
	case teams:
		barrierHeap(p) // members that differ in size find out here
		p.run(p.stage, Alltoall, p.in, p.out)
	case hosts == 1 && processes == p.size:
		p.runAtTop(p.stage, Alltoall, p.in, p.out)
	default:
		p.flat(k)
	}
}

func (pl *Placement) largestHost() (ranks int) {
	for host := range pl.hostLeaders {
		ranks = max(ranks, pl.starts[pl.hostStarts[host+1]]-pl.starts[pl.hostStarts[host]])
	}
	return ranks
}

// overTeams plans a blocking call whose heap level is the team's. One member then
// takes the levels above for its process, working in the root's buffer or else the first member's.
func (p planner) overTeams() {
	c, above := p.comm, p
	rootProcess, holder := c.locate(p.root)
	if rootProcess != c.process || p.kind != Bcast && p.kind != Reduce {
		holder = 0
	}
	if p.kind == Reduce && rootProcess != c.process && c.member == 0 {
		p.out = p.temporary(p.in.len)
	}
	before, after := workShare{holder: holder}, workShare{copyFromHolder, holder}
	above.rank, above.root = c.leaders[c.process], c.leaders[rootProcess]
	above.out = memberRecv(holder, max(p.in.len, p.out.len))
	above.in = above.out
	switch p.kind {
	case Barrier:
		after.task = nil
	case Reduce:
		before.task, after.task = foldToHolder, nil
	case Allreduce:
		before.task = foldToHolder
	default:
	}
	p.aroundTeam(before, func() { above.overLevels(hostLevel) }, after)
}
