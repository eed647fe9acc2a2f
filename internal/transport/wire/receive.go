package wire

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/xdev"
)

// A parser is the state of the stream from a peer. Only Consume, Want and Got
// use it, and a transport never runs two of those on one Link at once.
type parser struct {
	header  header
	partial [HeaderSize]byte
	have    int  // bytes in partial
	broken  bool // after an error nothing more is read

	left     int            // bytes of payload still to come
	dest     xdev.Buffer    // where they go; empty if they are dropped
	incoming *xdev.Incoming // the message that they are all of, or a chunk of

	unstored int           // see repayInBulk
	consumed atomic.Uint64 // frames that have had their whole effect
}

// Consume takes the next bytes of the stream from the peer, cut anywhere.
// Bytes that break the protocol fail the process.
func (l *Link) Consume(p []byte) {
	race.Order()
	for len(p) > 0 && !l.broken {
		if l.left > 0 {
			n := min(l.left, len(p))
			if l.dest.Len > 0 {
				xdev.Copy(l.dest, xdev.Contiguous(p[:n]))
			}
			p = p[n:]
			l.Got(n)
			continue
		}
		if l.have == 0 && len(p) >= HeaderSize {
			l.header.get((*[HeaderSize]byte)(p))
			p = p[HeaderSize:]
		} else {
			n := copy(l.partial[l.have:], p)
			if p, l.have = p[n:], l.have+n; l.have < HeaderSize {
				return
			}
			l.header.get(&l.partial)
			l.have = 0
		}
		used, err := l.frame(&l.header, p)
		if err != nil {
			l.broken = true
			l.device.failNow(l.peer, fmt.Errorf("it broke the wire protocol with %w", err))
		}
		if p = p[used:]; l.left == 0 {
			add(&l.consumed, 1)
		}
	}
}

// Intercept takes the first frame of a head, if that is a whole message for a rank, with the wanted envelope and a size from
// least to len(into). It copies the message to into, and returns its size. Otherwise it returns -1. The rest is for Consume.
func (l *Link) Intercept(head []byte, to int, want *xdev.Envelope, into []byte, least int) (size int, rest []byte) {
	if l.broken || l.left+l.have != 0 || len(head) < HeaderSize {
		return -1, head
	}
	h, rest := &l.header, head[HeaderSize:]
	h.get((*[HeaderSize]byte)(head))
	if h.kind != kindEager || int(h.to) != to || !h.has(want) || h.size < uint64(least) || h.size > uint64(min(len(into), len(rest))) {
		return -1, head
	}
	race.Order()
	size = copy(into, rest[:h.size])
	add(&l.granted, h.credit)
	l.repayInBulk(xdev.Cost(size))
	add(&l.consumed, 1)
	return size, rest[size:]
}

// Left returns how many of the stream's next bytes are one payload: after the
// Head of a Batch, the length of its Body.
func (l *Link) Left() int { return l.left }

// Want returns the memory that the next Left bytes belong in, or nil if they
// have to go through Consume. A transport may write any prefix of it, and then call Got.
func (l *Link) Want() []byte {
	if l.dest.Len == 0 || l.dest.Layout != nil {
		return nil
	}
	return l.dest.Data
}

// Got says that the first n bytes of Want are filled. n is not 0.
func (l *Link) Got(n int) {
	if l.left -= n; l.left > 0 {
		if l.dest.Len > 0 {
			l.dest = l.dest.Slice(n, l.left)
		}
		return
	}
	race.Order()
	in := l.incoming
	if l.dest, l.incoming = (xdev.Buffer{}), nil; l.header.kind == kindEager {
		in.Complete(nil)
	} else {
		in.Got(int(l.header.size))
	}
	add(&l.consumed, 1)
}

// frame acts on a header, and returns how many of the bytes after it it used.
func (l *Link) frame(h *header, rest []byte) (int, error) {
	if h.size > math.MaxInt/4 {
		return 0, fmt.Errorf("a size of %d", h.size)
	}
	if add(&l.granted, h.credit); h.kind == kindCredit {
		return 0, nil
	}
	to, job := l.device.process.Endpoint(int(h.to)), l.device.Job()
	switch {
	case to == nil:
		return 0, fmt.Errorf("a frame for rank %d, which is not here", h.to)
	case h.kind == kindEager:
		return l.eager(h, to, rest)
	case !l.device.Table().Runs(l.peer, int64(h.from)):
		return 0, fmt.Errorf("a frame from rank %d, which is not there", h.from)
	case h.kind == xdev.Data:
		in, dest, err := to.Chunk(int(h.from), h.id, int(min(h.env.Context, math.MaxInt)), int(h.size))
		l.incoming, l.dest, l.left = in, dest, dest.Len
		return 0, err
	}
	f := xdev.Frame{Kind: h.kind, From: int(h.from), To: int(h.to), ID: h.id, Size: int(h.size), Envelope: h.env}
	if !f.SetCode(h.code) {
		return 0, fmt.Errorf("a frame of kind %d with code %d", h.kind, h.code)
	}
	if f.MayBuffer && f.Size <= job.EagerLimit {
		l.raiseAllowance(xdev.Cost(f.Size))
	}
	return 0, to.Handle(l.device, &f)
}

func (l *Link) eager(h *header, to *xdev.Endpoint, rest []byte) (int, error) {
	size := int(h.size)
	cost := xdev.Cost(size)
	if l.unspent.Add(int64(-cost)) < 0 {
		return 0, errors.New("a message that it had no credit for")
	}
	if size <= len(rest) {
		if !to.Deliver(&h.env, rest[:size], l) {
			l.Repay(cost)
		}
		return size, nil
	}
	l.incoming = to.Expect(&h.env, size, l)
	l.dest, l.left = l.incoming.Into, size
	return 0, nil
}

func (p *parser) abort(err error) {
	if p.broken = true; p.incoming != nil && p.header.kind == kindEager {
		p.incoming.Complete(err)
	}
	p.incoming, p.dest = nil, xdev.Buffer{} // a dropped link is aborted again at the end
}
