package mpi

import "github.com/mpjgo/mpj/internal/base/raw"

// Rput is Put, with a request that is done once src may be reused. The write itself
// is completed by a Flush or an Unlock. It needs the epoch of Lock or LockAll.
func (w *Win[T]) Rput(target, index int, src []T, opts ...Option) *Request {
	return w.request("Win.Rput", target, func() error { return w.put("", target, index, raw.Bytes(src), opts) })
}

// Rget is Get, with a request that is done once dst is filled. It needs the epoch of Lock or LockAll.
func (w *Win[T]) Rget(target, index int, dst []T, opts ...Option) *Request {
	return w.request("Win.Rget", target, func() error { return w.get(target, index, raw.Bytes(dst), opts) })
}

// Raccumulate is to Accumulate as Rput is to Put.
func (w *Win[T]) Raccumulate(target, index int, src []T, op Op[T], opts ...Option) *Request {
	return w.request("Win.Raccumulate", target, func() error {
		return w.accumulate("", target, index, raw.Bytes(src), nil, sendLayout, reducerOf(op), opts)
	})
}

// RgetAccumulate is to GetAccumulate as Rget is to Get.
func (w *Win[T]) RgetAccumulate(target, index int, src, result []T, op Op[T], opts ...Option) *Request {
	return w.request("Win.RgetAccumulate", target, func() error {
		return w.accumulate("", target, index, raw.Bytes(src), raw.Bytes(result), layouts, reducerOf(op), opts)
	})
}

func (w *window) request(name string, target int, start func() error) *Request {
	ok, err := w.checkTarget(target)
	if ok {
		err = w.win.CheckLocked(target)
	}
	if ok && err == nil {
		err = start()
	}
	return (*Request)(w.win.Request(name, target, err))
}
