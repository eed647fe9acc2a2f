package ipcdev

import (
	"math"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// The callers of all in this file hold link.reading.

// receiveFrames bounds how long one poll stays with one peer.
const receiveFrames = 64

// An eagerMessage is one that is arriving in chunks.
type eagerMessage struct {
	in   *xdev.Incoming
	left int
}

func (l *link) lockReader() {
	if l.connected != nil {
		l.mu.Lock()
	}
}

func (l *link) unlockReader() {
	if l.connected != nil {
		l.mu.Unlock()
	}
}

// receive acts on the next frames, and reports whether there were any.
func (l *link) receive() (progress bool, err error) {
	if l.connected != nil && l.connected.Read(&l.in) {
		return true, nil
	}
	matched := false // a request may have finished, and its rank be about to post the next receive
	for range receiveFrames {
		l.lockReader()
		s, word, payload, err := l.in.Peek()
		l.unlockReader()
		if s == nil || word.ForEndpoint() {
			return progress, err
		}
		var env xdev.Envelope
		if s.Envelope(&env); isUrgent(word.Kind(), &env) && !l.device.sawUrgent.Load() {
			l.device.sawUrgent.Store(true)
		}
		to, kind, repaid := l.device.process.Endpoint(word.To()), word.Kind(), 0
		begins := kind == kindMessage || kind == kindBegin || kind == uint8(xdev.RequestToSend)
		switch {
		case to == nil || begins && l.eager.left > 0:
			return progress, xdev.ErrDamaged
		case kind == kindMessage:
			raw.PrefetchAllToRead(payload[:min(len(payload), xdev.MaxFrame)]) // its lines cross while it is matched
			repaid = xdev.Cost(len(payload))
			if matched && !to.TryDeliver(&env, payload) {
				return true, nil // storing it would cost a second copy, so it waits for the next poll
			}
			if !matched && to.Deliver(&env, payload, &l.in) {
				l.in.Repay(-repaid)
			} else {
				matched = env.Context%xdev.ContextsPerGroup != xdev.ServedContext || matched
			}
		case matched && begins:
			return true, nil
		default:
			if repaid, err = l.frame(kind, to, &env, payload); err != nil {
				return progress, xdev.ErrDamaged
			}
			// Any frame may finish a request, except a bare request to send and a chunk before the last.
			matched = matched || (kind != uint8(xdev.RequestToSend) || len(payload) > controlSize) && l.eager.left == 0
		}
		l.lockReader()
		if l.in.Advance(len(payload), repaid); kind == uint8(xdev.RequestToSend) {
			l.in.Report() // its sender may have run out of credit
		}
		l.unlockReader()
		progress = true
	}
	return true, nil
}

// frame acts on any frame but a whole message, and returns what its sender has spent on it.
func (l *link) frame(kind uint8, to *xdev.Endpoint, env *xdev.Envelope, payload []byte) (int, error) {
	switch kind {
	case kindChunk:
		return 0, l.eagerChunk(payload)
	case uint8(xdev.Data):
		return 0, l.data(to, env, payload)
	}
	if len(payload) < controlSize {
		return 0, xdev.ErrDamaged
	}
	c, carried := raw.Slice[control](payload)[0], payload[controlSize:] // c is a copy, which cannot change once it is checked
	if c.checksum != c.sum() || c.size > math.MaxInt || !l.hasRank(int64(c.from)) ||
		len(carried) > 0 && (kind != uint8(xdev.RequestToSend) || uint64(len(carried)) != c.size) {
		return 0, xdev.ErrDamaged
	}
	switch kind {
	case kindBegin:
		return l.beginEager(to, env, int(c.size))
	case kindShare:
		return 0, l.askedToShare(to, &c)
	case kindWrote:
		return 0, l.peerWrote(&c)
	}
	f := xdev.Frame{
		Kind: xdev.FrameKind(kind), From: int(c.from), To: to.Rank(), ID: c.id, Size: int(c.size),
		Envelope: *env, Payload: xdev.Contiguous(carried), Address: c.address,
	}
	if c.code > math.MaxUint8 || !f.SetCode(uint8(c.code)) {
		return 0, xdev.ErrDamaged
	}
	if s := l.sharing; s != nil && s.from == to && s.id == f.ID && (f.Kind == xdev.End || f.Kind == xdev.ClearToSend) {
		l.sharing = nil // the receiver took every piece
	}
	return 0, to.Handle(l.device, &f)
}

// hasRank reports whether the peer runs a rank.
func (l *link) hasRank(rank int64) bool {
	return l.device.process.Table().Runs(l.peer, rank)
}

func (l *link) data(to *xdev.Endpoint, env *xdev.Envelope, payload []byte) error {
	if !l.hasRank(int64(env.Source)) {
		return xdev.ErrDamaged
	}
	in, _, err := to.Chunk(int(env.Source), env.Context, env.Tag, len(payload))
	if err == nil {
		in.Put(env.Tag, payload)
		in.Got(len(payload))
	}
	return err
}

func (l *link) beginEager(to *xdev.Endpoint, env *xdev.Envelope, size int) (int, error) {
	if size == 0 || size > l.allowance {
		return 0, xdev.ErrDamaged
	}
	l.in.Repay(-xdev.Cost(size))
	l.eager = eagerMessage{to.Expect(env, size, &l.in), size}
	return xdev.Cost(size), nil
}

func (l *link) eagerChunk(payload []byte) error {
	in := l.eager.in
	if len(payload) == 0 || len(payload) > l.eager.left {
		return xdev.ErrDamaged
	}
	if in.Into.Len > 0 {
		in.Put(in.Size-l.eager.left, payload)
	}
	if l.eager.left -= len(payload); l.eager.left == 0 {
		l.eager.in = nil
		in.Complete(nil)
	}
	return nil
}
