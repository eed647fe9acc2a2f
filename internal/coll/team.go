package coll

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/xdev"
)

// A team is where the ranks of a communicator that share a heap meet. They go
// through numbered phases together. In the first of a collective each publishes
// its buffers in a slot; between that and the last, others may use them.
//
// A rank that gives up must not leave while its buffers can be touched. So it
// sets broken and then looks whether all have arrived, while a rank that finds
// that all have arrived then looks at broken. Either the first sees that it has
// to stay to the end, or the second sees that it must touch nothing.
type team struct {
	members []member
	flags   bool // ranks watch each other's slots, rather than count
	spins   bool
	broken  atomic.Bool
	failure atomic.Pointer[error] // from work done for all; the communicator is revoked too
	signal  xdev.Signal
	_       cpu.CacheLinePad
	count   atomic.Uint64 // arrivals, in all phases
	_       cpu.CacheLinePad
	passed  atomic.Uint64 // the phase that the last to arrive has ended
	refused bool          // it ended an entry with an error; written before passed
	_       cpu.CacheLinePad
}

// maxFlags is the largest team in which reading every slot beats one counter.
const maxFlags = 8

// A member uses its slots in turn: one may be read until all are in the next phase.
type member [2]slot

// maxInline is the most data that goes in a slot, where its first bytes share the flag's cache line.
const maxInline = 280

type slot struct {
	phase      atomic.Uint64
	signature  signature
	inline     [maxInline]byte
	_          [8]byte // the next fields start a cache line, with or without an allocation header
	send, recv xdev.Buffer
	result     *outcome
	_          [24]byte // to a whole number of cache lines
}

func newTeam(size int, spins bool) *team {
	return &team{members: make([]member, size), flags: spins && size <= maxFlags, spins: spins}
}

// slot returns what a member published when it entered.
func (k *call) slot(member int) *slot { return &k.comm.team.members[member][k.entered%2] }

func (k *call) members() int { return len(k.comm.team.members) }

// sendOf returns a member's send buffer.
func (k *call) sendOf(member int) xdev.Buffer {
	switch {
	case !k.inline:
		return k.slot(member).send
	case member == k.comm.member:
		return k.Send
	}
	return xdev.Contiguous(k.slot(member).inline[:k.Send.Len])
}

// dataOf is sendOf for a buffer that is contiguous.
func (k *call) dataOf(member int) []byte {
	switch {
	case !k.inline:
		return k.slot(member).send.Data
	case member == k.comm.member: // its slot's line has gone to the reader's cache
		return k.Send.Data
	}
	return k.slot(member).inline[:]
}

func sameBuffer(a, b *xdev.Buffer) bool {
	return len(a.Data) == len(b.Data) && (len(a.Data) == 0 || &a.Data[0] == &b.Data[0]) &&
		a.Layout == b.Layout && a.Offset == b.Offset && a.Len == b.Len
}

// forget keeps the slot from holding large slices back from the collector.
func (k *call) forget() {
	if s := k.slot(k.comm.member); len(s.send.Data)+len(s.recv.Data) > 64<<10 {
		s.send, s.recv = xdev.Buffer{}, xdev.Buffer{}
	}
}

// enter publishes the call's buffers and waits for the team. If the team counts,
// the last to arrive runs work before any goes on. enter reports whether the
// call has to stay for its remaining phases.
func (k *call) enter(work func(*call)) bool {
	c, t := k.comm, k.comm.team
	if t.broken.Load() {
		k.giveUp()
		return false
	}
	c.phase++
	k.entered = c.phase
	s := k.slot(c.member)
	if k.inline {
		if k.Send.Layout == nil {
			copy(s.inline[:], k.Send.Data)
		} else {
			xdev.Copy(xdev.Contiguous(s.inline[:]), k.Send)
		}
	} else if !sameBuffer(&s.send, &k.Send) || !sameBuffer(&s.recv, &k.Recv) || s.result != k.result {
		// Programs reuse their buffers, and what is not rewritten stays in the others' caches.
		s.send, s.recv, s.result = k.Send, k.Recv, k.result
	}
	s.signature = k.signature
	if k.arrive() {
		if k.agree(); k.proceed() && work != nil {
			k.work(work)
		}
		t.refused = k.err != nil
		t.pass(c.phase)
	} else if !k.passed() && !k.awaitEntry() {
		return false
	}
	if !t.flags {
		if t.refused {
			k.hear()
		}
		return !t.refused
	}
	// All see the same slots, so all leave here if they disagree.
	if k.agree(); k.err != nil {
		return false
	}
	if !k.inline {
		k.proceed()
	}
	return true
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
	if t.flags && k.passed() || !t.flags && t.count.Load() >= c.phase*uint64(len(t.members)) {
		k.awaitPass()
		return true
	}
	k.giveUp()
	return false
}

