package coll

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A team is where the ranks of a communicator that share a heap meet, in blocking
// calls. Meetings are numbered by phase. At a call's first, each member publishes its
// buffers in a slot; from then until the call's last, the others may use them.
//
// A rank that gives up must not leave while its buffers can be touched. So it
// sets broken and then looks whether all have arrived, while a rank that finds
// that all have arrived then looks at broken. So either the rank that gives up sees that
// all have come and stays to the end, or the others see broken and touch nothing.
type team struct {
	members    []member
	pollsSlots bool // ranks read each other's slots, rather than count arrivals
	spins      bool
	broken     atomic.Bool
	failure    atomic.Pointer[error] // from work done for all; the communicator is revoked too
	signal     wait.Signal
	cells      *cells // set by the first member, between two collectives
	_          cpu.CacheLinePad
	count      atomic.Uint64 // arrivals, in all phases
	_          cpu.CacheLinePad
	passed     atomic.Uint64 // the phase that the last to arrive has ended
	// The last to arrive at a call's first meeting writes these before passed.
	refused bool // the call has failed, and has no further meeting
	unit    int  // common to the members, for a user's operation
	_       cpu.CacheLinePad
}

// maxPolledSlots is the largest team in which reading every slot beats one counter.
const maxPolledSlots = 8

// A member uses its slots in turn: one may be read until all are in the next phase.
type member [2]slot

// maxInline is the most data that goes in a slot, where its first bytes share the flag's cache line.
const maxInline = 152

type slot struct {
	phase      atomic.Uint64
	signature  signature
	inline     [maxInline]byte
	unit       int // the next fields start a cache line, with or without an allocation header
	send, recv xdev.Buffer
	result     *splitResult
	_          [24]byte // to a whole number of cache lines
}

func newTeam(size int, spins bool) *team {
	return &team{members: make([]member, size), pollsSlots: spins && size <= maxPolledSlots, spins: spins}
}

// meeting is a call's part in its team.
type meeting struct {
	entered              uint64       // the phase whose slots hold the call's buffers, or 0
	inline               bool         // the slots hold copies of the data to send
	ownSend, ownRecv     *xdev.Buffer // what it published: its Send and Recv, or those below
	otherSend, otherRecv xdev.Buffer
}

// slot returns what a member published when it entered.
func (k *call) slot(member int) *slot { return &k.comm.team.members[member][k.entered%2] }

func (k *call) members() int { return len(k.comm.team.members) }

// dataOf returns the contiguous data that a member published.
func (k *call) dataOf(member int) []byte {
	switch {
	case member == k.comm.member: // reading its own slot would fetch the line back from another core
		return k.ownSend.Data
	case k.inline:
		return k.slot(member).inline[:]
	}
	return k.slot(member).send.Data
}

// fetch copies n bytes from an offset in the data that a member published, to one in dst.
func (k *call) fetch(dst *xdev.Buffer, to, member, from, n int) {
	switch {
	case member == k.comm.member:
		move(dst, to, k.ownSend, from, n)
	case k.inline:
		move(dst, to, &xdev.Buffer{Data: k.slot(member).inline[:]}, from, n)
	default:
		move(dst, to, &k.slot(member).send, from, n)
	}
}

// recvOf returns the buffer that a member published for the result.
func (k *call) recvOf(member int) *xdev.Buffer {
	if member == k.comm.member {
		return k.ownRecv
	}
	return &k.slot(member).recv
}

func sameBuffer(a, b *xdev.Buffer) bool {
	return len(a.Data) == len(b.Data) && (len(a.Data) == 0 || &a.Data[0] == &b.Data[0]) &&
		a.Layout == b.Layout && a.Offset == b.Offset && a.Len == b.Len
}

