package coll

// The heap level of a blocking call: the ranks of one process meet in their team
// and work on each other's slices, with no message and no intermediate copy. That
// takes one meeting for small data and two otherwise, and the work is spread evenly.

// soloLimit is the work, in bytes, below which waking the members a second time
// costs more than one of them doing it all.
const soloLimit = 64 << 10

// A workShare is each member's part of some work. Any member may do it.
type workShare struct {
	task task
	// holder is the member whose buffer has the data, or gets the result. It is the step's peer.
	holder int
}

func (p planner) ownShare(w workShare)  { p.addShare(doTask, w) }
func (p planner) allShares(w workShare) { p.addShare(doTaskAll, w) }

func (p planner) addShare(a action, w workShare) {
	if w.task != nil {
		p.add(step{action: a, task: w.task, peer: w.holder})
	}
}

func (p planner) enterStep() step { return step{action: doEnter, a: p.in, b: p.out} }

// lead plans a meeting, after which one member takes the steps of work while the others wait.
func (p planner) lead(meeting step, work func()) {
	if p.comm.team.spins {
		// It has to be the first member: it uses that rank's endpoint, which only one goroutine polls.
		if p.add(meeting); p.comm.member == 0 {
			work()
		}
		p.add(step{action: doSync})
		return
	}
	// The last to arrive is running already, and any other would have to be woken.
	at := len(p.steps)
	p.add(meeting)
	p.add(step{action: doLead})
	work()
	p.add(step{action: doRelease})
	p.steps[at].count = len(p.steps) - at - 1
}

// inHeap plans a collective whose ranks are all in the team. each is a member's share of the work.
// small takes its place if the data fits the slots, and writes only its own member's buffer.
func (p planner) inHeap(each, small workShare, work int) {
	switch t := p.comm.team; {
	case t.pollsSlots && p.in.len <= maxInline:
		p.add(step{action: doEnter, a: p.in, b: p.out, inline: true, task: small.task, peer: small.holder})
	case !t.spins && work <= soloLimit:
		p.lead(p.enterStep(), func() { p.allShares(each) })
	default:
		p.add(p.enterStep())
		p.ownShare(each)
		p.add(step{action: doSync})
	}
}

// aroundTeam plans the heap level of a collective that has other processes too:
// before for every member, then between as the process's leader, then after.
func (p planner) aroundTeam(before workShare, between func(), after workShare) {
	if members := len(p.comm.team.members); members == 1 || max(p.in.len, p.out.len)*members <= soloLimit {
		p.lead(p.enterStep(), func() {
			p.allShares(before)
			between()
			p.allShares(after)
		})
		return
	}
	p.add(p.enterStep())
	p.ownShare(before)
	if p.lead(step{action: doSync}, between); after.task != nil {
		p.ownShare(after)
		p.add(step{action: doSync})
	}
}

// memberRecv names the first n bytes of the buffer that a member published for the result.
func memberRecv(member, n int) ref { return ref{len: n, index: int32(member), space: inMemberRecv} }

// copyFromHolder gives a member the result that the holder has.
func copyFromHolder(k *call, s *step, member int) {
	if member != s.peer {
		move(k.recvOf(member), 0, k.recvOf(s.peer), 0, k.recvOf(s.peer).Len)
	}
}

func barrierHeap(p planner) {
	p.add(step{action: doEnter, inline: true, a: ref{space: inSend}, b: ref{space: inRecv}})
}
