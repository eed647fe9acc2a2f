package mpi

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// labels are what a rank has attached to a communicator. No other rank sees them.
type labels struct {
	mu         sync.Mutex // guards both fields, and is not held during callbacks
	name       string
	attributes []attribute // oldest first
}

// Name returns what SetName gave c at this rank. Until then, the world is "world",
// Self is "self", and any other has no name.
func (c *Comm) Name() string {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	return c.labels.name
}

// SetName names c at this rank. Dup does not copy the name.
func (c *Comm) SetName(name string) {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	c.labels.name = name
}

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

// An attribute is a binding of any type.
type attribute interface {
	copied(old *Comm) (attribute, error)
	deleted(c *Comm) error
}

type binding[T any] struct {
	key   *Keyval[T]
	value T
}

func (b binding[T]) copied(old *Comm) (attribute, error) {
	if b.key.Copy == nil {
		return nil, nil
	}
	value, keep, err := b.key.Copy(old, b.value)
	if !keep || err != nil {
		return nil, err
	}
	return binding[T]{b.key, value}, nil
}

func (b binding[T]) deleted(c *Comm) error {
	if b.key.Delete == nil {
		return nil
	}
	return b.key.Delete(c, b.value)
}

func (k *Keyval[T]) owns(a attribute) bool {
	b, ok := a.(binding[T])
	return ok && b.key == k
}

// GetAttr returns the value that c has for key, and whether it has one.
func GetAttr[T any](c *Comm, key *Keyval[T]) (value T, ok bool) {
	if c.usable() != nil {
		return value, false
	}
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	if i := slices.IndexFunc(c.labels.attributes, key.owns); i >= 0 {
		return c.labels.attributes[i].(binding[T]).value, true
	}
	return value, false
}

// SetAttr gives c a value for key. It does so even if deleting the old one returns an error.
func SetAttr[T any](c *Comm, key *Keyval[T], value T) error {
	return c.fail("SetAttr", key.replace(c, binding[T]{key, value}))
}

// DeleteAttr removes the value that c has for key, if any.
func DeleteAttr[T any](c *Comm, key *Keyval[T]) error { return c.fail("DeleteAttr", key.replace(c)) }

func (k *Keyval[T]) replace(c *Comm, with ...attribute) error {
	if err := c.usable(); err != nil {
		return err
	}
	if k == nil {
		return fmt.Errorf("%w: the key is nil; make one with new(mpi.Keyval[T])", ErrArg)
	}
	var old attribute
	l := &c.labels
	l.mu.Lock()
	if i := slices.IndexFunc(l.attributes, k.owns); i >= 0 {
		old = l.attributes[i]
		l.attributes = slices.Delete(l.attributes, i, i+1)
	}
	l.attributes = append(l.attributes, with...)
	l.mu.Unlock()
	if old == nil {
		return nil
	}
	return old.deleted(c)
}

// copyAttributes fills in those of dup, which nobody else has yet.
func (c *Comm) copyAttributes(dup *Comm) error {
	c.labels.mu.Lock()
	attributes := slices.Clone(c.labels.attributes)
	c.labels.mu.Unlock()
	for _, a := range attributes {
		copied, err := a.copied(c)
		if err != nil {
			return errors.Join(err, dup.deleteAttributes())
		}
		if copied != nil {
			dup.labels.attributes = append(dup.labels.attributes, copied)
		}
	}
	return nil
}

// deleteAttributes deletes them all, newest first, so each callback still finds the older ones.
func (c *Comm) deleteAttributes() (err error) {
	for l := &c.labels; ; {
		l.mu.Lock()
		n := len(l.attributes)
		if n == 0 {
			l.mu.Unlock()
			return err
		}
		newest := l.attributes[n-1]
		l.attributes = slices.Delete(l.attributes, n-1, n)
		l.mu.Unlock()
		err = errors.Join(err, newest.deleted(c))
	}
}
