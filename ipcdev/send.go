package ipcdev

import (
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// A pending is a frame that waits for room in the ring.
type pending struct {
	kind    kind
	to      int
	env     xdev.Envelope
	control control
	carried xdev.Buffer   // the payload that follows the control of a request to send
	request *xdev.Request // of an eager message, whose kind goes from kindBegin to kindChunk
	sent    int           // bytes of it that are in the ring
}

const (
	// flushFrames bounds how long one call holds link.mu.
	flushFrames = 32
	// writeAhead is how many slots ahead a burst of sends asks for the line.
	writeAhead = 4
)

func (s *slot) setEnvelope(env *xdev.Envelope) {
	s.env.context, s.env.elem, s.env.tag, s.env.source, s.env.stamp = env.Context, uint64(env.Type), int64(env.Tag), env.Source, env.Stamp
}

// TrySend implements xdev.Device.
func (d *device) TrySend(to int, env xdev.Envelope, data []byte, more bool) bool {
	l := d.linkTo(to)
	if l == nil {
		return false
	}
	s, room := l.lockAndReserve(len(data))
	if s == nil {
		return false
	}
	copy(room, data)
	l.publishAndUnlock(s, to, &env, len(data), more)
	return true
}

// lockAndReserve returns the place for a whole message, with mu held, or nil if it cannot go at once.
func (l *link) lockAndReserve(size int) (*slot, []byte) {
	if size > l.out.maxFrame || size > l.device.eagerLimit {
		return nil, nil
	}
	race.Order()
	cost := xdev.Cost(size)
	l.mu.Lock()
	if l.queue.len() == 0 && l.err == nil && l.out.affords(cost, l.device.window) {
		if s, room := l.out.reserve(size); s != nil {
			l.out.spent += uint64(cost)
			return s, room
		}
	}
	l.mu.Unlock()
	return nil, nil
}

func (l *link) publishAndUnlock(s *slot, to int, env *xdev.Envelope, size int, more bool) {
	s.setEnvelope(env)
	if more {
		l.out.publishWith(s, kindMessage, to, size, moreFollows)
	} else {
		l.out.publish(s, kindMessage, to, size)
	}
	raw.PrefetchToWrite(unsafe.Pointer(l.out.slot(l.out.position + writeAhead)))
	l.out.prefetch(size)
	l.mu.Unlock()
	l.device.host.RingIfAsleep(l.peer)
}

// Send implements xdev.Device.
func (d *device) Send(r *xdev.Request) {
	l, size := d.linkTo(r.Peer), r.Buffer.Len
	if l == nil && !d.alive(r.Peer) {
		r.Finish(xdev.ErrProcFailed)
		return
	}
	if l == nil {
		<-d.process.Failed()
		r.Finish(d.process.Err())
		return
	}
	if !r.Sync {
		if s, room := l.lockAndReserve(size); s != nil {
			xdev.Copy(xdev.Contiguous(room), r.Buffer)
			l.publishAndUnlock(s, r.Peer, &r.Envelope, size, r.More)
			r.Finish(nil)
			return
		}
	}
	l.mu.Lock()
	if err := l.err; err != nil {
		l.mu.Unlock()
		r.Finish(err)
		return
	}
	p := pending{to: r.Peer, env: r.Envelope, control: control{size: uint64(size)}}
	mayBuffer := !r.Sync && size <= d.eagerLimit
	// A message that the ring cannot hold needs its receiver either way, so it may as well be copied once.
	tooLong := size > len(l.out.data[longData]) && size >= singleCopyFrom && r.Buffer.Layout == nil && !l.ringOnly
	if mayBuffer && !tooLong && l.out.affords(xdev.Cost(size), d.window) {
		l.out.spent += uint64(xdev.Cost(size))
		if p.kind, p.request = kindBegin, r; size <= l.out.maxFrame {
			p.kind = kindMessage
		}
	} else {
		l.requestToSendLocked(r, &p, mayBuffer)
	}
	l.queue.push(p)
	l.flushAndUnlock()
}

// controlLocked queues a frame of a rendezvous. The caller goes on to flushAndUnlock.
func (l *link) controlLocked(k kind, c control) { l.queue.push(pending{kind: k, control: c}) }

// flush writes what waits for the ring, and reports whether it wrote anything.
func (l *link) flush() bool {
	l.mu.Lock()
	return l.flushAndUnlock()
}

func (l *link) flushAndUnlock() (wrote bool) {
	if l.err != nil {
		l.mu.Unlock()
		return false
	}
	race.Order()
	var room [flushFrames]*xdev.Request
	finished, full := room[:0], false
	for frames := 0; frames < flushFrames && l.queue.len()+l.streams.len() > 0 && !full; frames++ {
		r, ok := l.writeNextLocked()
		if full = !ok; ok {
			wrote = true
			l.device.host.RingIfAsleep(l.peer)
		}
		if r != nil {
			finished = append(finished, r)
		}
	}
	left, damaged := l.queue.len()+l.streams.len() > 0, l.out.damaged && !l.reported
	l.reported = l.out.damaged
	changed := l.backlog.Load() != left
	if changed {
		// A new backlog is polled again, as the bell below sees to. The reader stores its position
		// and then loads wantsRoom, so either that poll sees the room or the reader wakes this process.
		l.out.header.wantsRoom.Store(left)
		l.backlog.Store(left)
	}
	l.mu.Unlock()
	if left && (changed || !full) {
		l.device.host.RingIfAsleep(l.device.job.Process) // the caller may not come back for the rest
	}
	if damaged {
		go l.device.host.Fail(l.peer, errDamaged)
	}
	race.Order()
	for _, r := range finished {
		r.Finish(nil)
	}
	return wrote
}

// writeNextLocked writes one frame if there is room, and returns the send that this completes, if any.
func (l *link) writeNextLocked() (finished *xdev.Request, ok bool) {
	// The queue and the streams take turns, so that neither starves the other.
	if l.queue.len() == 0 || l.streams.len() > 0 && l.out.position&1 == 0 {
		return l.writeStreamLocked()
	}
	p := l.queue.first()
	if p.kind == kindMessage || p.kind == kindChunk {
		if !l.writeChunkLocked(p.kind, p.to, &p.env, p.request.Buffer, &p.sent) {
			return nil, false
		}
		if p.sent == p.request.Buffer.Len {
			finished = p.request
			l.queue.pop()
		}
		return finished, true
	}
	s, room := l.out.reserve(controlSize + p.carried.Len)
	if s == nil {
		return nil, false
	}
	p.control.checksum = p.control.sum()
	raw.Slice[control](room)[0] = p.control
	xdev.Copy(xdev.Contiguous(room[controlSize:]), p.carried)
	s.setEnvelope(&p.env)
	l.out.publish(s, p.kind, p.to, len(room))
	if p.kind == kindBegin {
		p.kind = kindChunk
	} else {
		l.queue.pop()
	}
	return nil, true
}

func (l *link) writeStreamLocked() (finished *xdev.Request, ok bool) {
	out := *l.streams.first()
	if !l.writeChunkLocked(kindData, 0, &xdev.Envelope{Context: out.id}, out.request.Buffer, &out.sent) {
		return nil, false
	}
	if out.sent < out.request.Buffer.Len {
		return nil, true
	}
	l.streams.pop()
	delete(l.outgoing, out.id)
	return out.request, true
}

// writeChunkLocked writes the next bytes of source as one frame, and adds them to sent.
func (l *link) writeChunkLocked(k kind, to int, env *xdev.Envelope, source xdev.Buffer, sent *int) bool {
	size := min(l.out.maxFrame, source.Len-*sent)
	s, room := l.out.reserve(size)
	if s == nil {
		return false
	}
	xdev.Copy(xdev.Contiguous(room), source.Slice(*sent, size))
	s.setEnvelope(env)
	l.out.publish(s, k, to, size)
	*sent += size
	return true
}
