package mpi

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/xdev"
)

// TargetAs makes a window's operation use count instances of t at its target,
// from the index given. Without it, the target's elements are consecutive.
// [As], [SendAs] and [RecvAs] speak only of the caller's own slices.
func TargetAs(t Datatype, count int) Option {
	return Option{kind: targetLayout, layout: t, count: count}
}

// Replace stores the operand. It is only for a window's accumulates.
func Replace[T any]() Reducer[T] { return Reducer[T]{reducer{builtin: rma.Replace}} }

// NoOp leaves the target alone, and needs no operand. It is only for a window's accumulates.
func NoOp[T any]() Reducer[T] { return Reducer[T]{reducer{builtin: rma.NoOp}} }

// An access is an operation on a window, once checked.
type access struct {
	place    rma.Place
	src, dst xdev.Buffer
}

// prepare checks an operation that has a source, a destination or both, as sides
// says. It reports whether there is anything to do. An accumulate sets whole, since
// it cannot work on fields of an element.
func (w *window) prepare(a *access, target, index int, src, dst []byte, sides optionKind, whole bool, opts []Option) (bool, error) {
	if ok, err := w.checkTarget(target); !ok {
		return false, err
	}
	length, unit := w.lengths[target], w.typ.Size()
	if uint(index) > uint(length) {
		return false, fmt.Errorf("%w: index %d, and the window there has %d elements", ErrRange, index, length)
	}
	a.src, a.dst = xdev.Contiguous(src), xdev.Contiguous(dst)
	a.place.Offset, a.place.Len = index*unit, -1
	room := (length - index) * unit
	if len(opts) > 0 {
		if err := w.applyOptions(a, room, sides, whole, opts); err != nil {
			return false, err
		}
	}
	size := a.dst.Len
	if sides&sendLayout != 0 {
		size = a.src.Len
	}
	switch {
	case sides == layouts && a.dst.Len != size:
		return false, fmt.Errorf("%w: the operand has %d elements and the result %d", ErrCount, size/unit, a.dst.Len/unit)
	case a.place.Len >= 0 && a.place.Len != size:
		return false, fmt.Errorf("%w: the caller's side has %d bytes and the target's %d", ErrCount, size, a.place.Len)
	case size > room:
		return false, fmt.Errorf("%w: %d elements from index %d, and the window there has %d", ErrRange, size/unit, index, length)
	}
	if sides == layouts {
		if _, err := inPlace(a.src, a.dst); err != nil {
			return false, err
		}
	}
	a.place.Len = size
	err := w.win.Admit(target)
	return err == nil && size > 0, err
}

func (w *window) applyOptions(a *access, room int, sides optionKind, whole bool, opts []Option) (err error) {
	src, dst := operand{data: a.src.Data, typ: w.typ}, operand{data: a.dst.Data, typ: w.typ}
	if err := apply(opts, sides|targetLayout, &src, &dst); err != nil {
		return err
	}
	var far *Option
	for i := range opts {
		if opts[i].kind == targetLayout {
			far = &opts[i]
		}
	}
	elem := w.typ
	if far != nil {
		if err := w.placeLayout(&a.place, room, far.layout, far.count, sides&sendLayout != 0); err != nil {
			return err
		}
		elem = far.layout.Elem()
	}
	switch {
	case whole && elem != w.typ:
		return fmt.Errorf("%w: an accumulate needs whole elements of %v, and the target's datatype has %v", ErrType, w.typ, elem)
	case sides&sendLayout != 0 && src.wireType() != elem:
		return fmt.Errorf("%w: the source has %v and the target %v", ErrType, src.wireType(), elem)
	case sides&recvLayout != 0 && dst.wireType() != elem:
		return fmt.Errorf("%w: the target has %v and the destination %v", ErrType, elem, dst.wireType())
	}
	var srcErr error
	a.src, srcErr = src.buffer(1, reading)
	a.dst, err = dst.buffer(1, writing)
	return cmp.Or(srcErr, err)
}

