package mpi

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// A collective that has the form and the lengths of a recent one needs none of
// its checks again. Each call of equal blocks tries that first. An element type
// that is unknown or cannot be sent is 0, which matches no schedule of a call that has data.

func formOf(kind coll.Kind, op kernel.Op, root int, opts []Option) coll.Form {
	if len(opts) > 0 || uint(root) >= xdev.MaxRanks {
		return coll.NoForm
	}
	return coll.FormOf(kind, op, root)
}

func (c *Comm) startRepeat(name string, form coll.Form, typ datatype.Type, send, recv raw.Span) *Request {
	return (*Request)(c.core().StartRepeat(form, typ, send, recv, nil, name))
}

// The variants of the calls whose blocks may differ in size.
const (
	vForm = 1 + iota
	wForm
	neighborAllgatherForm
	neighborAllgathervForm
	neighborAlltoallForm
	neighborAlltoallvForm
	neighborAlltoallwForm
)

// A key stands for such a call. One that is not known yet is learnt once its checks have passed.
type key struct{ coll.Key }

// keyOf fills in the empty k.
func keyOf[T any](k *key, form coll.Form, variant uint8, send []T, out division, recv []T, in division, opts []Option) *key {
	k.Form, k.Type, k.Send, k.Recv = form.Variant(variant), datatype.KnownType[T](), raw.SpanOf(send), raw.SpanOf(recv)
	k.Counts[0], k.Counts[1], k.Layouts[0], k.Layouts[1] = out.counts, in.counts, out.types, in.types
	for i := range opts {
		switch o := &opts[i]; {
		case o.kind == sendDispls && len(o.displs) > 0:
			k.Displs[0] = o.displs
		case o.kind == recvDispls && len(o.displs) > 0:
			k.Displs[1] = o.displs
		default:
			k.Form = coll.NoForm
		}
	}
	return k
}

func (k *key) repeat(c *Comm) (bool, error) { return c.core().RepeatKey(&k.Key) }

func (k *key) startRepeat(c *Comm, name string) *Request {
	return (*Request)(c.core().StartRepeat(k.Form, k.Type, k.Send, k.Recv, &k.Lists, name))
}

// run and start are those of a, for the call that k stands for.
func (k *key) run(c *Comm, name string, a *blockArgs, err error) error {
	if err == nil && c.core().Library() == nil {
		c.core().Coll().Learn(&k.Key, true, &a.Args, &a.BlockArgs)
	}
	return a.run(c, name, err)
}

func (k *key) start(c *Comm, name string, a *blockArgs, err error) *Request {
	if err == nil && c.core().Library() == nil {
		c.core().Coll().Learn(&k.Key, false, &a.Args, &a.BlockArgs)
	}
	return a.start(c, name, err)
}
