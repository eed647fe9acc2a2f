package xdev

import (
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A writer asks for the line of its next slot early, which speeds up an exchange. In a burst it asks
// for the one writeAhead slots on, or each call's atomic instruction would wait for the line of the one before.
const writeAhead = 7

// TrySend sends a standard-mode message without a request, if it can be done at once. See Link for more.
func (e *Endpoint) TrySend(to int, env *Envelope, data []byte, more bool) bool {
	e.mu.Lock()
	sent := e.TrySendLocked(to, env, data, more)
	e.mu.Unlock()
	return sent
}

// TrySendLocked is TrySend.
func (e *Endpoint) TrySendLocked(to int, env *Envelope, data []byte, more bool) bool {
	w := e.route(to).out
	if w == nil || len(data) >= w.plainBelow || env.Context%ContextsPerGroup == ServedContext {
		return e.tryLinkLocked(to, env, data, more)
	}
	if w.position == w.slotLimit || w.spent+leastCost > w.spendLimit || e.suspect.Load() != 0 {
		return e.sendWithRoomLocked(w, to, env, data, more)
	}
	s := &w.slots[w.position%ringSlots]
	if len(data) <= inlineSize {
		w.spent += leastCost
		move(s.inline[:], data)
		w.publish(s, env, len(data))
	} else if !w.put(s, env, data) {
		return e.sendWithRoomLocked(w, to, env, data, more)
	}
	switch w.sent.add(len(data)); {
	case !w.Watched():
		e.knockLocked(w)
	case more:
		raw.PrefetchToWrite(unsafe.Pointer(&w.slots[(w.position+writeAhead)%ringSlots]))
	default:
		raw.PrefetchToWrite(unsafe.Pointer(&w.slots[w.position%ringSlots]))
	}
	return true
}

// put writes a Plain frame whose payload does not fit its slot, s, unless it needs the pool or the ring
// seems to be full. It asks for the lines that another payload of that size would take.
func (w *Writer) put(s *Slot, env *Envelope, data []byte) bool {
	c, spent := w.circle(len(data)), w.spent+uint64(Cost(len(data)))
	if spent > w.spendLimit || len(data) > w.maxFrame || !c.hasRoom(len(data)) {
		return false
	}
	w.spent = spent
	raw.CopyAcross(c.take(len(data)), data)
	w.publish(s, env, len(data))
	raw.PrefetchAllToWrite(c.data[max(0, c.below-len(data)):c.below])
	return true
}

func (e *Endpoint) tryLinkLocked(to int, env *Envelope, data []byte, more bool) bool {
	if len(data) > e.process.job.EagerLimit || e.checkLocked(env.Context, to) != nil {
		return false
	}
	e.mu.Unlock()
	sent := e.process.link(to).TrySend(e.rank, to, *env, data, more)
	if e.mu.Lock(); sent {
		e.counters.sent.of(to).add(len(data))
	}
	return sent
}

// sendWithRoomLocked is TrySendLocked for a payload that needs the pool, a ring that seems to be full, or a rank that has met a failure.
func (e *Endpoint) sendWithRoomLocked(w *Writer, to int, env *Envelope, data []byte, more bool) bool {
	var sent bool
	switch {
	case e.checkLocked(env.Context, to) != nil:
	case len(data) > MaxFrame:
		sent = e.writeLongLocked(w, env, data)
	default:
		sent = e.writeLocked(w, env, Contiguous(data))
	}
	return sent || e.tryLinkLocked(to, env, data, more)
}

// writeLongLocked is writeLocked for a contiguous payload over MaxFrame, which it writes in whichever way is quicker.
func (e *Endpoint) writeLongLocked(w *Writer, env *Envelope, data []byte) bool {
	var streams bool
	if w.budget == nil {
		streams = w.Trial.Streams()
	} else if streams = w.Trial.StreamsFrom(data); !streams && (e.posted.len == 0 || len(data) == MaxPooled) {
		// In the heap, one copy beats two through the caches. The exception is an exchange, in which the
		// rank that comes last would make them all, until they are long enough for both ranks to share.
		return false
	}
	if !w.Affords(len(data)) {
		return false
	}
	room, ok := w.Reserve(len(data))
	if !ok {
		return false
	}
	w.Spend(len(data))
	w.sent.add(len(data))
	s, start := &w.slots[w.position%ringSlots], wait.Now()
	copyLong(room, data, streams)
	if w.publish(s, env, len(data)); !streams {
		w.pool.prefetch(s, len(data))
	}
	if w.Trial.Took(wait.Now()-start, len(data), streams); !w.Watched() {
		e.knockLocked(w)
	}
	return true
}

// packLocked packs the payload of a standard send straight into a ring, and reports whether it has.
// Outside an exchange, a long one is left to the device, which has the receiver unpack meanwhile.
func (e *Endpoint) packLocked(r *Request) bool {
	w, size := e.route(r.Peer).out, r.Buffer.Len
	return w != nil && !r.Sync && size < w.plainBelow && r.Context%ContextsPerGroup != ServedContext &&
		(size <= maxPacked || r.More && e.posted.len > 0 && r.Peer != e.rank) && e.writeLocked(w, &r.Envelope, r.Buffer)
}

// writeLocked writes a Plain frame, and reports whether it could.
func (e *Endpoint) writeLocked(w *Writer, env *Envelope, payload Buffer) bool {
	if !e.fillLocked(w, payload) {
		return false
	}
	w.sent.add(payload.Len)
	if w.publish(&w.slots[w.position%ringSlots], env, payload.Len); !w.Watched() {
		e.knockLocked(w)
	}
	return true
}

// publish ends a frame in the next slot, s. The kind of a Plain one is 0.
func (w *Writer) publish(s *Slot, env *Envelope, kindAndSize int) {
	s.setEnvelope(env)
	if race.Enabled && w.budget == nil {
		race.Order()
	}
	spin.Release(&s.word, lapWord(w.position)|uint64(kindAndSize))
	w.position++
}

func (e *Endpoint) knockLocked(w *Writer) {
	e.mu.Unlock()
	w.knock()
	e.mu.Lock()
}

// fillLocked copies a payload to its place in w. It gives a reader that is at work a moment
// to make room: to have the message stored instead would slow that reader down further.
func (e *Endpoint) fillLocked(w *Writer, payload Buffer) bool {
	if !w.Affords(payload.Len) {
		return false
	}
	for range lockedPolls {
		if room, ok := w.Reserve(payload.Len); ok {
			w.Spend(payload.Len)
			CopyAcross(Contiguous(room), payload)
			return true
		}
		if !e.spins || e.mu.Wanted() || !w.Watched() || payload.Len > w.maxFrame {
			break
		}
	}
	return false
}
