package shmem

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/xdev"
)

// Put writes src into a target's array, from an index on. It returns once src may
// be reused; Quiet completes the write.
func (a *Array[T]) Put(target, index int, src []T) error {
	if bytes := raw.Bytes(src); len(bytes) <= rma.MaxBundled && a.admits(target, index, len(src)) && !a.pe.observed {
		return a.pe.failAt("Put", target, a.context.engine.PutSmall(a.inWorld(target), a.offset(index), bytes))
	}
	return a.putAs("Put", target, index, len(src), raw.Bytes(src), rma.Blocking)
}

// PutNBI is Put, but may go on reading src until Quiet.
func (a *Array[T]) PutNBI(target, index int, src []T) error {
	return a.putAs("PutNBI", target, index, len(src), raw.Bytes(src), rma.Deferred)
}

// putAs is Put under a call's name. Small puts bypass it, since its defer slows them even when it is not reached.
func (v *view) putAs(call string, target, index, n int, src []byte, mode rma.Mode) error {
	if v.pe.observed {
		defer v.context.begin(call, target, len(src), 0)()
	}
	return v.pe.failAt(call, target, v.put(target, index, n, src, mode))
}

func (v *view) put(target, index, n int, src []byte, mode rma.Mode) error {
	target, offset, err := v.locate(target, index, n)
	if err != nil || n == 0 {
		return err
	}
	return v.context.engine.Put(target, offset, src, mode)
}

// PutOne is Put of one element.
func (a *Array[T]) PutOne(target, index int, v T) error {
	if a.unit > rma.MaxBundled || !a.admits(target, index, 1) || a.pe.observed {
		return a.putAs("PutOne", target, index, 1, raw.Bytes([]T{v}), rma.Blocking)
	}
	return a.pe.failAt("PutOne", target, a.context.engine.PutSmall(a.inWorld(target), a.offset(index), raw.Bytes([]T{v})))
}

// Get fills dst from a target's array, from an index on.
func (a *Array[T]) Get(target, index int, dst []T) error {
	if a.pe.observed {
		defer a.context.begin("Get", target, 0, len(dst)*a.unit)()
	}
	return a.pe.failAt("Get", target, a.get(target, index, len(dst), raw.Bytes(dst), rma.Blocking))
}

// GetNBI is Get, but dst is filled only by the next Quiet.
func (a *Array[T]) GetNBI(target, index int, dst []T) error {
	if a.pe.observed {
		defer a.context.begin("GetNBI", target, 0, len(dst)*a.unit)()
	}
	return a.pe.failAt("GetNBI", target, a.get(target, index, len(dst), raw.Bytes(dst), rma.Deferred))
}

func (v *view) get(target, index, n int, dst []byte, mode rma.Mode) error {
	target, offset, err := v.locate(target, index, n)
	if err != nil || n == 0 {
		return err
	}
	return v.context.engine.Read(target, rma.Place{Offset: offset, Len: len(dst)}, xdev.Contiguous(dst), mode)
}

// GetOne is Get of one element.
func (a *Array[T]) GetOne(target, index int) (v T, err error) {
	if a.pe.observed {
		defer a.context.begin("GetOne", target, 0, a.unit)()
	}
	pe, offset, err := a.locate(target, index, 1)
	if err != nil {
		return v, a.pe.failAt("GetOne", target, err)
	}
	if memory, near := a.pe.window.Direct(pe); near {
		a.context.engine.YieldIfSpinning(pe, offset)
		return raw.Slice[T](memory[offset : offset+a.unit])[0], a.pe.failAt("GetOne", target, a.pe.window.Err())
	}
	dst := make([]T, 1)
	err = a.get(target, index, 1, raw.Bytes(dst), rma.Blocking)
	return dst[0], a.pe.failAt("GetOne", target, err)
}

