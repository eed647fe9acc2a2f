package coll

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/xdev"
)

// The schedule of a call that is Varying names blocks, which only the running call can find. If
// the blocks stay the same, as in a persistent call or a loop, they are fixed: put in the
// steps as places in two plain slices. Such a schedule has quick steps, and can be recalled.

// Lists are the arguments that cut a call's slices into blocks, for sending and for receiving.
type Lists struct {
	Counts, Displs [2][]int
	Layouts        [2][]*datatype.Layout
}

func (l *Lists) equal(m *Lists) bool {
	return slices.Equal(l.Counts[0], m.Counts[0]) && slices.Equal(l.Counts[1], m.Counts[1]) &&
		slices.Equal(l.Displs[0], m.Displs[0]) && slices.Equal(l.Displs[1], m.Displs[1]) &&
		slices.Equal(l.Layouts[0], m.Layouts[0]) && slices.Equal(l.Layouts[1], m.Layouts[1])
}

func (l *Lists) clone() *Lists {
	m := new(Lists)
	for i := range l.Counts {
		m.Counts[i], m.Displs[i], m.Layouts[i] = slices.Clone(l.Counts[i]), slices.Clone(l.Displs[i]), slices.Clone(l.Layouts[i])
	}
	return m
}

// A Key is what Repeat takes of a call that is Varying.
type Key struct {
	Form       Form
	Type       datatype.Type
	Send, Recv raw.Span
	Lists
}

// maxFixedBlocks is the most blocks, on either side, that a schedule keeps.
const maxFixedBlocks = 32

func (k *Key) hash(blocking bool) uint32 {
	const prime = 16777619
	h := uint32(k.Form) ^ uint32(isBlocking.when(blocking)) ^ uint32(k.Form>>32) ^ uint32(k.Type>>32) ^ uint32(k.Send.Len*prime+k.Recv.Len)
	for _, list := range [...][]int{k.Counts[0], k.Counts[1], k.Displs[0], k.Displs[1]} {
		for _, n := range list {
			h = (h ^ uint32(n)) * prime
		}
	}
	return h
}

// sightings counts how often each of the latest Keys has come.
type sightings struct {
	hashes [cachedPerKind]uint32
	counts [cachedPerKind]uint8 // up to 3
	oldest uint8
}

// add counts a Key, and returns its count.
func (s *sightings) add(hash uint32) *uint8 {
	i := slices.Index(s.hashes[:], hash)
	if i < 0 {
		i, s.oldest = int(s.oldest), (s.oldest+1)%cachedPerKind
		s.hashes[i], s.counts[i] = hash, 0
	}
	s.counts[i] = min(3, s.counts[i]+1)
	return &s.counts[i]
}

// Learn lets Repeat know a call whose arguments have been checked, once it has come twice. The call itself is still to be made.
func (c *Comm) Learn(key *Key, blocking bool, args *Args, blockArgs *BlockArgs) {
	if key.Form == NoForm || key.Type == 0 || c.Boundary != 0 || !mayFix(args, blockArgs) || !c.occupy() {
		return
	}
	defer c.vacate()
	seen := c.sightings.add(key.hash(blocking))
	if *seen != 2 {
		return
	}
	send, recv := key.Send, key.Recv
	form, sends, recvs, plain := c.formWith(key.Form|Form(isBlocking.when(blocking)), send, recv)
	if send.Len, recv.Len = sends, recvs; !plain || form&Form(isInPlace) != 0 {
		return
	}
	k := new(call)
	k.init(c, blocking)
	k.setArgs(args, blockArgs)
	if s := k.fix(c.schedules.find(k), key.Type, send, recv); s != nil {
		s.recallAs, s.lists = form, key.clone()
		c.schedules.keep(s)
		*seen = 0 // if it comes here again, the cache has dropped it
	}
}

