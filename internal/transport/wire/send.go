package wire

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/xdev"
)

// An outgoing is a send whose payload is still in its rank's buffer.
type outgoing struct {
	request      *xdev.Request
	id           uint32
	awaitsAnswer bool // to its request to send
	cleared      int  // bytes that the receiver has asked for
	taken        int  // bytes put in batches
	unsent       int  // bytes that the transport is not done with
}

var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

const (
	// burstGap is the longest pause between two sends of a burst. The first of a
	// burst leaves at once; the rest are held and leave together.
	burstGap = 10 * time.Microsecond
	// maxHeld is the largest payload worth holding back to save a system call.
	maxHeld = 2048
)

// TrySend implements xdev.Device.
func (d *Device) TrySend(to int, env xdev.Envelope, data []byte, more bool) bool {
	return d.linkTo(to).sendInline(to, &env, xdev.Contiguous(data), more)
}

func (l *Link) sendInline(to int, env *xdev.Envelope, payload xdev.Buffer, more bool) bool {
	d := l.device
	if payload.Len > min(d.sizes.Inline, d.Job().EagerLimit) {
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

// Send implements xdev.Device.
func (d *Device) Send(r *xdev.Request) {
	l, size, more := d.linkTo(r.Peer), r.Buffer.Len, r.More
	if !r.Sync && l.sendInline(r.Peer, &r.Envelope, r.Buffer, more) {
		r.Finish(nil)
		return
	}
	h := header{kind: kindRTS, to: uint32(r.Peer), env: r.Envelope, size: uint64(size)}
	l.mu.Lock()
	if !r.Sync && size <= d.Job().EagerLimit {
		if size > 0 && l.spendLocked(xdev.Cost(size)) {
			h.kind = kindEager
		} else {
			h.code = codeWantsCredit
		}
	}
	ok := l.startLocked(r, &h)
	l.mu.Unlock()
	if !ok {
		r.Finish(l.cause())
		return
	}
	d.flush(l)
	if more && !r.Done() {
		d.remind()
	}
}

func (l *Link) startLocked(r *xdev.Request, h *header) bool {
	for l.nextID++; l.outgoing[l.nextID] != nil; {
		l.nextID++
	}
	h.id = l.nextID
	if _, ok := l.frameLocked(h, 0); !ok {
		return false
	}
	out := outgoings.Get().(*outgoing)
	*out = outgoing{request: r, id: h.id, awaitsAnswer: h.kind == kindRTS, unsent: r.Buffer.Len}
	if l.outgoing == nil {
		l.outgoing = make(map[uint32]*outgoing)
	}
	l.outgoing[h.id] = out
	if out.awaitsAnswer {
		r.Handle = h.id
	} else if source := l.attachLocked(l.last, out, r.Buffer.Len); source.Layout != nil {
		xdev.Copy(xdev.Contiguous(l.last.Body), source)
	}
	return true
}

// attachLocked makes the next n bytes of out the body of b. If it returns a
// buffer with a layout, the caller packs that into the body.
func (l *Link) attachLocked(b *Batch, out *outgoing, n int) (source xdev.Buffer) {
	source = out.request.Buffer.Slice(out.taken, n)
	out.taken += n
	b.send, b.Body = out, source.Data
	if source.Layout != nil {
		var ok bool
		if b.stage, ok = l.alloc(n); !ok {
			b.Head, source = b.Head[:len(b.Head)-HeaderSize], xdev.Buffer{} // the process is failing
		}
		b.Body = b.stage.Bytes()
	}
	return source
}

// chunkLocked returns a batch with the next chunk. Transfers take turns.
func (l *Link) chunkLocked() (*Batch, xdev.Buffer) {
	b, out := l.newBatch(), l.streams[0]
	if b == nil {
		return nil, xdev.Buffer{}
	}
	n := min(l.device.sizes.Chunk, out.cleared-out.taken)
	l.appendLocked(b, &header{kind: kindData, id: out.id, size: uint64(n)}, 0)
	source := l.attachLocked(b, out, n)
	// Only the oldest few take turns: enough that no transfer waits for a huge one.
	const turns = 8
	if out.taken < out.cleared {
		active := l.streams[:min(turns, len(l.streams))]
		active[copy(active, active[1:])] = out
	} else if len(l.streams) <= turns {
		l.streams = slices.Delete(l.streams, 0, 1)
	} else {
		l.streams = l.streams[1:]
	}
	return b, source
}

// sent finishes out once the transport is done with all its bytes. After a
// failure they may not have left, and abort finishes it instead.
func (l *Link) sent(out *outgoing, n int) {
	l.mu.Lock()
	out.unsent -= n
	done := out.unsent == 0 && !l.endedLocked()
	if done {
		delete(l.outgoing, out.id)
	}
	l.mu.Unlock()
	if done {
		out.finish(nil)
	}
}

func (out *outgoing) finish(err error) {
	r := out.request
	out.request = nil
	outgoings.Put(out)
	liveness.FinishSend(r, err)
}

// Cancel implements xdev.Device. Only the receiver knows whether the message has matched.
func (d *Device) Cancel(r *xdev.Request) {
	id, ok := r.Handle.(uint32)
	if !ok {
		return
	}
	l := d.linkTo(r.Peer)
	l.mu.Lock()
	if out := l.outgoing[id]; out != nil && out.request == r && out.awaitsAnswer {
		l.frameLocked(&header{kind: kindCancel, id: id}, 0)
	}
	l.mu.Unlock()
	d.flush(l)
}

// answered handles the receiver's answer to a request to send.
func (l *Link) answered(h *header) error {
	l.mu.Lock()
	out := l.outgoing[h.id]
	if out == nil || !out.fits(h) {
		l.mu.Unlock()
		return errors.New("an answer that fits no request to send")
	}
	out.awaitsAnswer = false
	if h.kind == kindEnd {
		delete(l.outgoing, h.id)
		l.mu.Unlock()
		out.finish(outcomes[h.code])
		return nil
	}
	if out.taken == out.cleared {
		l.streams = append(l.streams, out)
	}
	out.cleared = int(h.size)
	l.pending.Store(true)
	l.mu.Unlock()
	l.device.flush(l)
	return nil
}

func (out *outgoing) fits(answer *header) bool {
	if answer.kind == kindEnd {
		return out.awaitsAnswer && int(answer.code) < len(outcomes)
	}
	size := int(answer.size)
	return (out.awaitsAnswer || out.cleared > 0) && size > out.cleared && size <= out.request.Buffer.Len
}
