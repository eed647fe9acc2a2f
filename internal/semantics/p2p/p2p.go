// Package p2p starts one send or receive on an endpoint. Messages, collectives and
// windows all go through it, so only it decides whether a send needs a request.
package p2p

import "github.com/mpjgo/mpj/xdev"

// Options are the fields of an xdev.Request of the same names.
type Options struct {
	Sync, More, Given bool
	Then              func(*xdev.Request)
	Work              xdev.Work
}

// Send starts a send to a rank of the job. It returns nil if a copy has been
// taken at once; Then and Work are not called in that case.
func Send(e *xdev.Endpoint, to int, env xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	e.Lock()
	r := SendLocked(e, to, &env, b, o)
	e.Unlock()
	return r
}

// SendLocked is Send under e's lock.
func SendLocked(e *xdev.Endpoint, to int, env *xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	if b.Layout == nil && !o.Sync && !o.Given && e.TrySendLocked(to, env, b.Data, o.More) {
		return nil
	}
	r := NewRequestLocked(e, to, env, b, o)
	e.SendLocked(r)
	return r
}

// Recv starts a receive from a rank of the job, or from xdev.AnySource.
func Recv(e *xdev.Endpoint, from int, env xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	e.Lock()
	defer e.Unlock()
	r := NewRequestLocked(e, from, &env, b, o)
	e.RecvLocked(r)
	return r
}

// NewRequestLocked returns a request that is filled in and not started.
func NewRequestLocked(e *xdev.Endpoint, peer int, env *xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	return Fill(e.NewRequestLocked(), peer, env, b, o)
}

// Fill describes a transfer in r, and returns r.
func Fill(r *xdev.Request, peer int, env *xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	// Field by field: a wide load of what was just stored in parts would stall.
	r.Set(env)
	r.Buffer.Data, r.Buffer.Layout, r.Buffer.Offset, r.Buffer.Len = b.Data, b.Layout, b.Offset, b.Len
	r.Peer, r.Sync, r.More, r.Given, r.Then, r.Work = peer, o.Sync, o.More, o.Given, o.Then, o.Work
	return r
}