func mayFix(args *Args, blockArgs *BlockArgs) bool {
	return args.Varying && !args.InPlace && args.Op.User == nil && args.Op.Builtin != kernel.Avg && max(blockArgs.Sends.N, blockArgs.Recvs.N) <= maxFixedBlocks
}

// fixPersistent gives a persistent call a fixed schedule, if it can have one.
func (k *call) fixPersistent() {
	if !mayFix(&k.Args, k.blockArgs) {
		return
	}
	span := func(whole *xdev.Buffer, blocks *Blocks) raw.Span {
		if blocks.N > 0 {
			whole = &blocks.Span
		}
		return raw.SpanOf(whole.Data)
	}
	send, recv := span(&k.Send, &k.blockArgs.Sends), span(&k.Recv, &k.blockArgs.Recvs)
	if s := k.fix(k.schedule, max(k.Type, k.blockArgs.Sends.Type, k.blockArgs.Recvs.Type), send, recv); s != nil {
		*k.blockArgs = BlockArgs{}
		k.bind(s)
		k.memory[sendSlot], k.memory[recvSlot] = send.Start, recv.Start
		k.restoreArgs()
	}
}

// fix returns the fixed form of the call's schedule, or nil if a block is not of the given type, or no plain part of its slice.
func (k *call) fix(from *schedule, typ datatype.Type, send, recv raw.Span) *schedule {
	s := &schedule{
		shape: from.shape, recallAs: neverRecalled, signature: from.signature, stamp: from.stamp, op: from.op,
		scratch: slices.Clone(from.scratch), bypasses: from.bypasses,
	}
	s.shape.form, s.shape.sends, s.shape.recvs, s.shape.typ = NoForm, send.Len, recv.Len, typ
	s.shape.flags &= isBlocking
	k.steps, k.loop.step, k.sending, k.unit = from.steps, nil, &k.blockArgs.Sends, typ.Size()
	for len(k.steps) > 0 || k.loop.step != nil && k.nextTurn() {
		t := k.steps[0]
		if k.steps = k.steps[1:]; t.action == doRepeat {
			k.take(&t)
			continue
		}
		var a, b, c Block
		if t.action > doCombine && t.action != doWait ||
			!k.place(&t.a, &a, typ, send, recv) || !k.place(&t.b, &b, typ, send, recv) || !k.place(&t.c, &c, typ, send, recv) ||
			t.action == doCopy && a.Len != b.Len {
			return nil
		}
		if t.peer == blockPeer {
			t.peer = a.Peer
		}
		if t.peer >= 0 {
			s.steps = append(s.steps, t)
		}
	}
	sendFirst(s.steps)
	s.markQuick(k.comm)
	return s
}

// place makes r a ref into Send or Recv if it names the user's memory, and sets b to that. It reports whether it could.
func (k *call) place(r *ref, b *Block, typ datatype.Type, send, recv raw.Span) bool {
	space, whole := inRecv, recv
	switch r.space {
	case nowhere, inScratch:
		b.Len = r.len
		return true
	case inSend, wholeSend, inSendBlock:
		space, whole = inSend, send
	default:
	}
	k.resolve(b, r)
	at, inside := whole.Offset(b.Data)
	*r = ref{at: at, len: b.Len, space: space}
	return b.Layout == nil && inside && (b.Type == typ || b.Len == 0)
}

// sendFirst moves each group of receives up to its wait, if they are all short. Their messages wait in rings anyway.
func sendFirst(steps []step) {
	for len(steps) > 0 {
		n := slices.IndexFunc(steps, func(t step) bool { return t.action == doWait })
		if n < 0 {
			return
		}
		if !slices.ContainsFunc(steps[:n], func(t step) bool { return t.action == doRecv && t.a.len > sendFirstUpTo }) {
			last := func(t step) int {
				if t.action == doRecv {
					return 1
				}
				return 0
			}
			slices.SortStableFunc(steps[:n], func(a, b step) int { return last(a) - last(b) })
		}
		steps = steps[n+1:]
	}
}
