package mpi

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Status describes a message. Count is in elements.
type Status struct{ Source, Tag, Count int }

var emptyStatus = Status{AnySource, AnyTag, 0}

// describe fills in t, which is empty, as a transfer of what the options select of buf.
func describe[T any](t *core.Transfer, name string, m core.Mode, buf []T, peer, tag int, opts []Option) *core.Transfer {
	t.Name, t.Peer, t.Tag, t.Mode = name, peer, tag, m
	if t.Type, t.Err = datatype.TypeOf[T](); t.Err == nil {
		t.Buffer.Data = raw.Bytes(buf)
		t.Buffer.Len = len(t.Buffer.Data)
	}
	if len(opts) > 0 {
		o, allowed := operand{data: t.Buffer.Data, typ: t.Type, err: t.Err}, sendLayout
		if m == core.Receiving {
			allowed = recvLayout
		}
		if t.Err = apply(opts, allowed, &o, &o); t.Err == nil {
			o.describe(t)
		}
	}
	return t
}

// describe gives t the operand's buffer and type.
func (o *operand) describe(t *core.Transfer) {
	t.Type, t.Datatype = o.wireType(), o.layout
	t.Buffer, t.Err = o.buffer(1, t.Mode == core.Receiving)
}

func (c *Comm) do(t *core.Transfer) (Status, error) {
	status, err := c.core().Do(t)
	return Status(status), err
}

func (c *Comm) initiate(t *core.Transfer) *Request { return (*Request)(c.core().Initiate(t)) }
