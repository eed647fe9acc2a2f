package wire

import (
	"slices"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// burstGap is the longest pause between two sends of a burst. The first of a
	// burst leaves at once; the rest are held and leave together.
	burstGap = 10 * time.Microsecond
	// maxHeld is the largest payload worth holding back to save a system call.
	maxHeld = 2048
)

// TrySend implements xdev.Link.
func (d *Device) TrySend(_, to int, env xdev.Envelope, data []byte, more bool) bool {
	return d.LinkTo(to).sendInline(to, &env, xdev.Contiguous(data), more)
}

func (l *Link) sendInline(to int, env *xdev.Envelope, payload xdev.Buffer, more bool) bool {
	d := l.device
	if payload.Len > d.sizes.Inline {
		return false
	}
	var room []byte
	l.mu.Lock()
	ok := l.spendLocked(xdev.Cost(payload.Len))
	if ok {
		room, ok = l.frameLocked(&header{kind: kindEager, to: uint32(to), env: *env, size: uint64(payload.Len)}, payload.Len)
	}
	if !ok {
		l.mu.Unlock()
		return false
	}
	xdev.Copy(xdev.Contiguous(room), payload)
	more = more && payload.Len <= maxHeld
	// A burst that has filled a batch gains nothing by waiting.
	if more && l.first == l.last && (l.held || l.burstSource == env.Source && wait.Now()-l.burstAt < burstGap) {
		listed := l.held
		l.held = true
		l.mu.Unlock()
		if !listed {
			d.hold(l)
		}
		return true
	}
	l.mu.Unlock()
	d.flush(l)
	if more {
		l.mu.Lock()
		l.burstAt, l.burstSource = wait.Now(), env.Source
		l.mu.Unlock()
	}
	return true
}

// TakeAlone is TrySend and Take in one step, for a link that has nothing queued. Otherwise it returns nil.
// The batch is kept, unless that is nil: one of this method's that has been sent, and is not Done.
func (l *Link) TakeAlone(kept *Batch, to int, env *xdev.Envelope, data []byte) *Batch {
	race.Order()
	l.mu.Lock()
	if l.pending.Load() || l.endedLocked() || !l.spendLocked(xdev.Cost(len(data))) {
		kept = nil
	} else if kept != nil {
		kept.Head = kept.Head[:0]
	} else {
		kept = l.newBatch()
	}
	if kept != nil {
		h := header{kind: kindEager, to: uint32(to), size: uint64(len(data))}
		h.env.Set(env)
		copy(l.appendLocked(kept, &h, len(data)), data)
	}
	l.mu.Unlock()
	return kept
}

// SendEager implements xdev.Link.
func (d *Device) SendEager(r *xdev.Request) bool {
	l, size, more := d.LinkTo(r.Peer), r.Buffer.Len, r.More
	if l.sendInline(r.Peer, &r.Envelope, r.Buffer, more) {
		r.Finish(nil)
		return true
	}
	l.mu.Lock()
	ok := size > 0 && l.spendLocked(xdev.Cost(size))
	if ok {
		_, ok = l.frameLocked(&header{kind: kindEager, to: uint32(r.Peer), env: r.Envelope, size: uint64(size)}, 0)
	}
	if ok {
		l.last.eager = r
		if source := l.attach(l.last, r.Buffer); source.Layout != nil {
			xdev.Copy(xdev.Contiguous(l.last.Body), source)
		}
	}
	if l.mu.Unlock(); ok {
		if d.flush(l); more && !r.Done() {
			d.remind()
		}
	}
	return ok
}

// Post implements xdev.Link.
func (d *Device) Post(f xdev.Frame) error {
	code, wanted := f.Code()
	if !wanted {
		return nil
	}
	l := d.LinkTo(f.To)
	l.mu.Lock()
	ok := !l.endedLocked()
	if f.Kind != xdev.Data {
		_, ok = l.frameLocked(&header{kind: f.Kind, code: code, from: uint32(f.From), to: uint32(f.To), id: f.ID, env: f.Envelope, size: uint64(f.Size)}, 0)
	} else if ok {
		l.streams = append(l.streams, f)
		l.pending.Store(true)
	}
	if l.mu.Unlock(); !ok && (f.Kind == xdev.RequestToSend || f.Kind == xdev.ClearToSend) {
		return l.cause()
	}
	if d.flush(l); f.More {
		d.remind()
	}
	return nil
}

// Pull implements xdev.Link.
func (*Device) Pull(*xdev.Incoming) bool { return false }

// Traits implements xdev.Link.
func (d *Device) Traits() xdev.Traits { return xdev.Traits{Step: max(d.sizes.Chunk, 1<<20)} }

// attach makes source the body of b. If it returns a buffer with a layout, the caller packs that into the body.
func (l *Link) attach(b *Batch, source xdev.Buffer) xdev.Buffer {
	if b.Body = source.Data; source.Layout != nil {
		var ok bool
		if b.stage, ok = l.alloc(source.Len); !ok {
			b.Head, source = b.Head[:len(b.Head)-HeaderSize], xdev.Buffer{} // the process is failing
		}
		b.Body = b.stage.Bytes()
	}
	return source
}

// chunkLocked returns a batch with the next chunk. Transfers take turns.
func (l *Link) chunkLocked() (*Batch, xdev.Buffer) {
	b, f := l.newBatch(), l.streams[0]
	if b == nil {
		return nil, xdev.Buffer{}
	}
	n := min(l.device.sizes.Chunk, f.Payload.Len)
	l.appendLocked(b, &header{
		kind: xdev.Data, from: uint32(f.From), to: uint32(f.To), id: f.ID, env: xdev.Envelope{Context: uint64(f.Offset)}, size: uint64(n),
	}, 0)
	b.from, b.id = l.device.process.Endpoint(f.From), f.ID
	source := l.attach(b, f.Payload.Slice(0, n))
	// Only the oldest few take turns: enough that no transfer waits for a huge one.
	const turns = 8
	if f.Offset, f.Payload = f.Offset+n, f.Payload.Slice(n, f.Payload.Len-n); f.Payload.Len > 0 {
		active := l.streams[:min(turns, len(l.streams))]
		active[copy(active, active[1:])] = f
	} else if len(l.streams) <= turns {
		l.streams = slices.Delete(l.streams, 0, 1)
	} else {
		l.streams[0], l.streams = xdev.Frame{}, l.streams[1:]
	}
	return b, source
}

// sent tells the send whose bytes b has that they have left. After a failure they may not have, and abort ends it instead.
func (l *Link) sent(b *Batch) {
	l.mu.Lock()
	left := !l.endedLocked() && len(b.Body) > 0
	if !left && b.eager != nil {
		l.stranded = append(l.stranded, b.eager)
	}
	l.mu.Unlock()
	if left && b.eager != nil {
		b.eager.Finish(nil)
	} else if left {
		b.from.Sent(b.id, len(b.Body))
	}
}
