package core

import (
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// Probe describes a message that a receive would get. Without wait, it reports whether there is one.
func (c *Comm) Probe(k Call, wait bool) (Status, bool, error) { return c.probe(k, &xdev.Probe{}, wait) }

// A Message has been set aside by Mprobe. mpi.Message has the same fields.
type Message struct {
	comm     *Comm
	probe    xdev.Probe
	status   Status
	received atomic.Bool
}

// Mprobe is Probe, but sets the message aside. It returns nil if there is none.
func (c *Comm) Mprobe(k Call, wait bool) (*Message, Status, error) {
	p := xdev.Probe{Take: true}
	status, found, err := c.probe(k, &p, wait)
	if !found {
		return nil, status, err
	}
	return &Message{comm: c, probe: p, status: status}, status, nil
}

func (c *Comm) probe(k Call, p *xdev.Probe, wait bool) (Status, bool, error) {
	err := c.checkPeer(k.Peer, k.Tag, true)
	if err != nil {
		return emptyStatus, false, c.FailCall(k, err)
	}
	if k.Peer == ProcNull {
		return nullStatus, true, nil
	}
	p.Envelope, p.Peer = xdev.Envelope{Context: c.context, Source: int32(k.Peer), Tag: k.Tag}, c.jobRank(k.Peer)
	found := true
	switch {
	case c.cancelled():
		err = xdev.ErrCancelled
	case wait:
		if c.observed {
			defer c.enter(k)()
		}
		err = c.endpoint.Probe(p, c.cancel)
	default:
		found, err = c.endpoint.Iprobe(p)
	}
	if err != nil || !found {
		return emptyStatus, false, c.FailCall(k, err)
	}
	return statusOf(&p.Envelope, p.Size), true, nil
}

// Received reports whether a receive of m has started.
func (m *Message) Received() bool { return m.received.Load() }

// Receive starts t as the receive of m, which may be nil. It sets t's peer and tag.
func (m *Message) Receive(t *Transfer) *Request {
	if m == nil {
		m = &Message{status: emptyStatus}
	}
	c := m.comm
	t.Peer, t.Tag = m.status.Source, m.status.Tag
	err := t.Err // m has matched, so it may be received even after Free
	if c == nil || err == nil && m.received.Swap(true) {
		err = fmt.Errorf("%w: the message is nil, or was received already", ErrArg)
	}
	if err == nil {
		c.NoteDatatype(t.Datatype)
	}
	if err == nil && t.Peer != ProcNull && !c.observed && c.cancel == nil {
		c.endpoint.Lock()
		defer c.endpoint.Unlock()
		s := c.owner.requests.recordLocked(c.endpoint).init(c, &t.Call, Receiving)
		m.beginLocked(s.active, t)
		return c.owner.requests.requestLocked(s, len(t.Buffer.Data))
	}
	req := new(requestState).init(c, &t.Call, Receiving)
	if err != nil || t.Peer == ProcNull {
		req.setResult(nil, err)
		return req.request()
	}
	if c.observed {
		defer req.observe(c.transferOperation(t, false))()
	}
	c.endpoint.Lock()
	r := c.endpoint.NewRequestLocked()
	m.beginLocked(r, t)
	c.endpoint.Unlock()
	req.track(r, nil)
	return req.request()
}

func (m *Message) beginLocked(r *xdev.Request, t *Transfer) {
	c := m.comm
	c.endpoint.RecvMessageLocked(p2p.Fill(r, c.jobRank(t.Peer), &xdev.Envelope{Type: t.Type}, &t.Buffer, p2p.Options{}), &m.probe)
}
