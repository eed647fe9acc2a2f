package coll

// Two ranks that share memory exchange short data in messages, which is quicker than a meeting. For
// longer data they exchange empty ones, and then meet. So each call that could meet begins with a message
// each way, and ranks that differ in their calls find out there.

// pairShort is the most bytes in a message for which that is quicker.
const pairShort = 2 << 10

// isPair reports whether the call is a blocking one between two such ranks.
func (p planner) isPair() bool {
	c := p.comm
	return c.Group.Size() == 2 && p.shape.flags&isBlocking != 0 && (c.cells != nil || len(c.leaders) == 1 && c.team.spins)
}

// inPair plans a pair's call, with meeting for its long form.
func (p planner) inPair(meeting func(planner)) {
	other, receives := 1-p.rank, (p.rank == p.root) == (p.kind == Reduce)
	oneWay := bcastBinomial
	if p.kind == Reduce {
		oneWay = reduceBinomial
	}
	switch {
	case p.shape.size > pairShort && p.kind != Bcast: // a Bcast is one message, which is copied the quickest way
		p.swap(other, ref{}, ref{})
		meeting(p)
	case p.kind != Bcast && p.kind != Reduce:
		p.run(p.stage, p.kind, p.in, p.out)
	case receives:
		p.send(other, ref{})
		oneWay(p.stage)
	default:
		oneWay(p.stage)
		p.recvWait(other, ref{})
	}
}
