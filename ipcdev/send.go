package ipcdev

import (
	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
)

// A pending is a frame that waits for room in the ring.
type pending struct {
	kind    uint8
	to      int
	env     xdev.Envelope
	control control
	carried xdev.Buffer   // the payload that follows the control of a request to send
	request *xdev.Request // of an eager message, whose kind goes from kindBegin to kindChunk
	sent    int           // bytes of it that are in the ring
}

// flushFrames bounds how long one call holds link.mu.
const flushFrames = 32

// chunkSize returns how much of a message one frame takes. The reader copies one chunk out while the writer
// copies the next in, so slower copies gain from shorter chunks.
func chunkSize(whole *xdev.Buffer) int {
	const laidOutChunks, minChunk = 8, 2 << 10
	if whole.Layout != nil {
		return min(xdev.MaxPooled, max(minChunk, whole.Len/laidOutChunks&^63))
	}
	return xdev.MaxPooled
}

// Link implements xdev.Device.
func (d *device) Link(topo.Distance) xdev.Link { return d }

// Traits implements xdev.Link.
func (*device) Traits() xdev.Traits { return xdev.Traits{} }

// TrySend implements xdev.Link.
func (d *device) TrySend(_, to int, env xdev.Envelope, data []byte, _ bool) bool {
	l := d.linkTo(to)
	return l != nil && l.sendWhole(to, &env, xdev.Contiguous(data))
}

// sendWhole writes a message as one frame, and reports false if it cannot go at once.
func (l *link) sendWhole(to int, env *xdev.Envelope, payload xdev.Buffer) (sent bool) {
	if payload.Len > chunkSize(&payload) {
		return false
	}
	l.mu.Lock()
	if l.queue.Len() == 0 && l.err == nil && l.out.Affords(payload.Len) {
		if sent = l.writeLocked(kindMessage, to, env, payload); sent {
			l.out.Spend(payload.Len)
		}
	}
	l.mu.Unlock()
	return sent
}

// writeLocked writes one frame, and reports false if there is no room.
func (l *link) writeLocked(kind uint8, to int, env *xdev.Envelope, payload xdev.Buffer) bool {
	room, ok := l.out.Reserve(payload.Len)
	if ok {
		l.out.Fill(room, payload)
		l.publishLocked(kind, to, env, payload.Len)
	}
	return ok
}

// writeChunkLocked is writeLocked for the part of a message from an offset on, of which it returns how much it has taken.
func (l *link) writeChunkLocked(kind uint8, to int, env *xdev.Envelope, whole *xdev.Buffer, offset int) (size int, ok bool) {
	size = min(chunkSize(whole), whole.Len-offset)
	if ok = l.writeLocked(kind, to, env, whole.Slice(offset, size)); !ok && size > l.out.MaxFrame() { // the pool is in use
		size = l.out.MaxFrame()
		ok = l.writeLocked(kind, to, env, whole.Slice(offset, size))
	}
	return size, ok
}

func (l *link) publishLocked(kind uint8, to int, env *xdev.Envelope, size int) {
	if l.out.Publish(kind, to, env, size); !l.out.Watched() {
		l.knock()
	} else if isUrgent(kind, env) {
		l.device.host.RingBellIfAsleep(l.peer)
	}
}

// SendEager implements xdev.Link.
func (d *device) SendEager(r *xdev.Request) bool {
	l, size := d.linkTo(r.Peer), r.Buffer.Len
	if l == nil {
		return false
	}
	if l.sendWhole(r.Peer, &r.Envelope, r.Buffer) {
		r.Finish(nil)
		return true
	}
	l.mu.Lock()
	if l.err != nil || !l.out.Affords(size) {
		l.mu.Unlock()
		return false
	}
	p := pending{kind: kindBegin, to: r.Peer, env: r.Envelope, control: control{size: uint64(size), from: uint32(r.Endpoint().Rank())}, request: r}
	if l.out.Spend(size); size <= min(l.out.MaxFrame(), chunkSize(&r.Buffer)) {
		p.kind = kindMessage
	}
	l.queue.Push(p)
	l.flushAndUnlock()
	return true
}