// publish fills the member's slot for a new phase.
func (k *call) publish(s *step) {
	k.comm.phase++
	k.entered, k.inline = k.comm.phase, s.inline
	own := k.slot(k.comm.member)
	k.ownSend, k.ownRecv = k.published(&s.a, &k.otherSend), k.published(&s.b, &k.otherRecv)
	switch {
	case k.inline && s.a.len == 0:
	case k.inline && k.ownSend.Layout == nil:
		copy(own.inline[:], k.ownSend.Data)
	case k.inline:
		xdev.Copy(xdev.Contiguous(own.inline[:]), *k.ownSend)
	case !sameBuffer(&own.send, k.ownSend) || !sameBuffer(&own.recv, k.ownRecv) || own.result != k.result:
		// Programs reuse their buffers, and what is not rewritten stays in the others' caches.
		own.send, own.recv, own.result = *k.ownSend, *k.ownRecv, k.result
	}
	if own.signature.set(&k.signature); k.Op.User != nil {
		own.unit = k.unit
	}
}

// published returns the buffer that r names, which it puts in room unless it is the call's own.
func (k *call) published(r *ref, room *xdev.Buffer) *xdev.Buffer {
	switch {
	case r.space == inSend && r.len == k.Send.Len:
		return &k.Send
	case r.space == inRecv && r.len == k.Recv.Len:
		return &k.Recv
	}
	*room = k.buffer(r)
	return room
}

// unpublish keeps the slot from holding large slices back from the collector.
func (k *call) unpublish() {
	if k.err == nil && len(k.ownSend.Data)+len(k.ownRecv.Data) > 64<<10 {
		own := k.slot(k.comm.member)
		own.send, own.recv = xdev.Buffer{}, xdev.Buffer{}
	}
	k.otherSend.Data, k.otherRecv.Data = nil, nil
}

// enter is a call's first meeting, at which the members also compare their calls.
// If none will touch another's buffers, because it failed, the call ends here.
func (k *call) enter(s *step) {
	t := k.comm.team
	if k.err != nil { // from messages before the meeting, which the others may have got through
		t.broken.Store(true)
	}
	if t.broken.Load() {
		k.giveUp()
		return
	}
	k.publish(s)
	last := k.arrive()
	if len(t.members) > 1 {
		k.countShared()
	}
	switch {
	case last:
		k.compareCalls()
		if k.checkIntact(); s.count > 0 {
			t.unit = k.unit
			return // elected, and doRelease ends the meeting
		}
		t.refused, t.unit = k.err != nil, k.unit
		if t.pass(k.comm.phase); k.err != nil {
			k.steps = nil
		}
	case !k.passesSoon() && !k.awaitEntry():
	case t.pollsSlots:
		// All see the same slots, so all leave here if they disagree.
		if k.compareCalls(); k.err != nil {
			k.steps = nil
		} else if !k.inline {
			k.checkIntact()
		} else if s.task != nil {
			s.task(k, s, k.comm.member)
		}
	case t.refused:
		k.adoptError()
		k.steps = nil
	default:
		k.steps, k.unit = k.steps[s.count:], t.unit
	}
}

// countShared counts a call that moves its data through shared memory, as one message each way.
// It comes just after the rank's arrival, when there is little to do but wait for the others.
func (k *call) countShared() {
	sent, received := k.Send.Len, k.Recv.Len
	if k.Kind == Bcast && k.Root == k.comm.Rank {
		sent, received = received, 0
	}
	k.comm.Endpoint.Count(xdev.Tally{Messages: 1, Bytes: int64(sent)}, xdev.Tally{Messages: 1, Bytes: int64(received)})
}

// awaitEntry reports false if the rank gave up before all had arrived.
func (k *call) awaitEntry() bool {
	c, t := k.comm, k.comm.team
	done := false
	c.Endpoint.Await(&t.signal, false, k.cancel, func() bool {
		done = k.passed()
		return done || t.broken.Load() || c.Endpoint.Check(c.Context) != nil
	})
	if done {
		return true
	}
	t.broken.Store(true)
	t.signal.Notify()
	if t.pollsSlots && k.passed() || !t.pollsSlots && t.count.Load() >= c.phase*uint64(len(t.members)) {
		k.awaitPass()
		return true
	}
	k.giveUp()
	return false
}

// giveUp leaves a broken team for good, without holding up those still in it.
func (k *call) giveUp() {
	k.comm.team.leave(k.comm.member)
	k.fail(k.brokenCause())
	k.steps = nil
}

// gone is set in the phases of a member that gave up. It lets every wait pass,
// and the bits below it still say which call the slot describes.
const gone = 1 << 63

