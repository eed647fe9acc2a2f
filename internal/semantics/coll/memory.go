package coll

import (
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// How a running call finds the memory that a ref names. Buffers are passed by pointer
// and set field by field: copying one whole takes as long as the rest of a step.

// bytes returns the memory of r, which is contiguous.
func (k *call) bytes(r *ref) []byte {
	var all []byte
	switch r.space {
	case inSend:
		all = k.Send.Data
	case inRecv:
		all = k.Recv.Data
	case inScratch:
		all = k.temporary(int(r.index), k.schedule.scratch[r.index])
	case inMemberRecv:
		all = k.recvOf(int(r.index)).Data
	case inOwnCell:
		all = k.comm.cells.own()
	case inCell:
		all = k.comm.cells.of(int(r.index))
	default:
	}
	return all[r.at : r.at+r.len]
}

// resolve sets the empty b to the memory that r names, and the type of its elements.
func (k *call) resolve(b *Block, r *ref) {
	var whole *xdev.Buffer
	switch b.Type = k.Type; r.space {
	case inSendBlock:
		k.sending.Get(b, int(r.index))
		return
	case inRecvBlock:
		k.blockArgs.Recvs.Get(b, int(r.index))
		return
	case wholeSend:
		slice(&b.Buffer, &k.Send, 0, k.Send.Len)
		return
	case wholeRecv:
		slice(&b.Buffer, &k.Recv, 0, k.Recv.Len)
		return
	case inSend:
		whole = &k.Send
	case inRecv:
		whole = &k.Recv
	case inMemberRecv:
		whole = k.recvOf(int(r.index))
	default:
		b.Data, b.Len = k.bytes(r), r.len
		return
	}
	slice(&b.Buffer, whole, r.at, r.len)
}

// slice sets the empty b to whole.Slice(at, n).
func slice(b, whole *xdev.Buffer, at, n int) {
	if b.Len = n; whole.Layout == nil {
		b.Data = whole.Data[at : at+n]
	} else {
		b.Data, b.Layout, b.Offset = whole.Data, whole.Layout, whole.Offset+at
	}
}

// buffer is resolve, for a step that can afford the copy.
func (k *call) buffer(r *ref) xdev.Buffer {
	var b Block
	k.resolve(&b, r)
	return b.Buffer
}

// address sets the empty b to the data and the peer of a step that sends or receives.
func (k *call) address(b *Block, s *step) {
	if k.resolve(b, &s.a); s.peer != blockPeer {
		b.Peer = s.peer
	}
}

func (k *call) copy(to, from *ref) {
	var dst, src Block
	k.resolve(&dst, to)
	k.resolve(&src, from)
	if to.isBlock() && from.isBlock() && (dst.Len != src.Len || dst.Type != src.Type) {
		if err := checkOwnBlock(&dst, &src, k.rank); err != nil {
			k.fail(err)
			return
		}
	}
	if src.Len > xdev.MaxFrame {
		k.unlock()
	}
	move(&dst.Buffer, 0, &src.Buffer, 0, src.Len)
}

// move copies n bytes from an offset in src to one in dst. It leaves data that is in place alone, as others may be reading it.
func move(dst *xdev.Buffer, to int, src *xdev.Buffer, from, n int) {
	switch {
	case n == 0:
	case dst.Layout == nil && src.Layout == nil:
		if &dst.Data[to] != &src.Data[from] {
			raw.Copy(dst.Data[to:], src.Data[from:from+n])
		}
	case &dst.Data[0] != &src.Data[0] || dst.Layout != src.Layout || dst.Offset+to != src.Offset+from:
		xdev.Copy(dst.Slice(to, n), src.Slice(from, n))
	}
}
