package mpi

import (
	"errors"
	"fmt"
)

// SendInit returns a persistent request: each [Request.Start] is an Isend of
// what buf then holds. Until the first, the request counts as done.
func SendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(call{"SendInit to", dest, tag}, standard, operandOf(&operand{}, buf), opts)
}

// SsendInit is SendInit for an Issend.
func SsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(call{"SsendInit to", dest, tag}, synchronous, operandOf(&operand{}, buf), opts)
}

// BsendInit is SendInit for an Ibsend.
func BsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(call{"BsendInit to", dest, tag}, buffered, operandOf(&operand{}, buf), opts)
}

// RsendInit is SendInit for an Irsend.
func RsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(call{"RsendInit to", dest, tag}, standard, operandOf(&operand{}, buf), opts)
}

// RecvInit is SendInit for an Irecv.
func RecvInit[T any](c *Comm, buf []T, source, tag int, opts ...Option) *Request {
	return c.persist(call{"RecvInit from", source, tag}, receiving, operandOf(&operand{}, buf), opts)
}

func (c *Comm) persist(k call, m mode, o *operand, opts []Option) *Request {
	t := &transfer{call: k, mode: m}
	err := c.failCall(k, c.prepare(t, o, opts))
	return &Request{
		comm: c, mode: m, status: emptyStatus, reported: true,
		extra: &requestExtra{name: k.name, err: err, persistent: t, invalid: err},
	}
}

// Start begins a persistent request. Some Wait or Test must have returned the
// completion of the Start before. An error in the arguments of its Init shows here.
func (r *Request) Start() error {
	if r == nil {
		return fmt.Errorf("mpi: Start: %w: the request is nil", ErrArg)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.extra == nil || r.extra.persistent == nil:
		return r.comm.fail("Start", fmt.Errorf("%w: the request is not persistent; make it with SendInit or RecvInit", ErrArg))
	case r.extra.invalid != nil:
		return r.extra.invalid
	case !r.reported || r.active != nil:
		return r.comm.failCall(r.extra.persistent.call, fmt.Errorf("%w: the request is still active; Wait for it before the next Start", ErrArg))
	}
	if err := r.comm.usable(); err != nil {
		return r.comm.failCall(r.extra.persistent.call, err)
	}
	t := r.extra.persistent
	r.reported, r.extra.err, r.extra.done, r.extra.unbind = false, nil, nil, nil
	r.status.Source, r.status.Tag = t.peer, t.tag
	if w := r.comm.watch; w != nil {
		w.initiate(r, t, r.comm.begin)
	} else {
		r.track(r.comm.begin(t, true))
	}
	return nil
}

// StartAll starts the requests in order, and joins the errors.
func StartAll(reqs ...*Request) (err error) {
	for _, r := range reqs {
		err = errors.Join(err, r.Start())
	}
	return err
}
