package mpi

import (
	"github.com/mpjgo/mpj/internal/base/kernel"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A collective that has the form and the lengths of a recent one needs none of
// its checks again. Each call of equal blocks tries that first. No schedule
// has the type 0 of an element type that is not known, or that cannot be sent.

func formOf(kind coll.Kind, op kernel.Op, root int, opts []Option) coll.Form {
	if len(opts) > 0 || uint(root) >= xdev.MaxRanks {
		return coll.NoForm
	}
	return coll.FormOf(kind, op, root)
}

func (c *Comm) startRepeat(form coll.Form, typ mpjbuf.Type, send, recv raw.Span) *Request {
	return (*Request)(c.core().StartRepeat(form, typ, send, recv))
}