// PutStrided writes src[i*srcStride] to element index+i*stride of a target, for
// each i below n. Strides are 1 or more. It returns as Put does.
func (a *Array[T]) PutStrided(target, index, stride int, src []T, srcStride, n int) error {
	if a.pe.observed {
		defer a.context.begin("PutStrided", target, n*a.unit, 0)()
	}
	pe, far, near, err := a.strided(target, index, stride, src, srcStride, n)
	if err == nil && n > 0 {
		err = a.context.engine.Write(pe, far, near, rma.Blocking)
	}
	return a.pe.failAt("PutStrided", target, err)
}

// GetStrided reads element index+i*stride of a target into dst[i*dstStride], for each i below n.
func (a *Array[T]) GetStrided(target, index, stride int, dst []T, dstStride, n int) error {
	if a.pe.observed {
		defer a.context.begin("GetStrided", target, 0, n*a.unit)()
	}
	pe, far, near, err := a.strided(target, index, stride, dst, dstStride, n)
	if err == nil && n > 0 {
		err = a.context.engine.Read(pe, far, near, rma.Blocking)
	}
	return a.pe.failAt("GetStrided", target, err)
}

func (a *Array[T]) strided(target, index, stride int, own []T, ownStride, n int) (pe int, far rma.Place, near xdev.Buffer, err error) {
	pe, far.Offset, err = a.locate(target, index, 0)
	switch {
	case err != nil:
	case stride < 1 || ownStride < 1:
		err = fmt.Errorf("%w: strides of %d and %d; give 1 or more", ErrArg, stride, ownStride)
	case n < 0 || !spans(len(own), ownStride, n):
		err = fmt.Errorf("%w: %d elements, %d apart, and the slice has %d", ErrCount, n, ownStride, len(own))
	case !spans(a.length-index, stride, n):
		err = fmt.Errorf("%w: %d elements, %d apart from index %d, and the array has %d", ErrRange, n, stride, index, a.length)
	}
	if err != nil {
		return pe, far, near, err
	}
	var nearErr error
	far.Len, near.Len, near.Data = n*a.unit, n*a.unit, raw.Bytes(own)
	far.Layout, err = stridedLayout[T](stride, n)
	if near.Layout, nearErr = stridedLayout[T](ownStride, n); near.Layout == nil {
		near.Data = near.Data[:near.Len]
	}
	return pe, far, near, cmp.Or(err, nearErr)
}

// spans reports whether n elements, stride apart, fit in length.
func spans(length, stride, n int) bool { return n == 0 || length > 0 && n-1 <= (length-1)/stride }

// stridedLayout returns nil if the elements are consecutive.
func stridedLayout[T any](stride, n int) (*datatype.Layout, error) {
	if stride == 1 || n <= 1 {
		return nil, nil
	}
	one, err := datatype.Of[T]()
	if err != nil {
		return nil, err
	}
	return datatype.Vector(n, 1, stride, one)
}

// A SignalOp says how PutSignal updates its signal.
type SignalOp uint8

const (
	// SignalSet stores the value.
	SignalSet = SignalOp(rma.Swap)
	// SignalAdd adds it.
	SignalAdd = SignalOp(rma.Add)
)

// PutSignal is Put, and then updates an element of signal on the same target
// atomically. A PE that sees the update, by WaitUntil or Fetch, sees the data too.
// Both parts run on a's context.
func (a *Array[T]) PutSignal(target, index int, src []T, signal *Array[uint64], signalIndex int, op SignalOp, value uint64) error {
	if a.pe.observed {
		defer a.context.begin("PutSignal", target, len(src)*a.unit, 0)()
	}
	if signal == nil || signal.pe != a.pe || op != SignalSet && op != SignalAdd {
		return a.pe.failAt("PutSignal", target, fmt.Errorf("%w: give an array of this PE as the signal, and SignalSet or SignalAdd", ErrArg))
	}
	flag := view{signal.allocation, a.context}
	pe, offset, err := flag.locate(target, signalIndex, 1)
	if err == nil {
		err = a.put(target, index, len(src), raw.Bytes(src), rma.Blocking)
	}
	if err == nil {
		err = a.context.engine.Apply(pe, offset, rma.Atomic{Op: rma.AtomicOp(op), Width: 8, Value: value}, true)
	}
	return a.pe.failAt("PutSignal", target, err)
}
