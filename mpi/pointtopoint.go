package mpi

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Send sends buf to dest, and returns once buf may be reused. That may be before
// the message is received, or only then; a correct program relies on neither.
// Two messages to one rank that match the same receive arrive in order.
func Send[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	if typ := datatype.KnownType[T](); typ != 0 && len(opts) == 0 {
		return c.core().Send(typ, raw.Bytes(buf), dest, tag)
	}
	_, err := c.do(describe(&core.Transfer{}, "Send to", core.Standard, buf, dest, tag, opts))
	return err
}

// Ssend is Send, but does not return before a receive has matched the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.do(describe(&core.Transfer{}, "Ssend to", core.Synchronous, buf, dest, tag, opts))
	return err
}

// Bsend is Send, but copies buf and never waits. See [Comm.BufferAttach] for its limit.
func Bsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.do(describe(&core.Transfer{}, "Bsend to", core.Buffered, buf, dest, tag, opts))
	return err
}

// Rsend is for a message whose receive is known to be posted. It behaves as Send does.
func Rsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.do(describe(&core.Transfer{}, "Rsend to", core.Standard, buf, dest, tag, opts))
	return err
}

// Give is Send, but the caller gives buf up, and must not read or write it again unless Give fails. [RecvSlice] in the same
// process gets that very slice, with no copy and no spare capacity. Any other receive copies it.
// So does every receive if buf is not in Go's heap, as a window's memory or an mpjbuf.Block's.
func Give[T any](c *Comm, buf []T, dest, tag int) error {
	t := describe(&core.Transfer{}, "Give to", core.Standard, buf, dest, tag, nil)
	if t.Buffer.Len > 0 && raw.InHeap(t.Buffer.Data) {
		t.Given, t.Buffer.Data = true, raw.Bytes(buf[:cap(buf)])[:t.Buffer.Len] // the budget counts the capacity
	}
	_, err := c.do(t)
	return err
}

// Recv receives a message of at most len(buf) elements. source may be AnySource, and tag AnyTag.
func Recv[T any](c *Comm, buf []T, source, tag int, opts ...Option) (Status, error) {
	if typ := datatype.KnownType[T](); typ != 0 && len(opts) == 0 {
		status, err := c.core().Recv(typ, raw.Bytes(buf), source, tag)
		return Status(status), err
	}
	return c.do(describe(&core.Transfer{}, "Recv from", core.Receiving, buf, source, tag, opts))
}

// RecvSlice receives a message of any length into a new slice, or takes over that of a [Give].
// Unlike a Probe and then a Recv, it is safe when several goroutines receive.
func RecvSlice[T any](c *Comm, source, tag int) ([]T, Status, error) {
	var buf []T
	status, err := c.do(growing("RecvSlice from", &buf, source, tag))
	if err != nil {
		buf = nil
	}
	return buf, status, err
}

// growing returns a receive that makes *buf once the message's length is known.
func growing[T any](name string, buf *[]T, source, tag int) *core.Transfer {
	t := describe(&core.Transfer{}, name, core.Receiving, *buf, source, tag, nil)
	unit := t.Type.Size()
	t.Grow = func(size int) []byte {
		*buf = make([]T, size/unit)
		return raw.Bytes(*buf)
	}
	t.Adopt = func(payload []byte) { *buf = raw.Slice[T](payload) }
	return t
}

// Isend starts a Send. buf must not change until the request is done.
func Isend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	if typ := datatype.KnownType[T](); typ != 0 && len(opts) == 0 {
		return (*Request)(c.core().Isend(typ, raw.Bytes(buf), dest, tag))
	}
	return c.initiate(describe(&core.Transfer{}, "Isend to", core.Standard, buf, dest, tag, opts))
}

// Issend starts an Ssend.
func Issend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(describe(&core.Transfer{}, "Issend to", core.Synchronous, buf, dest, tag, opts))
}