func (t *team) leave(member int) {
	for i := range t.members[member] {
		t.members[member][i].phase.Or(gone)
	}
	t.signal.Notify()
}

// brokenCause says why a member gave up.
func (k *call) brokenCause() error {
	if err := k.comm.Endpoint.Check(k.comm.Context); err != nil {
		return err
	}
	return xdev.ErrRevoked
}

// arrive reports whether the caller is the last in a team that counts.
func (k *call) arrive() bool {
	c, t := k.comm, k.comm.team
	if !t.pollsSlots {
		return t.count.Add(1) == c.phase*uint64(len(t.members))
	}
	t.members[c.member][c.phase%2].phase.Store(c.phase)
	t.signal.Notify()
	return false
}

func (t *team) pass(phase uint64) {
	t.passed.Store(phase)
	t.signal.Notify()
}

func (k *call) passed() bool {
	c, t := k.comm, k.comm.team
	if !t.pollsSlots {
		return t.passed.Load() >= c.phase
	}
	for i := range t.members {
		if i != c.member && t.members[i][c.phase%2].phase.Load() < c.phase {
			return false
		}
	}
	return true
}

// meetingPolls is how often a rank that spins looks for the others before it makes progress too.
const meetingPolls = 512

func (k *call) passesSoon() bool {
	for polls := meetingPolls; !k.passed(); polls-- {
		if polls == 0 || !k.comm.team.spins {
			return false
		}
	}
	return true
}

// awaitPass cannot be left early. Cancelling revokes the communicator, which
// ends any wait of the rank that works for the team.
func (k *call) awaitPass() {
	for cancel := k.cancel; !k.passesSoon() && !k.comm.Endpoint.Await(&k.comm.team.signal, false, cancel, k.passed); cancel = nil {
		k.comm.Revoke()
	}
}

// compareCalls fails the call if the members did not all make the same one. It also finds their common unit.
func (k *call) compareCalls() {
	c := k.comm
	for i := range c.team.members {
		if i == c.member {
			continue
		}
		theirs := k.slot(i)
		if c.team.pollsSlots && theirs.phase.Load()&^gone != k.entered { // it gave up before this call
			k.failTeam(k.brokenCause())
			return
		}
		if !theirs.signature.equal(&k.signature) {
			if err := signaturesDiffer(k.signature, theirs.signature, c.Rank, c.ranksOf(c.process)[i]); err != nil {
				c.team.broken.Store(true)
				k.failTeam(err)
				return
			}
		}
		if k.Op.User != nil && theirs.unit != k.unit {
			k.unit = CommonUnit(k.unit, max(1, theirs.unit))
		}
	}
}

// checkIntact fails the call if a member has given up, and may have taken its buffers back.
func (k *call) checkIntact() {
	if k.comm.team.broken.Load() {
		k.failTeam(k.brokenCause())
	}
}

func (k *call) failTeam(err error) {
	k.comm.team.failure.CompareAndSwap(nil, &err)
	k.fail(err)
}

// adoptError fails this call if another member failed its share.
func (k *call) adoptError() {
	if err := k.comm.team.failure.Load(); err != nil {
		k.fail(*err)
	}
}

// sync is a later meeting of a call. A call that has failed still comes to it.
func (k *call) sync(s *step) {
	c := k.comm
	if k.err != nil {
		k.failTeam(k.err)
	}
	c.phase++
	if !k.arrive() {
		k.awaitPass()
		k.steps = k.steps[s.count:]
	} else if s.count == 0 {
		c.team.pass(c.phase)
	}
	k.adoptError()
}

// release ends the meeting that elected this rank.
func (k *call) release() {
	c := k.comm
	if k.err != nil {
		k.failTeam(k.err)
	}
	if c.phase == k.entered {
		c.team.refused = k.err != nil
	}
	c.team.pass(c.phase)
}

func (k *call) actAsLeader() {
	c := k.comm
	if k.rank = c.leaders[c.process]; k.rank != c.Rank {
		k.endpoint = c.Endpoint.Process().Endpoint(c.Group.Rank(k.rank))
	}
}
