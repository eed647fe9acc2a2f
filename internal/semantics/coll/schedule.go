package coll

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
)

// A schedule is one rank's steps for a collective. It names buffers and does not
// hold them, so it serves every call of the same shape. Steps run in order. A send
// or receive only starts, and the next wait step ends it.
type schedule struct {
	shape     shape
	recallAs  Form      // the form by which Repeat finds it, or neverRecalled
	signature signature // with no history
	stamp     uint32    // likewise
	op        Op        // without a user's
	steps     []step
	scratch   []int // the sizes of the temporary buffers
	// usesCells says that the processes of the host compare this call in their cells.
	// bypasses says that one of them may wait there for it in vain, and has to be told.
	bypasses     bool
	usesCells    bool
	quickScratch uint8     // a bit for each temporary buffer that quick steps use
	lists        *Lists    // by which a fixed one is recalled
	counts       []int     // of a ReduceScatter that is Varying, whose steps depend on them
	next         *schedule // in the cache
}

// An action is what a step does. After an error, a call takes only the last five.
type action uint8

const (
	doSend      action = iota // a to peer
	doRecv                    // a from peer
	doCopy                    // a = b
	doCombine                 // a = b ∘ c
	doTask                    // once, with this rank's member index
	doTaskAll                 // once for each member of the team
	doRepeat                  // body, count times
	doLead                    // from here on, send and receive as the first member of the team
	doMeetCells               // wait for the host's other processes
	doWait                    // for the transfers that were started
	doAlways                  // is doTask
	doEnter                   // publish a and b to the team, and wait for it
	doSync                    // wait for the team
	doRelease                 // let the team go on from a meeting that elected this rank
)

type step struct {
	action action
	// inline makes doEnter publish a copy of a, so that the call needs no second meeting.
	// Its task, if it has one, follows the meeting.
	inline bool
	quick  quickAction
	// peer is a rank of the Comm, or blockPeer. For a task it is an argument, such as the root.
	peer int
	// count is the number of doRepeat's turns. In a meeting, a count above 0 means that only the
	// last member to arrive takes the next count steps, while the others wait for it. See also merge.go.
	count   int
	jobPeer int // of a quick step
	a, b, c ref
	task    task
	body    func(b *builder, turn int)
}

// blockPeer stands for the peer that a step's block names.
const blockPeer = -1

// A task is work on memory that no other kind of step describes.
type task func(k *call, s *step, member int)

// A space is memory that a ref can point into.
type space uint8

const (
	nowhere   space = iota
	inSend          // the call's Send
	inRecv          // the call's Recv
	inScratch       // temporary buffer number index
	wholeSend       // all of Send, in a call whose shape does not have its length
	wholeRecv
	inSendBlock // the whole of block index of the call's BlockArgs
	inRecvBlock
	inMemberRecv // what member index of the team published
	inOwnCell    // what this process publishes at the next doMeetCells
	inCell       // what process index published at the last
)

// A ref names len bytes from at, in a space.
type ref struct {
	at, len int
	index   int32
	space   space
	slot    uint8 // in call.memory, for a quick step
}

func (r ref) slice(at, n int) ref { return ref{at: r.at + at, len: n, index: r.index, space: r.space} }

// isBlock reports whether only the running call knows r's length.
func (r ref) isBlock() bool { return wholeSend <= r.space && r.space <= inRecvBlock }

// A builder appends to a schedule.
type builder struct {
	schedule
	// unit is the bytes that an operation has to be given whole. For a user's
	// operation, the ranks agree on it as the call runs, so only steps planned by stage.later may use it.
	unit int
}

func (b *builder) add(s step) { b.steps = append(b.steps, s) }

// temporary returns n bytes that last until the call ends. They cost nothing
// unless a step uses them. It must not be called inside stage.repeat or stage.later.
func (b *builder) temporary(n int) ref {
	b.scratch = append(b.scratch, n)
	return ref{len: n, index: int32(len(b.scratch) - 1), space: inScratch}
}

func (b *builder) wait() { b.add(step{action: doWait}) }

func (b *builder) copy(dst, src ref) {
	if dst != src && (src.len > 0 || src.isBlock() || dst.isBlock()) {
		b.add(step{action: doCopy, a: dst, b: src})
	}
}

// combine sets dst = x ∘ y, where x is from the lower ranks. dst may be x or y.
// No transfer may be under way, since a user's operation may end the goroutine.
func (b *builder) combine(dst, x, y ref) {
	if dst.len > 0 {
		b.add(step{action: doCombine, a: dst, b: x, c: y})
	}
}

// A shape is all that a schedule depends on, beside its communicator.
type shape struct {
	form         Form
	sends, recvs int // blocks of the BlockArgs, or else bytes of Send and Recv
	typ          datatype.Type
	size, root   int
	kind         Kind
	op           opClass
	flags        shapeFlags
}

