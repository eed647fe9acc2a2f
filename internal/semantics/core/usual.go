package core

import (
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// The usual point-to-point call has one peer, one tag and a plain slice, on a communicator with
// no observer and no context. These methods take its arguments as they are, and build
// a Transfer only if the call turns out not to be usual.

// isUnusual reports whether a call on c with a peer has to be checked further. c is not nil.
func (c *Comm) isUnusual(peer int) bool {
	return c.comm == nil || c.cancel != nil || uint64(peer) >= c.usualPeers.Load()
}

func plainTransfer(name string, m Mode, typ datatype.Type, data []byte, peer, tag int) *Transfer {
	return &Transfer{Call: Call{name, peer, tag}, Mode: m, Type: typ, Buffer: xdev.Contiguous(data)}
}

// Send is Do for a standard send.
func (c *Comm) Send(typ datatype.Type, data []byte, peer, tag int) error {
	if c != nil && !c.isUnusual(peer) && tag >= 0 && c.trySend(typ, data, peer, tag) {
		return nil
	}
	return c.sendOtherwise(typ, data, peer, tag)
}

func (c *comm) trySend(typ datatype.Type, data []byte, peer, tag int) bool {
	if len(data) > xdev.MaxFrame {
		return false
	}
	env, e := xdev.Envelope{Context: c.context, Tag: tag, Type: typ, Source: int32(c.rank)}, c.endpoint
	e.Lock()
	sent := e.TrySendLocked(c.peers.Rank(peer), &env, data, false)
	e.Unlock()
	return sent
}

// The methods for the other cases are not inlined, so that a Transfer takes no room on the usual call's stack.

//go:noinline
func (c *Comm) sendOtherwise(typ datatype.Type, data []byte, peer, tag int) error {
	if c.blocksInLibrary(peer, tag, false) {
		if done, cause := c.library.Send(typ, data, peer, tag); done {
			return c.FailCall(Call{"Send to", peer, tag}, cause)
		}
	}
	_, err := c.Do(plainTransfer("Send to", Standard, typ, data, peer, tag))
	return err
}

// Recv is Do for a receive.
func (c *Comm) Recv(typ datatype.Type, into []byte, peer, tag int) (Status, error) {
	if c == nil || c.isUnusual(peer) || tag < 0 {
		return c.recvOtherwise(typ, into, peer, tag)
	}
	env, e := xdev.Envelope{Context: c.context, Tag: tag, Type: typ, Source: int32(peer)}, c.endpoint
	e.Lock()
	size := e.TakeLocked(c.peers.Rank(peer), &env, into, xdev.Patient)
	if size < 0 {
		return c.postAndUnlock(&env, into)
	}
	e.Unlock()
	return statusOf(&env, size), nil
}

//go:noinline
func (c *Comm) recvOtherwise(typ datatype.Type, into []byte, peer, tag int) (Status, error) {
	if c.blocksInLibrary(peer, tag, true) {
		if status, done, cause := c.library.Recv(typ, into, peer, tag); done {
			return status, c.FailCall(Call{"Recv from", peer, tag}, cause)
		}
	}
	return c.Do(plainTransfer("Recv from", Receiving, typ, into, peer, tag))
}

// postAndUnlock is the rest of a Recv whose message is not at hand.
func (c *Comm) postAndUnlock(env *xdev.Envelope, into []byte) (Status, error) {
	r := p2p.NewRequestLocked(c.endpoint, c.peers.Rank(int(env.Source)), env, new(xdev.Contiguous(into)), p2p.Options{})
	c.endpoint.RecvLocked(r)
	status, err := c.awaitAndUnlock(Receiving, r)
	return status, c.FailCall(Call{"Recv from", int(env.Source), env.Tag}, err)
}

// Isend is Initiate for a standard send.
func (c *Comm) Isend(typ datatype.Type, data []byte, peer, tag int) *Request {
	if c == nil || c.isUnusual(peer) || tag < 0 || len(data) > xdev.MaxFrame {
		return c.initiateOtherwise(Standard, typ, data, peer, tag)
	}
	env, e := xdev.Envelope{Context: c.context, Tag: tag, Type: typ, Source: int32(c.rank)}, c.endpoint
	if e.Lock(); !e.TrySendLocked(c.peers.Rank(peer), &env, data, true) {
		e.Unlock()
		return c.initiateOtherwise(Standard, env.Type, data, peer, env.Tag)
	}
	r := c.owner.requests.handleLocked(sentResult)
	e.Unlock()
	return r
}

// Irecv is Initiate for a receive.
func (c *Comm) Irecv(typ datatype.Type, into []byte, peer, tag int) *Request {
	if c == nil || c.isUnusual(peer) || tag < 0 || len(into) > slabUpTo || !c.endpoint.TryLock() {
		return c.initiateOtherwise(Receiving, typ, into, peer, tag)
	}
	k := c.comm
	p := &k.owner.requests
	s := p.spare
	if s == nil || s.active.Buffer.Layout != nil {
		k.endpoint.Unlock()
		return c.initiateOtherwise(Receiving, typ, into, peer, tag)
	}
	t := s.active
	s.mode, s.status.Source, s.status.Tag, p.spares = Receiving, peer, tag, p.spares-1
	t.Context, t.Tag, t.Type, t.Source, t.Peer, t.More, t.Buffer.Len = k.context, tag, typ, int32(peer), k.peers.Rank(peer), true, len(into)
	p.spare, s.next, s.comm, s.name, t.Buffer.Data = s.next, nil, c, "Irecv from", into
	s.endpoint.RecvLocked(t)
	r := p.handleLocked(s)
	s.endpoint.Unlock()
	return r
}

//go:noinline
func (c *Comm) initiateOtherwise(m Mode, typ datatype.Type, data []byte, peer, tag int) *Request {
	name := "Isend to"
	if m == Receiving {
		name = "Irecv from"
	}
	return c.Initiate(plainTransfer(name, m, typ, data, peer, tag))
}
