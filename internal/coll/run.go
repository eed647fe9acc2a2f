package coll

import (
	"errors"

	"github.com/mpjgo/mpj/internal/transport/p2p"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A call is one collective at one rank: its arguments, and how far its schedule has
// run. Its first error sticks, and from then on it only waits for what it has begun.
type call struct {
	Args
	comm      *Comm
	schedule  *schedule
	tag       int
	signature signature
	blocking  bool
	cancel    <-chan struct{} // of a blocking call
	err       error

	steps []step // those still to take, of the schedule or of a loop's turn
	loop  loop
	// endpoint and rank are whom the call sends and receives as: its own rank, or
	// the leader of its process while it works for the team.
	endpoint     *xdev.Endpoint
	rank         int
	unit         int // see builder
	sends, recvs []*xdev.Request
	scratch      []scratch

	meeting
	async    *async // nil if blocking
	parts    *Parts // kept from call to call, and valid if Varying
	sending  *Blocks
	copies   Blocks // of the blocks to send, in place
	unrolled builder
}

// A loop is a doRepeat in progress.
type loop struct {
	step  *step
	turn  int
	after []step
}

// prepare gives the call its arguments, its place in the communicator's order, and
// its schedule. The caller holds c.busy.
func (k *call) prepare(c *Comm, args *Args, parts *Parts) {
	k.Args, k.tag = *args, c.sequence
	if k.comm == nil {
		k.comm = c
	}
	if args.Varying {
		if k.parts == nil {
			k.parts = new(Parts)
		}
		*k.parts = *parts
	}
	s := &k.signature
	s.typ, s.size, s.root, s.kind, s.op, s.history = args.Type, args.Size, int32(args.Root), args.Kind, uint8(args.Op.Builtin), c.history
	if c.Boundary != 0 { // the groups' roots and sizes need not agree
		s.root, s.size = 0, 0
	} else if args.Kind == Gather || args.Kind == Scatter { // each message's length is checked
		if s.size = 0; args.Varying && len(c.leaders) > gatherMany {
			s.op = varyingForm // it takes no tree, and so cannot meet the plain form
		}
	}
	c.sequence, c.history = c.sequence+1, s.nextHistory()
	if c.counters.Load() != 0 {
		c.begun.Store(int64(c.sequence))
	}
	k.schedule = c.schedules.find(k)
	if c.cells != nil && c.member == 0 && !k.schedule.usesCells {
		c.cells.bypass(k)
	}
}

// rewind makes the call ready to run, or sets its error.
func (k *call) rewind() {
	k.toFirstStep()
	k.err = k.endpoint.Check(k.comm.Context)
}

func (k *call) toFirstStep() {
	c := k.comm
	k.steps, k.loop.step, k.endpoint, k.rank, k.entered = k.schedule.steps, nil, c.Endpoint, c.Rank, 0
	if k.unit = k.Type.Size(); k.Op.User != nil {
		k.unit = max(k.unit, k.Op.Instance)
	}
	if k.Varying {
		k.sending = &k.parts.Sends
	}
}

// forget keeps a call that is over from holding the user's memory back from the collector.
func (k *call) forget() {
	if k.entered != 0 && !k.inline {
		k.unpublish()
	}
	k.Send.Data, k.Recv.Data, k.Op.User, k.result = nil, nil, nil, nil
	if k.Varying {
		*k.parts = Parts{}
	}
}

// advance takes steps, and reports whether it has taken the last. A blocking call
// always has. Any other stops where it would wait, and a completion resumes it.
func (k *call) advance() bool {
	for len(k.steps) > 0 || k.loop.step != nil && k.nextTurn() {
		s := &k.steps[0]
		if k.steps = k.steps[1:]; k.err != nil && s.action < doWait {
			continue
		}
		switch s.action {
		case doEnter:
			k.enter(s)
		case doSend:
			var b Block
			if k.address(&b, s); b.Peer >= 0 {
				k.sendBlock(&b)
			}
		case doRecv:
			var b Block
			if k.address(&b, s); b.Peer >= 0 {
				k.recvBlock(&b)
			}
		case doWait:
			if k.blocking {
				k.awaitTransfers()
			} else if !k.transfersDone() {
				return false
			}
		default:
			k.take(s)
		}
	}
	return true
}

// take takes a step that is no message.
func (k *call) take(s *step) {
	switch s.action {
	case doCopy:
		k.copy(&s.a, &s.b)
	case doCombine:
		k.combine(k.bytes(&s.a), k.bytes(&s.b), k.bytes(&s.c))
	case doTask:
		s.task(k, s, k.comm.member)
	case doTaskAll:
		for member := 0; member < k.members() && k.err == nil; member++ {
			s.task(k, s, member)
		}
	case doRepeat:
		k.loop = loop{step: s, after: k.steps}
		k.steps = nil
	case doMeetCells:
		k.comm.cells.meet(k)
	case doSync:
		k.sync(s)
	case doLead:
		k.actAsLeader()
	case doRelease:
		k.release()
	default:
	}
}

// nextTurn finds more steps in the loop or after it, and reports whether there are any.
func (k *call) nextTurn() bool {
	l, b := &k.loop, &k.unrolled
	if l.step == nil {
		return false
	}
	for l.turn < l.step.count && k.err == nil {
		b.steps, b.unit = b.steps[:0], k.unit
		l.step.body(b, l.turn)
		if l.turn++; len(b.steps) > 0 {
			k.steps = b.steps
			return true
		}
	}
	k.steps, l.step = l.after, nil
	return len(k.steps) > 0
}

// fail records err and revokes the communicator, which ends every wait on it.
func (k *call) fail(err error) {
	if k.err == nil {
		k.err = err
		k.comm.Revoke()
	}
}

func (k *call) envelope(source int, typ mpjbuf.Type) xdev.Envelope {
	return xdev.Envelope{Context: k.comm.Context + 1, Tag: k.tag, Type: typ, Source: int32(source), Stamp: k.signature.stamp()}
}

func (k *call) sendBlock(b *Block) {
	var o p2p.Options
	if !k.blocking {
		o.Then = k.async.sent
	}
	if r := p2p.Send(k.endpoint, k.comm.Group.Rank(b.Peer), k.envelope(k.rank, b.Type), &b.Buffer, o); r != nil {
		k.sends = append(k.sends, r)
	}
}

func (k *call) recvBlock(b *Block) {
	var o p2p.Options
	if !k.blocking {
		o.Then = k.async.received
	}
	k.recvs = append(k.recvs, p2p.Recv(k.endpoint, k.comm.Group.Rank(b.Peer), k.envelope(b.Peer, b.Type), &b.Buffer, o))
}

// awaitTransfers completes every transfer started, even after an error.
func (k *call) awaitTransfers() {
	for _, r := range k.recvs {
		_ = r.Wait(k.cancel) // checkReceived takes the error
		k.failUnlessNil(checkReceived(r))
	}
	for _, r := range k.sends {
		k.failUnlessNil(r.Wait(k.cancel))
	}
	k.releaseTransfers()
}

func (k *call) failUnlessNil(err error) {
	if err == nil {
		return
	}
	if errors.Is(err, xdev.ErrCancelled) {
		err = xdev.ErrRevoked
	}
	k.fail(err)
}

func (k *call) releaseTransfers() {
	for _, r := range k.recvs {
		r.Release()
	}
	for _, r := range k.sends {
		r.Release()
	}
	k.recvs, k.sends = k.recvs[:0], k.sends[:0]
}