// Post implements xdev.Link.
func (d *device) Post(f xdev.Frame) error {
	code, wanted := f.Code()
	if !wanted {
		return nil
	}
	l := d.linkTo(f.To)
	if l == nil && !d.alive(f.To) {
		return xdev.ErrProcFailed
	}
	if l == nil {
		<-d.process.Failed()
		return d.process.Err()
	}
	p := pending{kind: uint8(f.Kind), to: f.To, env: f.Envelope, control: control{id: f.ID, size: uint64(f.Size), code: uint32(code), from: uint32(f.From)}}
	// The single copy is slower than two that overlap, but it needs no core of the sender's.
	if f.Kind == xdev.RequestToSend && f.Payload.Layout == nil && (!f.Alone || !d.process.Spins()) {
		p.control.address = uint64(raw.Address(f.Payload.Data)) // a request's buffer is never on a stack
	}
	if f.Kind == xdev.RequestToSend && !f.MayBuffer && controlSize+f.Size <= l.out.MaxFrame() {
		p.carried = f.Payload
	}
	l.mu.Lock()
	if err := l.err; err != nil {
		l.mu.Unlock()
		return err
	}
	if f.Kind == xdev.Data {
		l.streams.Push(f)
	} else {
		l.queue.Push(p)
	}
	l.flushAndUnlock()
	return nil
}

// flush writes what waits for the ring, and reports whether it wrote anything.
func (l *link) flush() bool {
	l.mu.Lock()
	return l.flushAndUnlock()
}

// A departure is what has gone into the ring, to be reported once mu is released: an eager send, or size bytes of a rendezvous.
type departure struct {
	eager      *xdev.Request
	from, size int
	id         uint64
}

func (l *link) flushAndUnlock() (wrote bool) {
	if l.err != nil {
		l.mu.Unlock()
		return false
	}
	race.Order()
	var room [4]departure
	departed, full := room[:0], false
	for frames := 0; frames < flushFrames && l.queue.Len()+l.streams.Len() > 0 && !full; frames++ {
		var gone departure
		// The queue and the streams take turns, so that neither starves the other.
		if l.queue.Len() == 0 || l.streams.Len() > 0 && l.out.Position()&1 == 0 {
			full = !l.writeStreamLocked(&gone)
		} else {
			full = !l.writeQueuedLocked(&gone)
		}
		if wrote = wrote || !full; gone.eager != nil || gone.size > 0 {
			departed = append(departed, gone)
		}
	}
	left, damaged := l.queue.Len()+l.streams.Len() > 0, l.out.Damaged() && !l.reported
	l.reported = l.out.Damaged()
	changed := l.backlog.Load() != left
	if changed {
		// A new backlog is polled again, as the bell below sees to. Either that poll sees the room, or the reader wakes this process.
		l.out.SetBacklog(left)
		l.backlog.Store(left)
	}
	l.mu.Unlock()
	if left && changed {
		l.device.watched.Add(l)
	}
	if left && (changed || wrote) {
		l.device.host.RingBellIfAsleep(l.peer) // no frame in the ring may be urgent
	}
	if left && (changed || !full) {
		l.device.host.RingBellIfAsleep(l.device.job.Process) // the caller may not come back for the rest
	}
	if damaged {
		go l.device.host.Fail(l.peer, xdev.ErrDamaged)
	}
	race.Order()
	for _, gone := range departed {
		if gone.eager != nil {
			gone.eager.Finish(nil)
		} else {
			l.device.process.Endpoint(gone.from).Sent(gone.id, gone.size)
		}
	}
	return wrote
}

// writeQueuedLocked writes the queue's next frame, and reports false if there is no room.
func (l *link) writeQueuedLocked(gone *departure) bool {
	p := l.queue.First()
	if p.kind == kindMessage || p.kind == kindChunk {
		size, ok := l.writeChunkLocked(p.kind, p.to, &p.env, &p.request.Buffer, p.sent)
		if !ok {
			return false
		}
		if p.sent += size; p.sent == p.request.Buffer.Len {
			gone.eager = l.queue.Pop().request
		}
		return true
	}
	room, ok := l.out.Reserve(controlSize + p.carried.Len)
	if !ok {
		return false
	}
	p.control.checksum = p.control.sum()
	raw.Slice[control](room)[0] = p.control
	xdev.Copy(xdev.Contiguous(room[controlSize:]), p.carried)
	if l.publishLocked(p.kind, p.to, &p.env, len(room)); p.kind == kindBegin {
		p.kind = kindChunk
	} else {
		l.queue.Pop()
	}
	return true
}

// writeStreamLocked is writeQueuedLocked for the first stream, whose Size counts the bytes written.
func (l *link) writeStreamLocked(gone *departure) bool {
	f := l.streams.First()
	size, ok := l.writeChunkLocked(uint8(xdev.Data), f.To, &xdev.Envelope{Context: f.ID, Tag: f.Offset + f.Size, Source: int32(f.From)}, &f.Payload, f.Size)
	if !ok {
		return false
	}
	if f.Size += size; f.Size == f.Payload.Len {
		*gone = departure{from: f.From, size: f.Size, id: f.ID}
		l.streams.Pop()
	}
	return true
}
