package coll

import (
	"errors"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// A call is one collective at one rank: its arguments, and how far its schedule has
// run. Its first error sticks, and from then on it only waits for what it has begun.
type call struct {
	Args
	comm          *Comm
	schedule      *schedule
	env           xdev.Envelope // of its messages, but for the Source; the Tag is the call's number
	signature     signature
	blocking      bool
	stopsAtUserOp bool            // advance stops before a user's operation
	cancel        <-chan struct{} // of a blocking call
	err           error
	mean          *mean // of an Avg

	steps  []step // those still to take, of the schedule or of a loop's turn
	loop   loop
	manner xdev.Manner // of its receives
	// endpoint and rank are whom the call sends and receives as: its own rank, or
	// the leader of its process while it works for the team.
	endpoint        *xdev.Endpoint
	locked          bool // the call holds that endpoint's lock
	rank            int
	unit            int // see builder
	sends, recvs    []*xdev.Request
	scratch         []scratch
	hasLargeScratch bool             // some of scratch is too large to keep
	memory          [slots]raw.Place // see quick.go

	argsFrom *schedule // the schedule that restoreArgs last took Args and signature from, or nil

	meeting
	nativeCall            //nolint:unused,nolintlint // only in a build with an MPI library
	work        xdev.Work // the Async that this is part of, or nil if blocking
	async       *Async
	blockArgs   *BlockArgs // kept from call to call, and valid if Varying
	sending     *Blocks
	copies      *Blocks // of the blocks to send, in place; made on first use, like the next
	turnBuilder *builder
	merger      merger
}

// A loop is a doRepeat in progress.
type loop struct {
	step  *step
	turn  int
	after []step
}

// prepare gives the call its arguments, its place in the communicator's order, and
// its schedule. The caller holds busy.
func (k *call) prepare(args *Args, blockArgs *BlockArgs) {
	k.setArgs(args, blockArgs)
	k.memory[sendSlot], k.memory[recvSlot] = raw.SpanOf(k.Send.Data).Start, raw.SpanOf(k.Recv.Data).Start
	k.takeTurn(k.comm.schedules.find(k))
	k.signature = k.schedule.signature
	k.signature.history = k.history()
}

func (k *call) setArgs(args *Args, blockArgs *BlockArgs) {
	if k.Args, k.argsFrom = *args, nil; args.Varying {
		if k.blockArgs == nil {
			k.blockArgs = new(BlockArgs)
		}
		*k.blockArgs = *blockArgs
	}
	if args.Op.Builtin == kernel.Avg {
		k.becomeSum()
	}
}

// init readies a zero call for its first use.
func (k *call) init(c *Comm, blocking bool) {
	k.comm, k.endpoint, k.rank, k.env.Context, k.memory[noSlot] = c, c.Endpoint, c.Rank, c.Context+1, noMemory
	if k.blocking, k.manner = blocking, xdev.Filling; blocking {
		k.manner |= xdev.Patient
	}
}

// takeTurn gives the call its schedule, and the next place in the communicator's order.
func (k *call) takeTurn(s *schedule) {
	c := k.comm
	k.env.Tag, k.env.Stamp = c.sequence, s.stamp^uint32(c.history)
	c.sequence, c.history = c.sequence+1, s.signature.after(c.history)
	if s != k.schedule || c.counters.Load() != 0 || s.bypasses {
		k.announceTurn(s)
	}
}

// history returns the hash of the communicator's collectives before this one. See signature.
func (k *call) history() uint16 { return uint16(k.env.Stamp ^ k.schedule.stamp) }

// announceTurn is the rare part of takeTurn: a new schedule, or others that must hear of the call.
func (k *call) announceTurn(s *schedule) {
	c := k.comm
	if s != k.schedule {
		k.bind(s)
	}
	if c.counters.Load() != 0 {
		c.begun.Store(int64(c.sequence))
	}
	if s.bypasses {
		c.cells.bypass(k)
	}
}

func (k *call) toFirstStep() {
	c := k.comm
	k.steps, k.loop.step, k.endpoint, k.rank, k.entered = k.schedule.steps, nil, c.Endpoint, c.Rank, 0
	if k.unit = k.Type.Size(); k.Op.User != nil {
		k.unit = max(k.unit, k.Op.Instance)
	}
	if k.Varying {
		k.sending = &k.blockArgs.Sends
	}
}

// forget keeps a call that is over from holding the user's memory back from the collector.
func (k *call) forget() {
	if k.entered != 0 && !k.inline {
		k.unpublish()
	}
	if k.mean != nil {
		k.mean = nil
	}
	if k.merger.dst != nil {
		k.merger = merger{}
	}
	k.forgetSlices()
	k.Send.Data, k.Recv.Data, k.Op.User, k.result, k.endpoint, k.rank = nil, nil, nil, nil, k.comm.Endpoint, k.comm.Rank
	if k.Varying {
		*k.blockArgs = BlockArgs{}
	}
}

// lock and unlock may be called twice in a row. A call keeps the lock from one message to the next, unless a step between takes long.
func (k *call) lock() {
	if !k.locked {
		k.takeLock()
	}
}

func (k *call) takeLock() {
	k.endpoint.Lock()
	k.locked = true
}

func (k *call) unlock() {
	if k.locked {
		k.locked = false
		k.endpoint.Unlock()
	}
}

// check is Endpoint.Check for the call's communicator.
func (k *call) check() error {
	if k.locked {
		return k.endpoint.CheckLocked(k.comm.Context)
	}
	return k.endpoint.Check(k.comm.Context)
}

// advance takes steps, and reports whether it has taken the last. A blocking call always
// has. Any other stops where it would wait, with the lock held, and a completion resumes it.
// With stopsAtUserOp it also stops before a user's operation, and its caller has to queue it.
func (k *call) advance() bool {
	for len(k.steps) > 0 || k.loop.step != nil && k.nextTurn() {
		if k.steps[0].quick != notQuick && k.err == nil { // so it is none of a loop's
			k.lock()
			if k.steps = k.schedule.steps[k.takeQuick(len(k.schedule.steps)-len(k.steps)):]; len(k.steps) == 0 {
				continue
			}
		}
		s := &k.steps[0]
		if k.stopsAtUserOp && s.action == doCombine && k.err == nil {
			k.lock()
			return false
		}
		if k.steps = k.steps[1:]; k.err != nil && s.action < doWait {
			continue
		}
		switch s.action {
		case doSend:
			var b Block
			if k.address(&b, s); b.Peer >= 0 {
				k.sendBlock(&b)
			}
		case doRecv:
			var b Block
			if k.address(&b, s); b.Peer >= 0 && (s.quick != notQuick || s.count != 0 || !k.takeBlock(&b)) {
				k.recvBlock(&b, k.mergerFor(s))
			}
		case doWait:
			if len(k.recvs)+len(k.sends) == 0 {
				continue
			}
			if k.blocking {
				k.awaitTransfers()
			} else if !k.async.transfersDone() {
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
	if s.action != doCopy && (s.action != doCombine || s.a.len > xdev.MaxFrame || k.Op.User != nil) {
		k.unlock()
	}
	switch s.action {
	case doCopy:
		k.copy(&s.a, &s.b)
	case doCombine:
		if !k.isMerged(s) {
			k.combine(k.bytes(&s.a), k.bytes(&s.b), k.bytes(&s.c))
		}
	case doEnter:
		k.enter(s)
	case doTask, doAlways:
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
	l := &k.loop
	if l.step == nil {
		return false
	}
	if k.turnBuilder == nil {
		k.turnBuilder = new(builder)
	}
	b := k.turnBuilder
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
		k.unlock()
		k.comm.Revoke()
	}
}

func (k *call) setEnvelope(env *xdev.Envelope, source int, typ datatype.Type) {
	env.Context, env.Tag, env.Type, env.Source, env.Stamp = k.env.Context, k.env.Tag, typ, int32(source), k.env.Stamp
}

func (k *call) sendBlock(b *Block) {
	var env xdev.Envelope
	k.setEnvelope(&env, k.rank, b.Type)
	k.lock()
	if r := p2p.SendLocked(k.endpoint, k.comm.Group.Rank(b.Peer), &env, &b.Buffer, p2p.Options{Work: k.work}); r != nil {
		k.sends = append(k.sends, r)
	}
}

// takeBlock is a receive that needs no request, if a wait follows and its message is at hand. It reports whether that was so.
func (k *call) takeBlock(b *Block) bool {
	if b.Layout != nil || len(k.steps) == 0 || k.steps[0].action != doWait {
		return false
	}
	var env xdev.Envelope
	k.setEnvelope(&env, b.Peer, b.Type)
	k.lock()
	return k.endpoint.TakeLocked(k.comm.Group.Rank(b.Peer), &env, b.Data, k.manner) >= 0
}

func (k *call) recvBlock(b *Block, merger xdev.Merger) {
	var env xdev.Envelope
	k.setEnvelope(&env, b.Peer, b.Type)
	k.lock()
	r := p2p.NewRequestLocked(k.endpoint, k.comm.Group.Rank(b.Peer), &env, &b.Buffer, p2p.Options{Work: k.work})
	k.recvs, r.Merger = append(k.recvs, r), merger
	k.endpoint.RecvLocked(r)
}

// awaitTransfers completes every transfer started, even after an error.
func (k *call) awaitTransfers() {
	for _, r := range k.recvs {
		if k.lock(); !r.Done() {
			r.WaitLocked(k.cancel)
		}
		k.failUnlessNil(checkReceived(r))
	}
	for _, r := range k.sends {
		if k.lock(); !r.Done() {
			r.WaitLocked(k.cancel)
		}
		k.failUnlessNil(r.Err())
	}
	k.releaseTransfers()
}

// failUnlessNil is fail for the result of a transfer. One that was cancelled revokes the communicator, and says so.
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
	k.lock()
	for _, r := range k.recvs {
		r.ReleaseLocked()
	}
	for _, r := range k.sends {
		r.ReleaseLocked()
	}
	k.recvs, k.sends = k.recvs[:0], k.sends[:0]
}
