package mpi

import (
	"errors"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// SendInit returns a persistent request: each [Request.Start] is an Isend of
// what buf then holds. Until the first, the request counts as done.
func SendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(describe(&core.Transfer{}, "SendInit to", core.Standard, buf, dest, tag, opts))
}

// SsendInit is SendInit for an Issend.
func SsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(describe(&core.Transfer{}, "SsendInit to", core.Synchronous, buf, dest, tag, opts))
}

// BsendInit is SendInit for an Ibsend.
func BsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(describe(&core.Transfer{}, "BsendInit to", core.Buffered, buf, dest, tag, opts))
}

// RsendInit is SendInit for an Irsend.
func RsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.persist(describe(&core.Transfer{}, "RsendInit to", core.Standard, buf, dest, tag, opts))
}

// RecvInit is SendInit for an Irecv.
func RecvInit[T any](c *Comm, buf []T, source, tag int, opts ...Option) *Request {
	return c.persist(describe(&core.Transfer{}, "RecvInit from", core.Receiving, buf, source, tag, opts))
}

func (c *Comm) persist(t *core.Transfer) *Request { return (*Request)(c.core().Persist(t)) }

// Start begins a persistent request. Some Wait or Test must have returned the
// completion of the Start before. An error in the arguments of its Init shows here.
func (r *Request) Start() error { return r.core().Start() }

// StartAll starts the requests in order, and joins the errors.
func StartAll(reqs ...*Request) (err error) {
	for _, r := range reqs {
		err = errors.Join(err, r.Start())
	}
	return err
}
