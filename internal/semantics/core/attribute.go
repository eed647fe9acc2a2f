package core

import (
	"errors"
	"slices"
	"sync"
)

// labels are what a rank has attached to a communicator. No other rank sees them.
type labels struct {
	mu         sync.Mutex // guards both fields, and is not held during callbacks
	name       string
	attributes []Attribute // oldest first
}

// An Attribute is a key with its value.
type Attribute interface {
	// Copied returns the attribute for a duplicate of old, or nil.
	Copied(old *Comm) (Attribute, error)
	// Deleted runs the key's callback.
	Deleted(*Comm) error
}

// Name returns what SetName gave c.
func (c *Comm) Name() string {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	return c.labels.name
}

// SetName names c at this rank.
func (c *Comm) SetName(name string) {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	c.labels.name = name
}

// Attribute returns the attribute that hasKey accepts, or nil.
func (c *Comm) Attribute(hasKey func(Attribute) bool) Attribute {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	if i := slices.IndexFunc(c.labels.attributes, hasKey); i >= 0 {
		return c.labels.attributes[i]
	}
	return nil
}

// ReplaceAttribute deletes the attribute that hasKey accepts, and adds next unless that
// is nil. It returns the callback's error. With no next, the attribute then stays.
func (c *Comm) ReplaceAttribute(hasKey func(Attribute) bool, next Attribute) error {
	var old Attribute
	l := &c.labels
	l.mu.Lock()
	at := slices.IndexFunc(l.attributes, hasKey)
	if at >= 0 {
		old = l.attributes[at]
		l.attributes = slices.Delete(l.attributes, at, at+1)
	}
	if next != nil {
		l.attributes = append(l.attributes, next)
	}
	l.mu.Unlock()
	if old == nil {
		return nil
	}
	err := old.Deleted(c)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && next == nil && !slices.ContainsFunc(l.attributes, hasKey) {
		l.attributes = slices.Insert(l.attributes, min(at, len(l.attributes)), old)
	}
	return err
}

// copyAttributes fills in those of dup, which nobody else has yet.
func (c *Comm) copyAttributes(dup *Comm) error {
	c.labels.mu.Lock()
	attributes := slices.Clone(c.labels.attributes)
	c.labels.mu.Unlock()
	for _, a := range attributes {
		copied, err := a.Copied(c)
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
		err = errors.Join(err, newest.Deleted(c))
	}
}