// placeLayout lays count instances of t over the room bytes that follow p's offset.
func (w *window) placeLayout(p *rma.Place, room int, t Datatype, count int, written bool) error {
	if t == nil {
		return fmt.Errorf("%w: the datatype of TargetAs is nil", ErrType)
	}
	if err := datatype.Check(t, w.typ, rma.MaxSize, count); err != nil {
		return err
	}
	if datatype.Check(t, w.typ, room, count) != nil {
		return fmt.Errorf("%w: the datatype reaches past the %d elements that follow the index there", ErrRange, room/w.typ.Size())
	}
	if p.Len = count * t.Size(); p.Len == 0 || t.Dense() {
		return nil
	}
	// A read may name an element twice, but not so often that it outgrows the window.
	if (written || p.Len > room) && t.Overlaps(count) {
		return fmt.Errorf("%w: the target's datatype names an element twice", ErrBuffer)
	}
	p.Layout = t
	return nil
}

// Put writes src into a target's part, from an index on. src must stay as it is
// until a Flush or the end of the epoch, which also complete the write.
func (w *Win[T]) Put(target, index int, src []T, opts ...Option) error {
	bytes := raw.Bytes(src)
	if len(opts) == 0 && uint(len(bytes)-1) < rma.MaxBundled && !w.win.Observed() {
		if done, err := w.win.TryPut(target, index, len(src), bytes); done {
			return w.failAt("Win.Put", target, err)
		}
	}
	return w.failAt("Win.Put", target, w.put("Win.Put", target, index, bytes, opts))
}

// put tells the observers that the call named lender keeps src until a flush. lender is empty
// for a call that gives src back through a request. The same goes for accumulate.
func (w *window) put(lender string, target, index int, src []byte, opts []Option) error {
	var a access
	ok, err := w.prepare(&a, target, index, src, nil, sendLayout, false, opts)
	if !ok {
		return err
	}
	if w.win.Observed() {
		defer w.win.Begin("Win.Put", target, a.place.Len, 0)()
	}
	if err = w.win.Ops.Write(target, a.place, a.src, rma.Deferred); err == nil && lender != "" {
		w.win.Lend(lender, target, a.src)
	}
	return err
}

// Get reads a target's part, from an index on. dst is filled by the next Flush or the end of the epoch.
func (w *Win[T]) Get(target, index int, dst []T, opts ...Option) error {
	return w.failAt("Win.Get", target, w.get(target, index, raw.Bytes(dst), opts))
}

func (w *window) get(target, index int, dst []byte, opts []Option) error {
	var a access
	ok, err := w.prepare(&a, target, index, nil, dst, recvLayout, false, opts)
	if !ok {
		return err
	}
	if w.win.Observed() {
		defer w.win.Begin("Win.Get", target, 0, a.place.Len)()
	}
	return w.win.Ops.Read(target, a.place, a.dst, rma.Deferred)
}

// Accumulate is Put, but combines src with what is there by a built-in operation
// or [Replace]. Each element is atomic with all accumulates, FetchAndOp and
// CompareAndSwap. Those of one goroutine on one target happen in order.
func (w *Win[T]) Accumulate(target, index int, src []T, op Op[T], opts ...Option) error {
	err := w.accumulate("Win.Accumulate", target, index, raw.Bytes(src), nil, sendLayout, reducerOf(op), opts)
	return w.failAt("Win.Accumulate", target, err)
}

// GetAccumulate is Accumulate, and fetches the old values into result as Get
// does. result may be src, but must not overlap it otherwise. With [NoOp] it
// is an atomic Get, and src is not used.
func (w *Win[T]) GetAccumulate(target, index int, src, result []T, op Op[T], opts ...Option) error {
	err := w.accumulate("", target, index, raw.Bytes(src), raw.Bytes(result), layouts, reducerOf(op), opts)
	return w.failAt("Win.GetAccumulate", target, err)
}

// FetchAndOp is GetAccumulate of one element. It returns the old value at once, and needs no Flush.
func (w *Win[T]) FetchAndOp(target, index int, v T, op Op[T]) (old T, _ error) {
	if w.win.Observed() {
		defer w.win.Begin("Win.FetchAndOp", target, w.typ.Size(), w.typ.Size())()
	}
	r, both := reducerOf(op), [2]T{v}
	if done, err := w.win.UpdateElement(target, index, w.engineOp(r), raw.Bytes(both[:1]), raw.Bytes(both[1:])); done {
		return both[1], w.failAt("Win.FetchAndOp", target, err)
	}
	operation, err := w.operation(r)
	if err != nil {
		return old, w.failAt("Win.FetchAndOp", target, err)
	}
	s := w.scratch()
	s[0] = v
	err = w.updateOne(target, index, operation, raw.Bytes(s[:1]), raw.Bytes(s[2:]))
	return w.takeResult(s), w.failAt("Win.FetchAndOp", target, err)
}