// Ibsend is Bsend with a request, which is done at once.
func Ibsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(describe(&core.Transfer{}, "Ibsend to", core.Buffered, buf, dest, tag, opts))
}

// Irsend starts an Rsend.
func Irsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(describe(&core.Transfer{}, "Irsend to", core.Standard, buf, dest, tag, opts))
}

// Irecv starts a Recv. buf must not be used until the request is done.
func Irecv[T any](c *Comm, buf []T, source, tag int, opts ...Option) *Request {
	if typ := datatype.KnownType[T](); typ != 0 && len(opts) == 0 {
		return (*Request)(c.core().Irecv(typ, raw.Bytes(buf), source, tag))
	}
	return c.initiate(describe(&core.Transfer{}, "Irecv from", core.Receiving, buf, source, tag, opts))
}

// Sendrecv sends and receives at once, so a ring of them cannot deadlock.
func Sendrecv[T any](c *Comm, send []T, dest, sendTag int, recv []T, source, recvTag int, opts ...Option) (Status, error) {
	return c.sendrecv(describe(&core.Transfer{}, "Sendrecv to", core.Standard, send, dest, sendTag, nil),
		describe(&core.Transfer{}, "Sendrecv from", core.Receiving, recv, source, recvTag, nil), opts)
}

// SendrecvReplace is Sendrecv with one buffer for both.
func SendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int, opts ...Option) (Status, error) {
	return c.sendrecv(describe(&core.Transfer{}, "SendrecvReplace to", core.Standard, buf, dest, sendTag, nil),
		describe(&core.Transfer{}, "SendrecvReplace from", core.Receiving, buf, source, recvTag, nil), opts)
}

// SendrecvSlice is Sendrecv for a message of any length, which it receives into a new slice.
func SendrecvSlice[T any](c *Comm, send []T, dest, sendTag, source, recvTag int) ([]T, Status, error) {
	var recv []T
	status, err := c.sendrecv(describe(&core.Transfer{}, "SendrecvSlice to", core.Standard, send, dest, sendTag, nil),
		growing("SendrecvSlice from", &recv, source, recvTag), nil)
	if err != nil {
		recv = nil
	}
	return recv, status, err
}

// Isendrecv starts a Sendrecv. The request is done once both halves are, and has the
// Status of the receive. Its Cancel applies to each half that has not matched.
func Isendrecv[T any](c *Comm, send []T, dest, sendTag int, recv []T, source, recvTag int, opts ...Option) *Request {
	return c.isendrecv(describe(&core.Transfer{}, "Isendrecv to", core.Standard, send, dest, sendTag, nil),
		describe(&core.Transfer{}, "Isendrecv from", core.Receiving, recv, source, recvTag, nil), opts)
}

// IsendrecvReplace starts a SendrecvReplace.
func IsendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int, opts ...Option) *Request {
	return c.isendrecv(describe(&core.Transfer{}, "IsendrecvReplace to", core.Standard, buf, dest, sendTag, nil),
		describe(&core.Transfer{}, "IsendrecvReplace from", core.Receiving, buf, source, recvTag, nil), opts)
}

func (c *Comm) sendrecv(out, in *core.Transfer, opts []Option) (Status, error) {
	if len(opts) > 0 {
		applyToBoth(out, in, opts)
	}
	status, err := c.core().Exchange(out, in, inPlace)
	return Status(status), err
}

func (c *Comm) isendrecv(out, in *core.Transfer, opts []Option) *Request {
	applyToBoth(out, in, opts)
	return (*Request)(c.core().StartExchange(out, in, inPlace))
}

// applyToBoth gives the options to the two halves of a Sendrecv.
func applyToBoth(out, in *core.Transfer, opts []Option) {
	if out.Err != nil {
		return
	}
	send, recv := operand{data: out.Buffer.Data, typ: out.Type}, operand{data: in.Buffer.Data, typ: in.Type}
	if out.Err = apply(opts, layouts, &send, &recv); out.Err == nil {
		send.describe(out)
		recv.describe(in)
	}
}
