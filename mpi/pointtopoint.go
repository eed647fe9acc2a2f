package mpi

import (
	"errors"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// Send sends buf to dest, and returns once buf may be reused. That may be before
// the message is received, or only then; a correct program relies on neither.
// Two messages to one rank that match the same receive arrive in order.
func Send[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	if data, typ := bytesOf(buf, opts); c.sendAtOnce(data, typ, dest, tag, false) {
		return nil
	}
	_, err := c.block(&transfer{call: call{"Send to", dest, tag}}, operandOf(&operand{}, buf), opts)
	return err
}

// Ssend is Send, but does not return before a receive has matched the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.block(&transfer{call: call{"Ssend to", dest, tag}, mode: synchronous}, operandOf(&operand{}, buf), opts)
	return err
}

// Bsend is Send, but copies buf and never waits. See [Comm.BufferAttach] for its limit.
func Bsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.block(&transfer{call: call{"Bsend to", dest, tag}, mode: buffered}, operandOf(&operand{}, buf), opts)
	return err
}

// Rsend is for a message whose receive is known to be posted. It behaves as Send does.
func Rsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	_, err := c.block(&transfer{call: call{"Rsend to", dest, tag}}, operandOf(&operand{}, buf), opts)
	return err
}

// Recv receives a message of at most len(buf) elements. source may be AnySource, and tag AnyTag.
func Recv[T any](c *Comm, buf []T, source, tag int, opts ...Option) (Status, error) {
	data, typ := bytesOf(buf, opts)
	if count, ok := c.recvAtOnce(data, typ, source, tag); ok {
		return Status{source, tag, count}, nil
	}
	return c.block(&transfer{call: call{"Recv from", source, tag}, mode: receiving}, operandOf(&operand{}, buf), opts)
}

// RecvSlice receives a message of any length into a new slice. Unlike a Probe
// and then a Recv, it is safe when several goroutines receive.
func RecvSlice[T any](c *Comm, source, tag int) ([]T, Status, error) {
	var buf []T
	t := growing(call{"RecvSlice from", source, tag}, &buf)
	status, err := c.block(&t, operandOf(&operand{}, buf), nil)
	if err != nil {
		buf = nil
	}
	return buf, status, err
}

// growing returns a receive that makes *buf once the message's length is known.
func growing[T any](k call, buf *[]T) transfer {
	return transfer{call: k, mode: receiving, grow: func(size int) []byte {
		*buf = make([]T, size/operandOf(&operand{}, *buf).typ.Size())
		return raw.Bytes(*buf)
	}}
}

// Isend starts a Send. buf must not change until the request is done.
func Isend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	data, typ := bytesOf(buf, opts)
	if r := c.isendAtOnce(data, typ, dest, tag); r != nil {
		return r
	}
	return c.initiate(&transfer{call: call{"Isend to", dest, tag}}, operandOf(&operand{}, buf), opts)
}

// Issend starts an Ssend.
func Issend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(&transfer{call: call{"Issend to", dest, tag}, mode: synchronous}, operandOf(&operand{}, buf), opts)
}

// Ibsend is Bsend with a request, which is done at once.
func Ibsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(&transfer{call: call{"Ibsend to", dest, tag}, mode: buffered}, operandOf(&operand{}, buf), opts)
}

// Irsend starts an Rsend.
func Irsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) *Request {
	return c.initiate(&transfer{call: call{"Irsend to", dest, tag}}, operandOf(&operand{}, buf), opts)
}

// Irecv starts a Recv. buf must not be used until the request is done.
func Irecv[T any](c *Comm, buf []T, source, tag int, opts ...Option) *Request {
	data, typ := bytesOf(buf, opts)
	if r := c.irecvAtOnce(data, typ, source, tag); r != nil {
		return r
	}
	return c.initiate(&transfer{call: call{"Irecv from", source, tag}, mode: receiving}, operandOf(&operand{}, buf), opts)
}

// Sendrecv sends and receives at once, so a ring of them cannot deadlock.
func Sendrecv[T any](c *Comm, send []T, dest, sendTag int, recv []T, source, recvTag int, opts ...Option) (Status, error) {
	return c.sendrecv(call{"Sendrecv to", dest, sendTag}, operandOf(&operand{}, send),
		call{"Sendrecv from", source, recvTag}, operandOf(&operand{}, recv), opts)
}

// SendrecvReplace is Sendrecv with one buffer for both.
func SendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int, opts ...Option) (Status, error) {
	return c.sendrecv(call{"SendrecvReplace to", dest, sendTag}, operandOf(&operand{}, buf),
		call{"SendrecvReplace from", source, recvTag}, operandOf(&operand{}, buf), opts)
}

func (c *Comm) sendrecv(to call, send *operand, from call, recv *operand, opts []Option) (Status, error) {
	out, in := transfer{call: to}, transfer{call: from, mode: receiving}
	err := apply(opts, layouts, send, recv)
	if err == nil {
		err = c.prepare(&out, send, nil)
	}
	if err != nil {
		return emptyStatus, c.failCall(to, err)
	}
	var replace bool
	if err = c.prepare(&in, recv, nil); err == nil && to.peer != ProcNull && from.peer != ProcNull {
		replace, err = c.inPlace(out.buffer, in.buffer)
	}
	if err != nil {
		return emptyStatus, c.failCall(from, err)
	}
	if replace {
		out.buffer = snapshot(out.buffer)
	}
	var status Status
	var sendErr, recvErr error
	if c.watch != nil {
		status, sendErr, recvErr = c.watch.exchange(c, &out, &in)
	} else {
		status, sendErr, recvErr = c.exchange(&out, &in)
	}
	if sendErr != nil && errors.Is(recvErr, ErrCancelled) {
		recvErr = nil
	}
	return status, errors.Join(sendErr, recvErr)
}

func (c *Comm) exchange(out, in *transfer) (status Status, sendErr, recvErr error) {
	receive, recvErr := c.begin(in, false)
	sent, sendErr := c.begin(out, false)
	if sent != nil {
		sendErr = sent.Wait(c.cancel)
	}
	if receive != nil {
		if sendErr != nil {
			receive.Cancel()
		}
		recvErr = receive.Wait(c.cancel)
	}
	_, sendErr = c.conclude(out, sent, sendErr)
	status, recvErr = c.conclude(in, receive, recvErr)
	return status, sendErr, recvErr
}

func snapshot(b xdev.Buffer) xdev.Buffer {
	c := xdev.Contiguous(make([]byte, b.Len))
	xdev.Copy(c, b)
	return c
}
