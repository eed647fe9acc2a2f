package coll

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// A step is quick if its memory is short and plain, and so known before the call. Such steps are
// most of a small collective. takeQuick takes them with no Block and no request, while they finish at once.

type quickAction uint8

const (
	notQuick quickAction = iota
	quickSend
	quickRecv
	quickWait
	quickCombine
	quickCopy
)

var quickActions = [...]quickAction{doSend: quickSend, doRecv: quickRecv, doWait: quickWait, doCombine: quickCombine, doCopy: quickCopy}

// The slots of call.memory. The first temporary buffers have the rest.
const (
	noSlot = iota
	sendSlot
	recvSlot
	firstScratchSlot
	slots = 8
)

// noMemory is what an empty ref names.
var noMemory = raw.SpanOf(make([]byte, 1)).Start

// bind makes s the schedule of k.
func (k *call) bind(s *schedule) {
	k.schedule, k.env.Type = s, s.shape.typ
	for i := 0; s.quickScratch>>i != 0; i++ {
		if s.quickScratch>>i&1 != 0 {
			k.memory[firstScratchSlot+i] = raw.SpanOf(k.temporary(i, s.scratch[i])).Start
		}
	}
}

func (k *call) forgetSlices() { k.memory[sendSlot], k.memory[recvSlot] = raw.Place{}, raw.Place{} }

// markQuick marks the quick steps of a new schedule.
func (s *schedule) markQuick(c *Comm) {
	if s.shape.flags&(isVarying|hasUserOp) != 0 {
		return
	}
	if !slices.ContainsFunc(s.steps, func(t step) bool { return t.action == doWait }) {
		return // it has no message, and needs no lock
	}
	waitIsNext := false // but for other receives
	for i := len(s.steps) - 1; i >= 0; i-- {
		t, quick := &s.steps[i], false
		switch t.action {
		case doWait:
			quick, waitIsNext = true, true
		case doSend, doRecv:
			// A receive that polls must not hold up a send.
			if quick = t.peer != blockPeer && (t.action == doSend || waitIsNext) && s.giveSlot(&t.a); quick {
				t.jobPeer = c.Group.Rank(t.peer)
			}
		case doCopy, doCombine:
			quick = s.giveSlot(&t.a) && s.giveSlot(&t.b) && s.giveSlot(&t.c)
		default:
		}
		if waitIsNext = waitIsNext && (t.action == doRecv || t.action == doWait); quick {
			t.quick = quickActions[t.action]
		}
	}
}

// giveSlot reports whether r is short and plain.
func (s *schedule) giveSlot(r *ref) bool {
	switch {
	case r.len > raw.MaxShort || r.isBlock():
		return false
	case r.len == 0:
		r.at = 0
	case r.space == inSend && s.shape.flags&sendLaidOut == 0:
		r.slot = sendSlot
	case r.space == inRecv && s.shape.flags&recvLaidOut == 0:
		r.slot = recvSlot
	case r.space == inScratch && r.index < slots-firstScratchSlot && s.scratch[r.index] <= keptScratch:
		r.slot = firstScratchSlot + uint8(r.index)
		s.quickScratch |= 1 << r.index
	default:
		return false
	}
	return true
}

func (k *call) at(r *ref) []byte { return k.memory[r.slot%slots].Short(r.at, r.len) }

// takeQuick takes the schedule's quick steps from one on, for as long as they finish at once,
// and returns the number of the next. The call holds the lock.
func (k *call) takeQuick(next int) int {
	for ; uint(next) < uint(len(k.schedule.steps)); next++ {
		switch s := &k.schedule.steps[next]; s.quick {
		case quickSend:
			if k.env.Source = int32(k.rank); !k.endpoint.TrySendLocked(s.jobPeer, &k.env, k.at(&s.a), false) {
				return next
			}
		case quickRecv:
			if k.env.Source = int32(s.peer); k.endpoint.TakeLocked(s.jobPeer, &k.env, k.at(&s.a), k.manner) < 0 {
				return next
			}
		case quickWait:
			if len(k.sends)|len(k.recvs) != 0 {
				return next
			}
		case quickCombine:
			k.schedule.op.Kernel(k.at(&s.a), k.at(&s.b), k.at(&s.c))
		case quickCopy:
			assign(k.at(&s.a), k.at(&s.b))
		default:
			return next
		}
	}
	return next
}