// giveUp leaves a broken team for good, without holding up those still in it.
func (k *call) giveUp() {
	k.comm.team.leave(k.comm.member)
	k.fail(k.cause())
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

// abandon ends a call whose goroutine is exiting from a user's operation, as it
// does on Abort. No transfer is under way then, but the team still counts on this
// member, and may use its buffers, until the call's last phase.
func (k *call) abandon() {
	c, t := k.comm, k.comm.team
	if k.fail(k.cause()); k.entered != 0 && !k.inline {
		k.failTeam(k.err)
		if !t.flags && !k.passed() { // it arrived last, and was working for all
			if c.phase == k.entered {
				t.refused = true
			}
			t.pass(c.phase)
		}
		for c.phase < k.entered+k.phases {
			k.sync(nil)
		}
	}
	k.releaseScratch(0)
}

// cause says why the team broke.
func (k *call) cause() error {
	if err := k.comm.Endpoint.Process().Err(); err != nil {
		return err
	}
	return xdev.ErrRevoked
}

// arrive reports whether the caller is the last in a team that counts.
func (k *call) arrive() bool {
	c, t := k.comm, k.comm.team
	if !t.flags {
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
	if !t.flags {
		return t.passed.Load() >= c.phase
	}
	for i := range t.members {
		if i != c.member && t.members[i][c.phase%2].phase.Load() < c.phase {
			return false
		}
	}
	return true
}

// awaitPass cannot be left early. Cancelling revokes the communicator, which
// ends any wait of the rank that works for the team.
func (k *call) awaitPass() {
	for cancel := k.cancel; !k.passed() && !k.comm.Endpoint.Await(&k.comm.team.signal, false, cancel, k.passed); cancel = nil {
		k.comm.Revoke()
	}
}

// agree fails the call if the members did not all make the same one.
func (k *call) agree() {
	c := k.comm
	for i := range c.team.members {
		if i == c.member {
			continue
		}
		if c.team.flags && k.slot(i).phase.Load()&^gone != k.entered { // it gave up before this call
			k.failTeam(k.cause())
			return
		}
		if k.slot(i).signature == k.signature {
			continue
		}
		if err := differ(k.signature, k.slot(i).signature, c.Rank, c.ranksOn(c.node)[i]); err != nil {
			c.team.broken.Store(true)
			k.failTeam(err)
			return
		}
	}
}

// proceed reports whether the members' buffers may be touched.
func (k *call) proceed() bool {
	if k.comm.team.broken.Load() {
		k.failTeam(k.cause())
	}
	return k.err == nil
}

func (k *call) failTeam(err error) {
	k.comm.team.failure.CompareAndSwap(nil, &err)
	k.fail(err)
}

// work does a piece of the team's work, unless an earlier piece failed.
func (k *call) work(f func(*call)) {
	if k.hear(); k.err == nil {
		if f(k); k.err != nil {
			k.failTeam(k.err)
		}
	}
}

// hear takes on a failure of the team's work.
func (k *call) hear() {
	if err := k.comm.team.failure.Load(); err != nil {
		k.fail(*err)
	}
}

// sync waits for the team. If work is not nil, one member then runs it before any goes on.
func (k *call) sync(work func(*call)) {
	c, t := k.comm, k.comm.team
	if work != nil && t.spins {
		k.sync(nil)
		k.lead(work)
		return
	}
	c.phase++
	if k.arrive() {
		if work != nil {
			k.work(work)
		}
		t.pass(c.phase)
	}
	k.awaitPass()
	k.hear()
}

// lead has the first member work while the others wait. Where ranks spin it has
// to be that one: it works on that rank's endpoint, which only one goroutine polls.
func (k *call) lead(work func(*call)) {
	if k.comm.member == 0 {
		k.work(work)
	}
	k.sync(nil)
}

// solo is a whole collective in which one member does the work of all.
func (k *call) solo(work func(*call)) {
	if !k.comm.team.spins {
		k.enter(work)
	} else if k.enter(nil) {
		k.phases = 1
		k.lead(work)
	}
}

// asLeader makes the call's view the leaders of all nodes, and acts as this node's.
func (k *call) asLeader() {
	c := k.comm
	leader := c.Endpoint.Process().Endpoint(c.Group.Rank(c.leaders[c.node]))
	k.view = view{rank: c.node, size: len(c.leaders), ranks: c.leaders, endpoint: leader}
}
