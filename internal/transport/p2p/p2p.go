// Package p2p starts one send or receive on an endpoint. Messages, collectives and
// windows all go through it, so only it decides whether a send needs a request.
package p2p

import "github.com/mpjgo/mpj/xdev"

// Options are the fields of an xdev.Request of the same names.
type Options struct {
	Sync, More bool
	Then       func(*xdev.Request)
}

// Send starts a send to a rank of the job. It returns nil if the device has taken
// a copy at once; Then is not called in that case.
func Send(e *xdev.Endpoint, to int, env xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	if b.Layout == nil && !o.Sync && e.TrySend(to, env, b.Data, o.More) {
		return nil
	}
	r := NewRequest(e, to, env, b, o)
	e.Send(r)
	return r
}

// Recv starts a receive from a rank of the job, or from xdev.AnySource.
func Recv(e *xdev.Endpoint, from int, env xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	r := NewRequest(e, from, env, b, o)
	e.Recv(r)
	return r
}

// NewRequest returns a request that is filled in and not started.
func NewRequest(e *xdev.Endpoint, peer int, env xdev.Envelope, b *xdev.Buffer, o Options) *xdev.Request {
	r := e.NewRequest()
	// Field by field: a wide load of what was just stored in parts would stall.
	r.Context, r.Tag, r.Type, r.Source, r.Stamp = env.Context, env.Tag, env.Type, env.Source, env.Stamp
	r.Buffer.Data, r.Buffer.Layout, r.Buffer.Offset, r.Buffer.Len = b.Data, b.Layout, b.Offset, b.Len
	r.Peer, r.Sync, r.More, r.Then = peer, o.Sync, o.More, o.Then
	return r
}
