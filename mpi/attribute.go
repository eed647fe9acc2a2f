package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Name returns what SetName gave c at this rank. Until then, the world is "world",
// Self is "self", and any other has no name.
func (c *Comm) Name() string { return c.core().Name() }

// SetName names c at this rank. Dup does not copy the name.
func (c *Comm) SetName(name string) { c.core().SetName(name) }

// A Keyval is the key of an attribute: a value that a library keeps on a
// communicator. Its address is its identity, and ranks may share one.
//
//	var private = &mpi.Keyval[*mpi.Comm]{Delete: func(_, dup *mpi.Comm) error { return dup.Free() }}
type Keyval[T any] struct {
	// Copy is called by Dup, and says whether the new communicator gets the
	// attribute, and with what value. If Copy is nil, it does not.
	Copy func(old *Comm, value T) (copied T, keep bool, err error)
	// Delete, unless nil, is called when the attribute is replaced or deleted, or
	// its communicator is freed. For Self, that is when the rank's body returns nil.
	Delete func(c *Comm, value T) error
}

// A binding is a core.Attribute of any type.
type binding[T any] struct {
	key   *Keyval[T]
	value T
}

func (b binding[T]) Copied(old *core.Comm) (core.Attribute, error) {
	if b.key.Copy == nil {
		return nil, nil
	}
	value, keep, err := b.key.Copy((*Comm)(old), b.value)
	if !keep || err != nil {
		return nil, err
	}
	return binding[T]{b.key, value}, nil
}

func (b binding[T]) Deleted(c *core.Comm) error {
	if b.key.Delete == nil {
		return nil
	}
	return b.key.Delete((*Comm)(c), b.value)
}

func (k *Keyval[T]) owns(a core.Attribute) bool {
	b, ok := a.(binding[T])
	return ok && b.key == k
}

// GetAttr returns the value that c has for key, and whether it has one.
func GetAttr[T any](c *Comm, key *Keyval[T]) (value T, ok bool) {
	if c.usable() != nil {
		return value, false
	}
	b, ok := c.core().Attribute(key.owns).(binding[T])
	return b.value, ok
}

// SetAttr gives c a value for key. It does so even if deleting the old one returns an error.
func SetAttr[T any](c *Comm, key *Keyval[T], value T) error {
	return c.fail("SetAttr", key.replace(c, binding[T]{key, value}))
}

// DeleteAttr removes the value that c has for key, if any. If its Delete returns an error, the value stays.
func DeleteAttr[T any](c *Comm, key *Keyval[T]) error {
	return c.fail("DeleteAttr", key.replace(c, nil))
}

func (k *Keyval[T]) replace(c *Comm, next core.Attribute) error {
	if err := c.usable(); err != nil {
		return err
	}
	if k == nil {
		return fmt.Errorf("%w: the key is nil; make one with new(mpi.Keyval[T])", ErrArg)
	}
	return c.core().ReplaceAttribute(k.owns, next)
}
