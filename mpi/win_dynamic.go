package mpi

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// WinCreateDynamic makes a window that has no memory until ranks call [Win.Attach]. It is collective.
func WinCreateDynamic[T any](c *Comm) (*Win[T], error) {
	return newWin[T](c, "WinCreateDynamic", rma.Part{Kind: rma.Dynamic})
}

// Attach adds memory to the caller's part of a dynamic window, and returns the index of its
// first element there, which the caller tells the ranks that need it. It is not collective.
// An operation that does not lie within one attached slice is [ErrRange], at the latest in its flush.
func (w *Win[T]) Attach(memory []T) (index int, err error) {
	offset := 0
	if err = w.win.Usable(); err == nil {
		offset, err = w.win.Ops.Attach(raw.Bytes(memory))
	}
	return offset / w.typ.Size(), w.failAttach("Win.Attach", err)
}

// Detach takes a slice that was given to Attach out of the window. Operations on it must be complete.
func (w *Win[T]) Detach(memory []T) error {
	err := w.win.Usable()
	if err == nil {
		err = w.win.Ops.Detach(raw.Bytes(memory))
	}
	return w.failAttach("Win.Detach", err)
}

func (w *window) failAttach(name string, err error) error {
	if errors.Is(err, rma.ErrAttach) {
		err = fmt.Errorf("%w: %w", ErrArg, err)
	}
	return w.fail(name, err)
}
