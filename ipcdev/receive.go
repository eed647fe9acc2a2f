package ipcdev

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// receiveFrames bounds how long one poll stays with one peer.
	receiveFrames = 64
	// readAhead is how many slots ahead the reader of a burst asks for the line.
	readAhead = 4
)

// An eagerMessage is one that is arriving in chunks.
type eagerMessage struct {
	env        xdev.Envelope
	to         *xdev.Endpoint
	size, left int
	dest       xdev.Buffer   // empty if the message is dropped
	request    *xdev.Request // the receive that it matched, or else
	block      mpjbuf.Block  // where it is stored
}

// receive acts on the frames from position on, and returns the position after
// them. The caller holds the read lock, as do the callers of all in this file.
func (l *link) receive(position uint64) (_ uint64, err error) {
	matched := false // a request may have finished, and its rank be about to post the next receive
	for first := position; position-first < receiveFrames && err == nil; {
		s := l.in.slot(position)
		word := frameWord(s.word.Load())
		if word.lap() == l.in.lap(position) {
			break
		}
		if word.lap() != l.in.lap(position)+1 || word.size() > l.in.maxFrame {
			return position, errDamaged
		}
		race.Order()
		payload, circle, next := l.in.payload(s, word.size())
		if len(payload) > firstLinePayload && word.kind() == kindMessage {
			raw.PrefetchAllToRead(payload) // its lines cross while it is matched
		}
		wanted := l.prefetch(position, word)
		var env xdev.Envelope
		env.Context, env.Type, env.Tag, env.Source, env.Stamp = s.env.context, mpjbuf.Type(s.env.elem), int(s.env.tag), s.env.source, s.env.stamp
		if word.kind() != kindMessage {
			if matched && (word.kind() == kindBegin || word.kind() == kindRTS) {
				break
			}
			err = l.frame(word, &env, payload)
			// Any frame may finish a request, except a bare request to send and a chunk before the last.
			matched = matched || (word.kind() != kindRTS || len(payload) > controlSize) && l.eager.left == 0
		} else if to := l.device.process.Endpoint(word.to()); to == nil || l.eager.left > 0 {
			return position, errDamaged
		} else if matched && env.Context%xdev.ContextsPerGroup != xdev.ServedContext {
			r := to.Claim(&env)
			if r == nil {
				break // storing it would cost a second copy, so it waits for the next poll
			}
			r.Fill(&env, payload)
			l.in.repaid += uint64(xdev.Cost(len(payload)))
		} else if !to.Deliver(&env, payload, l) {
			matched = true
			l.in.repaid += uint64(xdev.Cost(len(payload)))
		}
		position++
		l.in.cursors[circle] = next
		if l.in.report(position, l.in.repaid+l.freed.Load(), l.device.window, circle) {
			l.device.host.RingIfAsleep(l.peer)
		}
		if matched && word.kind() == kindMessage && !wanted && env.Context%xdev.ContextsPerGroup != xdev.ServedContext {
			break // the next slot's line may be in the writer's cache, and a rank is waiting to go on
		}
	}
	return position, err
}

// prefetch asks for the lines of the messages that follow in a burst, as far as receives
// are posted, and reports whether the next is wanted. Any further would be taken from the writer.
func (l *link) prefetch(position uint64, word frameWord) bool {
	to := l.device.process.Endpoint(word.to())
	if word&moreFollows == 0 || to == nil {
		return false
	}
	wanted := to.Posted() - 1
	if wanted > readAhead {
		raw.PrefetchToRead(unsafe.Pointer(l.in.slot(position + readAhead)))
	}
	if wanted > 0 {
		raw.PrefetchAllToRead(l.in.slot(position + 1).inline[:max(1, min(word.size(), inlineSize))])
	}
	return wanted > 0
}

// frame acts on any frame but a whole message.
func (l *link) frame(word frameWord, env *xdev.Envelope, payload []byte) error {
	switch word.kind() {
	case kindChunk:
		return l.eagerChunk(payload)
	case kindData:
		return l.rendezvousChunk(env.Context, payload)
	}
	if len(payload) < controlSize {
		return errDamaged
	}
	c, carried := raw.Slice[control](payload)[0], payload[controlSize:] // c is a copy, which cannot change once it is checked
	if c.checksum != c.sum() || c.size > math.MaxInt || len(carried) > 0 && (word.kind() != kindRTS || uint64(len(carried)) != c.size) {
		return errDamaged
	}
	switch word.kind() {
	case kindBegin, kindRTS:
		to := l.device.process.Endpoint(word.to())
		if to == nil || l.eager.left > 0 {
			return errDamaged
		}
		if word.kind() == kindBegin {
			return l.beginEager(to, env, int(c.size))
		}
		if len(carried) > 0 && l.takeCarried(to, env, c.id, carried) {
			return nil
		}
		return l.requestedToSend(to, env, &c)
	case kindCTS, kindFinished:
		return l.answered(word.kind(), &c)
	case kindShare:
		return l.askedToShare(&c)
	case kindWrote:
		return l.peerWrote(&c)
	case kindCancel:
		l.withdraw(c.id)
		return nil
	}
	return errDamaged
}

func (l *link) beginEager(to *xdev.Endpoint, env *xdev.Envelope, size int) (err error) {
	if size == 0 || size > l.device.window {
		return errDamaged
	}
	m := &l.eager
	*m = eagerMessage{env: *env, to: to, size: size, left: size}
	if r := to.Claim(env); r == nil {
		if m.block, err = mpjbuf.Alloc(size); err != nil {
			return fmt.Errorf("rank %d cannot store its message: %w", to.Rank(), err)
		}
		m.dest = xdev.Contiguous(m.block.Bytes())
	} else if r.Accept(env, size) {
		m.request, m.dest = r, r.Buffer
	}
	return nil
}

func (l *link) eagerChunk(payload []byte) error {
	m := &l.eager
	if len(payload) == 0 || len(payload) > m.left {
		return errDamaged
	}
	if m.dest.Len > 0 {
		xdev.Copy(m.dest.Slice(m.size-m.left, len(payload)), xdev.Contiguous(payload))
	}
	if m.left -= len(payload); m.left > 0 {
		return nil
	}
	request, block := m.request, m.block
	m.dest, m.request, m.block = xdev.Buffer{}, nil, mpjbuf.Block{}
	if len(block.Bytes()) > 0 {
		m.to.Arrive(xdev.Store(&m.env, block, l))
		return nil
	}
	l.in.repaid += uint64(xdev.Cost(m.size))
	if request != nil {
		request.Finish(nil)
	}
	return nil
}
