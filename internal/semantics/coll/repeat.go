package coll

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/xdev"
)

// A schedule is only made for arguments that have been checked. So a call on plain slices that
// has the form, the type and the lengths of one in the cache is valid too. It gets its Args from
// that schedule, and only if it comes to a step that is not quick.

// A Form packs a call's root, variant, built-in operation, kind and shapeFlags into one word, from the highest bits down.
type Form uint64

// NoForm is that of no schedule.
const NoForm = ^Form(0) &^ (0xff << 8)

// neverRecalled is the form by which a schedule is not to be found. No call that Repeat takes has a user's operation.
const neverRecalled = Form(hasUserOp)

// FormOf returns the form of a call on plain slices. The root is 0 if the kind has none.
func FormOf(kind Kind, op kernel.Op, root int) Form {
	return Form(root)<<32 | Form(op)<<16 | Form(kind)<<8
}

// Variant returns the form of one of the calls with Lists that share f's kind. They count from 1.
func (f Form) Variant(n uint8) Form { return f | Form(n)<<24 }

// Kind returns the kind.
func (f Form) Kind() Kind { return Kind(f >> 8) }

// formWith returns the form of a call on two slices, and how much of each this rank
// uses. It reports false if they overlap and are not the same.
func (c *Comm) formWith(form Form, send, recv raw.Span) (_ Form, sends, recvs int, plain bool) {
	switch kind := form.Kind(); {
	case !form.skipsASlice() || (int(form>>32) == c.Rank) != (kind == Exscan):
		if send.Meets(recv) {
			return form | Form(isInPlace), send.Len, recv.Len, send == recv
		}
		return form, send.Len, recv.Len, true
	case kind == Scatter:
		return form, 0, recv.Len, true
	}
	return form, send.Len, 0, true
}

// skipsASlice reports whether the call ignores send or recv at some ranks.
func (f Form) skipsASlice() bool {
	return (1<<Reduce|1<<Gather|1<<Scatter|1<<Exscan)>>(f.Kind()%16)&1 != 0
}

// recall gives k the schedule of a call, its slices and its turn, or reports false. The caller holds busy.
func (k *call) recall(form Form, typ datatype.Type, send, recv raw.Span, lists *Lists) bool {
	c := k.comm
	if form.skipsASlice() || send.Meets(recv) {
		var plain bool
		if form, send.Len, recv.Len, plain = c.formWith(form, send, recv); !plain {
			return false
		}
	}
	for s := c.schedules[form.Kind()%16]; s != nil; s = s.next {
		if s.recallAs == form && s.shape.sends == send.Len && s.shape.recvs == recv.Len && s.shape.typ == typ && (lists == nil || s.lists.equal(lists)) {
			k.memory[sendSlot], k.memory[recvSlot] = send.Start, recv.Start
			k.takeTurn(s)
			return true
		}
	}
	return false
}

// restoreArgs gives a call that was recalled all that it needs to take any step.
func (k *call) restoreArgs() {
	s := k.schedule
	if k.argsFrom != s {
		k.argsFrom, k.signature, k.Args = s, s.signature, Args{
			Kind: s.shape.kind, InPlace: s.shape.flags&isInPlace != 0, Root: s.shape.root, Type: s.shape.typ, Size: s.shape.size,
			Send: xdev.Buffer{Len: s.shape.sends}, Recv: xdev.Buffer{Len: s.shape.recvs}, Op: s.op,
		}
	}
	k.signature.history, k.err = k.history(), nil
	k.Send.Data, k.Recv.Data = k.memory[sendSlot].Bytes(k.Send.Len), k.memory[recvSlot].Bytes(k.Recv.Len)
	k.toFirstStep()
}

// Repeat is Run for a call on plain slices, whose lists are nil unless it is Varying.
// It does nothing, and reports false, unless it knows the call.
func (c *Comm) Repeat(form Form, typ datatype.Type, send, recv raw.Span, lists *Lists, cancel <-chan struct{}) (bool, error) {
	e, k, taken := c.Endpoint, &c.blocking, 0
	if e.Lock(); !c.occupyLocked() {
		e.Unlock()
		return false, nil
	}
	if k.locked = true; c.mapsCellsFor(form.Kind()) || !k.recall(form|Form(isBlocking), typ, send, recv, lists) {
		k.unlock()
		c.vacate()
		return false, nil
	}
	if cancel == nil && e.IsSound() {
		if taken = k.takeQuick(0); taken == len(k.schedule.steps) {
			k.unlock()
			k.forgetSlices()
			c.vacate()
			return true, nil
		}
	}
	k.unlock()
	k.restoreArgs()
	k.steps = k.steps[taken:]
	k.complete(cancel)
	k.forget()
	err := k.err
	c.vacate()
	return true, err
}

// RepeatLocked is Start for a call on plain slices that has no context. It does nothing, and reports false,
// unless it knows the call. It returns the call if that is not over yet, for the caller to Continue at once.
func (c *Comm) RepeatLocked(form Form, typ datatype.Type, send, recv raw.Span, lists *Lists) (known bool, rest *Async) {
	a := c.spare
	if a == nil || !c.Endpoint.IsSound() || c.busy.Load() != 0 { // recall keeps the lock, which is as good as busy
		return false, nil
	}
	a.locked = true
	if !a.recall(form, typ, send, recv, lists) {
		return false, nil
	}
	c.spare, c.spares, a.manner = a.next, c.spares-1, xdev.Filling
	if a.taken = a.takeQuick(0); a.taken < len(a.schedule.steps) {
		a.lacksArgs = true
		return true, a
	}
	a.forgetSlices()
	c.keepLocked(a)
	return true, nil
}
