package mpi

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Describing a call as a transfer takes as long as moving a small message between
// two cores. So the four most common calls first try the case that needs no
// description. Each shortcut either does all that transfer.go would, or nothing.

// bytesOf returns the memory and type of s. The type is 0 if it cannot be sent, or the call has options.
func bytesOf[T any](s []T, opts []Option) ([]byte, mpjbuf.Type) {
	typ, err := mpjbuf.TypeOf[T]()
	if err != nil || len(opts) > 0 {
		return nil, 0
	}
	return raw.Bytes(s), typ
}

// plain reports whether a call is valid, names one peer and one tag, and is neither bound nor observed.
func (c *Comm) plain(typ mpjbuf.Type, peer, tag int) bool {
	return c != nil && c.comm != nil && typ != 0 && tag >= 0 && uint(peer) < uint(c.peers.Size()) &&
		c.ctx == nil && c.watch == nil && !c.freed.Load()
}

func (c *Comm) sendAtOnce(data []byte, typ mpjbuf.Type, dest, tag int, more bool) bool {
	return c.plain(typ, dest, tag) &&
		c.endpoint.TrySend(c.peers.Rank(dest), xdev.Envelope{Context: c.context, Tag: tag, Type: typ, Source: int32(c.rank)}, data, more)
}

func (c *Comm) isendAtOnce(data []byte, typ mpjbuf.Type, dest, tag int) *Request {
	if !c.sendAtOnce(data, typ, dest, tag, true) {
		return nil
	}
	r := c.owner.slabRequest()
	r.comm, r.status.Source, r.status.Tag = c, AnySource, AnyTag
	return r
}

func (c *Comm) recvAtOnce(data []byte, typ mpjbuf.Type, source, tag int) (count int, ok bool) {
	if !c.plain(typ, source, tag) || c.endpoint.Process().Endpoint(c.peers.Rank(source)) == nil {
		return 0, false
	}
	size, ok := c.endpoint.TryRecv(&xdev.Envelope{Context: c.context, Tag: tag, Type: typ, Source: int32(source)}, data)
	return elements(size, typ), ok
}

func (c *Comm) irecvAtOnce(data []byte, typ mpjbuf.Type, source, tag int) *Request {
	if !c.plain(typ, source, tag) || len(data) > slabUpTo {
		return nil
	}
	x, r := c.endpoint.NewRequest(), c.owner.slabRequest()
	x.Context, x.Tag, x.Type, x.Source, x.Peer = c.context, tag, typ, int32(source), c.peers.Rank(source)
	x.Buffer.Data, x.Buffer.Len = data, len(data)
	r.comm, r.mode, r.status.Source, r.status.Tag, r.active = c, receiving, source, tag, x
	c.endpoint.Recv(x)
	return r
}
