package core

import (
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// The usual point-to-point call has one peer, one tag and a plain slice, on a communicator
// with no observer and no context. These methods take its arguments as they are. If one
// cannot, it does nothing and says so, and the face describes the call in a Transfer.

func (c *Comm) isUsual(peer, tag int) bool {
	return c != nil && c.comm != nil && uint64(peer) < c.usualPeers.Load() && tag >= 0 && c.cancel == nil
}

// TrySend is a standard send that ends at once.
func (c *Comm) TrySend(typ mpjbuf.Type, data []byte, peer, tag int) bool {
	if !c.isUsual(peer, tag) || len(data) > xdev.MaxFrame {
		return false
	}
	var env xdev.Envelope
	env.Context, env.Tag, env.Type, env.Source = c.context, tag, typ, int32(c.rank)
	return c.endpoint.TrySend(c.peers.Rank(peer), &env, data, false)
}

// TryRecv is a receive that ends within microseconds.
func (c *Comm) TryRecv(typ mpjbuf.Type, into []byte, peer, tag int) (Status, bool) {
	if !c.isUsual(peer, tag) {
		return Status{}, false
	}
	var env xdev.Envelope
	env.Context, env.Tag, env.Type, env.Source = c.context, tag, typ, int32(peer)
	e := c.endpoint
	e.Lock()
	size := e.TakeLocked(c.peers.Rank(peer), &env, into, true)
	e.Unlock()
	return statusOf(&env, size), size >= 0
}

// TryIsend is TrySend for a call that returns a request. The result is nil for false.
func (c *Comm) TryIsend(typ mpjbuf.Type, data []byte, peer, tag int) (r *Request) {
	if !c.isUsual(peer, tag) || len(data) > xdev.MaxFrame {
		return nil
	}
	var env xdev.Envelope
	env.Context, env.Tag, env.Type, env.Source = c.context, tag, typ, int32(c.rank)
	e := c.endpoint
	if e.Lock(); e.TrySendLocked(c.peers.Rank(peer), &env, data, true) {
		r = c.owner.requests.handleLocked(sentResult)
	}
	e.Unlock()
	return r
}

// TryIrecv starts a receive, or returns nil.
func (c *Comm) TryIrecv(typ mpjbuf.Type, into []byte, peer, tag int) *Request {
	if !c.isUsual(peer, tag) || len(into) > slabUpTo {
		return nil
	}
	e, p := c.endpoint, &c.owner.requests
	e.Lock()
	s := p.recordLocked(e)
	s.comm, s.name, s.mode, s.status.Source, s.status.Tag = c, "Irecv from", Receiving, peer, tag
	t := s.active
	t.Context, t.Tag, t.Type, t.Source, t.Peer, t.More = c.context, tag, typ, int32(peer), c.peers.Rank(peer), true
	if t.Buffer.Data, t.Buffer.Len = into, len(into); t.Buffer.Layout != nil {
		t.Buffer.Layout, t.Buffer.Offset = nil, 0
	}
	e.RecvLocked(t)
	r := p.handleLocked(s)
	e.Unlock()
	return r
}