// CompareAndSwap stores next in an element if it has the same bytes as old, and
// returns what it held, at once. It is atomic as Accumulate is. A T with padding
// or blank fields is [ErrType], since equal values of it may differ in those bytes.
func (w *Win[T]) CompareAndSwap(target, index int, old, next T) (held T, _ error) {
	if w.padded {
		return held, w.failAt("Win.CompareAndSwap", target, fmt.Errorf("%w: %v has padding, which cannot be compared; fill it with named fields", ErrType, w.typ))
	}
	if w.win.Observed() {
		defer w.win.Begin("Win.CompareAndSwap", target, 2*w.typ.Size(), w.typ.Size())()
	}
	all := [3]T{next, old}
	if done, err := w.win.UpdateElement(target, index, rma.Op{Op: rma.ReplaceIf}, raw.Bytes(all[:2]), raw.Bytes(all[2:])); done {
		return all[2], w.failAt("Win.CompareAndSwap", target, err)
	}
	s := w.scratch()
	s[0], s[1] = next, old
	err := w.updateOne(target, index, rma.Op{Op: rma.ReplaceIf}, raw.Bytes(s[:2]), raw.Bytes(s[2:]))
	return w.takeResult(s), w.failAt("Win.CompareAndSwap", target, err)
}

func (w *window) updateOne(target, index int, op rma.Op, operand, old []byte) error {
	var a access
	ok, err := w.prepare(&a, target, index, nil, old, recvLayout, true, nil)
	if ok {
		err = w.win.Ops.Update(target, a.place, op, xdev.Contiguous(operand), a.dst, rma.Blocking)
	}
	return err
}

// namedBytes returns how many bytes of a t are neither padding nor blank fields.
func namedBytes(t reflect.Type) (n uintptr) {
	switch t.Kind() {
	case reflect.Array:
		return uintptr(t.Len()) * namedBytes(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" {
				n += namedBytes(f.Type)
			}
		}
		return n
	}
	return t.Size()
}

// scratch returns room for two operands and a result.
func (w *Win[T]) scratch() *[3]T {
	if s, ok := w.scratches.Get().(*[3]T); ok {
		return s
	}
	return new([3]T)
}

func (w *Win[T]) takeResult(s *[3]T) (old T) {
	old, s[2] = s[2], old
	w.scratches.Put(s)
	return old
}

func (w *window) engineOp(r reducer) rma.Op {
	if r.value == reflect.Invalid {
		r.value = w.typ.Kind()
	}
	return rma.Op{Op: r.builtin, Kind: uint8(r.value)}
}

// operation returns the engine's form of r, if a target can run it.
func (w *window) operation(r reducer) (op rma.Op, err error) {
	op = w.engineOp(r)
	if r.user != nil {
		err = fmt.Errorf("%w: a target cannot run a user's operation; use a built-in one, or Lock, Get and Put", ErrArg)
	} else if r.builtin != rma.NoOp && r.builtin != rma.Replace {
		err = r.resolve(&coll.Op{}, w.typ)
	}
	return op, err
}

func (w *window) accumulate(lender string, target, index int, src, dst []byte, sides optionKind, r reducer, opts []Option) error {
	op, err := w.operation(r)
	switch {
	case err != nil:
		return err
	case r.builtin == rma.NoOp && sides == layouts:
		src, sides = nil, recvLayout
	case r.builtin == rma.NoOp:
		return fmt.Errorf("%w: NoOp does nothing here; use it with GetAccumulate", ErrArg)
	}
	var a access
	ok, err := w.prepare(&a, target, index, src, dst, sides, true, opts)
	if !ok {
		return err
	}
	if w.win.Observed() {
		call := "Win.GetAccumulate"
		if sides == sendLayout {
			call = "Win.Accumulate"
		}
		defer w.win.Begin(call, target, a.src.Len, a.dst.Len)()
	}
	if err = w.win.Ops.Update(target, a.place, op, a.src, a.dst, rma.Deferred); err == nil && lender != "" {
		w.win.Lend(lender, target, a.src)
	}
	return err
}
