package mpi

import (
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/xdev"
)

// Probe waits for a message that a Recv with these arguments would get, and
// describes it without receiving it.
func (c *Comm) Probe(source, tag int) (Status, error) {
	status, _, err := c.probe(call{"Probe from", source, tag}, &xdev.Probe{}, true)
	return status, err
}

// Iprobe is Probe, but reports whether there is such a message instead of waiting.
func (c *Comm) Iprobe(source, tag int) (status Status, found bool, err error) {
	return c.probe(call{"Iprobe from", source, tag}, &xdev.Probe{}, false)
}

// A Message has been matched by [Comm.Mprobe], and only [Mrecv] or [Imrecv] can receive it.
type Message struct {
	comm     *Comm
	probe    xdev.Probe
	status   Status
	received atomic.Bool
}

// Mprobe is Probe, but sets the message aside, so that no other goroutine takes it.
func (c *Comm) Mprobe(source, tag int) (*Message, Status, error) {
	return c.mprobe(call{"Mprobe from", source, tag}, true)
}

// Improbe is Mprobe, but returns a nil Message instead of waiting.
func (c *Comm) Improbe(source, tag int) (*Message, Status, error) {
	return c.mprobe(call{"Improbe from", source, tag}, false)
}

func (c *Comm) mprobe(k call, wait bool) (*Message, Status, error) {
	p := xdev.Probe{Take: true}
	status, found, err := c.probe(k, &p, wait)
	if !found {
		return nil, status, err
	}
	return &Message{comm: c, probe: p, status: status}, status, nil
}

func (c *Comm) probe(k call, p *xdev.Probe, wait bool) (Status, bool, error) {
	err := c.checkPeer(k.peer, k.tag, true)
	if err != nil {
		return emptyStatus, false, c.failCall(k, err)
	}
	if k.peer == ProcNull {
		return nullStatus, true, nil
	}
	p.Envelope, p.Peer = xdev.Envelope{Context: c.context, Source: int32(k.peer), Tag: k.tag}, c.jobRank(k.peer)
	found := true
	switch {
	case c.ctx != nil && c.ctx.Err() != nil:
		err = ErrCancelled
	case wait:
		if c.watch != nil {
			defer c.watch.leave(c.watch.enter(c, k))
		}
		err = c.endpoint.Probe(p, c.cancel)
	default:
		found, err = c.endpoint.Iprobe(p)
	}
	if err != nil || !found {
		return emptyStatus, false, c.failCall(k, err)
	}
	return statusOf(&p.Envelope, p.Size), true, nil
}

// Mrecv receives m.
func Mrecv[T any](m *Message, buf []T, opts ...Option) (Status, error) {
	return m.receive("Mrecv from", operandOf(&operand{}, buf), opts).Wait()
}

// Imrecv starts an Mrecv.
func Imrecv[T any](m *Message, buf []T, opts ...Option) *Request {
	return m.receive("Imrecv from", operandOf(&operand{}, buf), opts)
}

func (m *Message) receive(name string, o *operand, opts []Option) *Request {
	if m == nil {
		m = &Message{status: emptyStatus}
	}
	c, t := m.comm, transfer{call: call{name, m.status.Source, m.status.Tag}, mode: receiving}
	req := new(Request).init(c, &t.call, receiving)
	err := c.prepare(&t, o, opts)
	switch {
	case c == nil || err == nil && m.received.Swap(true):
		req.track(nil, fmt.Errorf("%w: the message is nil, or was received already", ErrArg))
	case err != nil || t.peer == ProcNull:
		req.track(nil, err)
	case c.watch != nil:
		c.watch.initiate(req, &t, m.begin)
	default:
		req.track(m.begin(&t, true))
	}
	return req
}

// begin is Comm.begin for the receive of m.
func (m *Message) begin(t *transfer, _ bool) (*xdev.Request, error) {
	r := m.comm.endpoint.NewRequest()
	r.Type, r.Buffer, r.Peer = t.typ, t.buffer, m.comm.jobRank(t.peer)
	m.comm.endpoint.RecvMessage(r, &m.probe)
	return r, nil
}