type shapeFlags uint8

const (
	isBlocking shapeFlags = 1 << iota
	isInPlace
	isVarying
	sendLaidOut
	recvLaidOut
	hasUserOp
)

func (f shapeFlags) when(set bool) shapeFlags {
	if set {
		return f
	}
	return 0
}

// fits reports whether s is the shape of k. The caller has worked out k's form, sends and recvs.
func (s *shape) fits(k *call, form Form, sends, recvs int) bool {
	return s.form == form && s.size == k.Size && s.sends == sends && s.recvs == recvs && s.typ == k.Type && s.op == k.Op.class()
}

// A cache holds a rank's latest schedules of each kind, newest first.
type cache [(kinds + 15) &^ 15]*schedule

// cachedPerKind covers the few sizes and roots of a solver's loop.
const cachedPerKind = 8

// maxKeptCounts is the most ranks for which a schedule keeps its counts. With more, planning again is a small part of the call.
const maxKeptCounts = 256

func (k *call) plansWithCounts() bool { return k.Varying && k.Kind == ReduceScatter }

// find returns the schedule for k, and plans it if need be.
func (c *cache) find(k *call) *schedule {
	sends, recvs := k.Send.Len, k.Recv.Len
	flags := isBlocking.when(k.blocking) | isInPlace.when(k.InPlace) | sendLaidOut.when(k.Send.Layout != nil) | recvLaidOut.when(k.Recv.Layout != nil) |
		hasUserOp.when(k.Op.User != nil)
	if k.Varying {
		sends, recvs, flags = k.blockArgs.Sends.N, k.blockArgs.Recvs.N, flags|isVarying
	}
	var last **schedule
	form, n := FormOf(k.Kind, k.Op.Builtin, k.Root)|Form(flags), 0
	for link := &c[k.Kind]; *link != nil; link, n = &(*link).next, n+1 {
		if last = link; !(*link).shape.fits(k, form, sends, recvs) {
			continue
		}
		if !k.plansWithCounts() || slices.Equal((*link).counts, k.blockArgs.Sends.Counts) {
			return *link
		}
		n = cachedPerKind // it is replaced, so that a rank keeps few lists of all ranks
		break
	}
	if n < cachedPerKind {
		last = nil
	}
	return c.add(k, shape{form, sends, recvs, k.Type, k.Size, k.Root, k.Kind, k.Op.class(), flags}, last)
}

// add plans the schedule of k. If evicted is not nil, it points to the entry that has to make room.
func (c *cache) add(k *call, want shape, evicted **schedule) *schedule {
	var s *schedule
	if evicted != nil {
		// A non-blocking call may still be using its schedule; a blocking one is over.
		if s, *evicted = *evicted, (*evicted).next; s.shape.flags&isBlocking == 0 {
			s = nil
		}
	}
	if s == nil {
		s = new(schedule)
	}
	b := builders.Get().(*builder)
	b.schedule, b.unit = schedule{shape: want, steps: b.steps[:0], scratch: b.scratch[:0]}, max(1, want.typ.Size())
	plan(b, k)
	*s = schedule{
		shape: want, signature: signatureOf(k), op: Op{Builtin: k.Op.Builtin, Exact: k.Op.Exact, Kernel: k.Op.Kernel},
		steps: append(s.steps[:0], b.steps...), scratch: append(s.scratch[:0], b.scratch...), usesCells: b.usesCells, counts: s.counts[:0], next: c[k.Kind],
	}
	if s.stamp, s.recallAs = s.signature.stamp(), want.form; k.comm.Boundary != 0 || k.Op.Builtin == kernel.Avg {
		s.recallAs = neverRecalled
	}
	if short := kernel.Short(k.Op.Builtin, k.Type.Kind(), k.Size); short != nil {
		s.op.Kernel = short
	}
	s.bypasses = k.comm.cells != nil && k.comm.member == 0 && !s.usesCells && k.comm.Group.Size() > 2
	if b := &k.comm.blocking; b.schedule == s || b.argsFrom == s { // s was evicted, and is another now
		b.schedule, b.argsFrom = nil, nil
	}
	s.markQuick(k.comm)
	if k.plansWithCounts() && len(k.blockArgs.Sends.Counts) <= maxKeptCounts {
		s.counts = append(s.counts, k.blockArgs.Sends.Counts...)
	}
	clear(b.steps)
	builders.Put(b)
	c[k.Kind] = s
	return s
}

// keep adds a fixed schedule, and drops the oldest of its kind if there are too many.
func (c *cache) keep(s *schedule) {
	s.next, c[s.shape.kind] = c[s.shape.kind], s
	for n := 1; s != nil; s, n = s.next, n+1 {
		if n == cachedPerKind {
			s.next = nil
		}
	}
}

// builders have room for the steps as they grow, so that a schedule takes no more than it needs.
var builders = race.Pool{New: func() any { return new(builder) }}
