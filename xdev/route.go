package xdev

import (
	"slices"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
)

// This file is the short way of a small message: from the Endpoint of one rank through a
// ring to that of another, with no device in between.

// A route is the rings between a rank and one peer. Either may be nil.
type route struct {
	out *Writer
	in  *Reader
}

type routes struct {
	table     []route
	firstPeer int // the rank of table[0]
}

func (r *routes) route(peer int) route {
	if i := uint(peer - r.firstPeer); i < uint(len(r.table)) {
		return r.table[i]
	}
	return route{}
}

func (r *routes) growTo(peer int) *route {
	if len(r.table) == 0 {
		r.firstPeer = peer
	}
	if peer < r.firstPeer {
		r.table, r.firstPeer = slices.Concat(make([]route, r.firstPeer-peer), r.table), peer
	}
	r.table = append(r.table, make([]route, max(0, peer-r.firstPeer+1-len(r.table)))...)
	return &r.table[peer-r.firstPeer]
}

// ConnectOut has e write its small messages for a rank to w, as Plain frames. From now on, e's lock guards w.
func (e *Endpoint) ConnectOut(to int, w *Writer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.growTo(to).out = w
}

// ConnectIn has e read the Plain frames of a rank from r. From now on, e's lock guards r. The
// rank reads only while it waits or probes for that peer, so the device still polls r, and calls Read.
func (e *Endpoint) ConnectIn(from int, r *Reader) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.growTo(from).in, r.plainBelow = r, uint64(r.longest)+1
}

// Mutex returns e's lock, for what shares it: a device that uses a ring's end beside e, or the owner of a Request.
func (e *Endpoint) Mutex() *spin.Mutex { return &e.mu }

// lockedPolls bounds how often a ring is polled under the lock: for a few microseconds.
const lockedPolls = 2048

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
	switch {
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
	e.mu.Lock()
	return sent
}

// sendWithRoomLocked is TrySendLocked for a payload that needs the pool, a ring that seems to be full, or a rank that has met a failure.
func (e *Endpoint) sendWithRoomLocked(w *Writer, to int, env *Envelope, data []byte, more bool) bool {
	// In the heap, one copy beats two of this size, except in an exchange: the rank that comes last would make them all.
	// From MaxPooled on, the two ranks share each copy.
	direct := len(data) > w.maxFrame && w.budget != nil && (!e.isExchange(more) || len(data) == MaxPooled)
	return !direct && e.checkLocked(env.Context, to) == nil && e.writeLocked(w, env, Contiguous(data)) || e.tryLinkLocked(to, env, data, more)
}

// isExchange reports whether a send is one of several transfers each way, which keep both ranks busy.
func (e *Endpoint) isExchange(more bool) bool { return more && e.posted.len > 0 }

// packLocked packs the payload of a standard send straight into a ring, and reports whether it has.
// Outside an exchange, a long one is left to the device, which has the receiver unpack meanwhile.
func (e *Endpoint) packLocked(r *Request) bool {
	w, size := e.route(r.Peer).out, r.Buffer.Len
	return w != nil && !r.Sync && size < w.plainBelow && r.Context%ContextsPerGroup != ServedContext &&
		(size <= maxPacked || e.isExchange(r.More) && r.Peer != e.rank) && e.writeLocked(w, &r.Envelope, r.Buffer)
}

// writeLocked writes any Plain frame, and reports whether it could.
func (e *Endpoint) writeLocked(w *Writer, env *Envelope, payload Buffer) bool {
	if !e.fillLocked(w, payload) {
		return false
	}
	s := &w.slots[w.position%ringSlots]
	if w.publish(s, env, payload.Len); !w.Watched() {
		e.knockLocked(w)
	} else if payload.Len > w.maxFrame {
		w.pool.prefetch(s, payload.Len)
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

// plain returns the next slot, and the size of its payload if it has a Plain frame. Otherwise the size is plainBelow or more.
func (r *Reader) plain() (*Slot, uint64) {
	position := r.position.Load()
	s := &r.slots[position%ringSlots]
	return s, s.word.Load() - lapWord(position)
}

// awaitPlainLocked polls an empty slot for a few microseconds, and returns what plain would. It gives up when another goroutine
// wants the lock, and does not begin for a buffer of room bytes if that is for a message which comes through the device.
func (e *Endpoint) awaitPlainLocked(in *Reader, room int) uint64 {
	position := in.position.Load()
	word, lap := &in.slots[position%ringSlots].word, lapWord(position)
	size := word.Load() - lap
	if e.spins && room <= in.awaited {
		const lastLap = 1<<16 - 1
		for polls := lockedPolls; size>>48 == lastLap && polls > 0 && !e.mu.Wanted(); polls-- {
			size = word.Load() - lap
		}
	}
	return size
}

// skip consumes a Plain frame whose payload is in its slot, and reports false if that takes an Advance.
// The slot stays as it is while the caller holds the lock, since the writer learns of it only from a Report.
func (r *Reader) skip(size uint64) bool {
	if size > inlineSize || r.due <= leastCost {
		return false
	}
	r.due -= leastCost
	r.repaid += leastCost
	spin.Release(&r.position, r.position.Load()+1)
	return true
}

// pop copies the payload of a Plain frame in the next slot, s, and consumes the frame.
func (r *Reader) pop(into []byte, s *Slot, size int) {
	if size <= inlineSize || size > r.maxFrame {
		raw.CopyAcross(into, r.payload(s, size))
		r.Advance(size, Cost(size))
		return
	}
	raw.CopyAcross(into, r.circle(size).take(size))
	r.consume(size, Cost(size))
}

func (r *Reader) order() {
	if race.Enabled && r.lender == Lender(r) {
		race.Order()
	}
}

// A Manner modifies TakeLocked.
type Manner uint8

// The manners.
const (
	Patient Manner = 1 << iota // the message may come within a few microseconds
	Filling                    // it has to be as long as the buffer
)

// TakeLocked is a whole receive that needs no Request. It works if a message with exactly the
// wanted envelope is the next in the ring of a rank, fits, and is not due to another receive.
// It then returns the size. Otherwise it does nothing, and returns -1.
func (e *Endpoint) TakeLocked(from int, want *Envelope, into []byte, how Manner) int {
	in := e.route(from).in
	if in == nil {
		return -1
	}
	s, size := in.plain()
	if size >= in.plainBelow || uint64(e.posted.len|e.unexpected.len)|e.suspect.Load() != 0 {
		if size >= in.plainBelow && how&Patient == 0 {
			return -1
		}
		if size = e.prepareTakeLocked(in, from, want, len(into)); size >= in.plainBelow {
			return -1
		}
	}
	if in.order(); !s.has(want) || s.stamp != want.Stamp || int(size) != len(into) && (how&Filling != 0 || int(size) > len(into)) {
		return -1
	}
	if in.skip(size) {
		move(into, s.inline[:size])
	} else {
		in.pop(into, s, int(size))
	}
	return int(size)
}

// prepareTakeLocked is awaitPlainLocked, unless the receive has to be posted.
func (e *Endpoint) prepareTakeLocked(in *Reader, from int, want *Envelope, room int) uint64 {
	if e.wanted.Load() != 0 || e.checkLocked(want.Context, from) != nil ||
		e.unexpected.len > 0 && e.unexpected.findMessage(want) != nil || e.posted.len > 0 && e.posted.findReceive(want) != nil {
		return in.plainBelow
	}
	return e.awaitPlainLocked(in, room)
}

// has reports whether the frame has the context, source, tag and type of env.
func (s *Slot) has(env *Envelope) bool {
	return s.context == env.Context && s.source == env.Source && s.tag == int64(env.Tag) && s.elem == uint64(env.Type)
}

// readLocked delivers the next frame of a ring, and reports whether that was a Plain one. It goes on
// while each is just what the oldest receive asks for, and fits its slice, as most messages are.
//
// What follows may be for a receive that the rank is about to post, and is better left where it
// is. Even looking at a slot that is not wanted yet would take its line away from the writer.
func (e *Endpoint) readLocked(in *Reader) bool {
	for delivered := false; ; delivered = true {
		s, size := in.plain()
		if size >= in.plainBelow {
			return size>>48 == 0 && e.answerLocked(in, s) || delivered
		}
		first := e.posted.first
		if in.order(); first == nil || !s.has(&first.Envelope) {
			return e.matchLocked(in, s, int(size), !delivered) || delivered
		}
		r := first.request
		if int(size) > len(r.Buffer.Data) || r.Buffer.Layout != nil || r.Grow != nil || r.Then != nil {
			return e.matchLocked(in, s, int(size), true)
		}
		r.received.Context, r.received.Tag, r.received.Type, r.received.Source = r.Context, r.Tag, r.Type, r.Source
		r.received.Stamp, r.size = s.stamp, int(size)
		if in.skip(size) {
			move(r.Buffer.Data, s.inline[:size])
		} else {
			in.pop(r.Buffer.Data, s, int(size))
		}
		if e.posted.unlinkFirst(&r.entry); e.posted.indexes != nil {
			e.posted.unindex(&r.entry)
		}
		if spin.Release32(&r.done, 1); r.Work != nil { // as FinishLocked does
			r.Work.FinishedLocked(r)
		} else {
			r.signal.Notify()
		}
		if e.posted.first == nil {
			return true
		}
	}
}

// matchLocked delivers a Plain frame. Unless it may be stored, it stays if no receive is posted for it.
func (e *Endpoint) matchLocked(in *Reader, s *Slot, size int, mayStore bool) (consumed bool) {
	var env Envelope
	in.order()
	s.Envelope(&env)
	r := e.claimLocked(&env)
	if r == nil {
		if mayStore {
			e.storeFrameLocked(in, &env, in.payload(s, size))
		}
		return mayStore
	}
	err := r.fill(&env, in.payload(s, size))
	in.Advance(size, Cost(size))
	r.FinishLocked(err)
	return true
}

func (e *Endpoint) storeFrameLocked(in *Reader, env *Envelope, payload []byte) {
	m, err := storeCopy(env, payload, in.lender)
	in.lender.Repay(-Cost(len(payload)))
	if in.Advance(len(payload), Cost(len(payload))); err != nil {
		e.failToStore(err)
	} else {
		e.arriveLocked(m)
	}
}

// Read delivers the next of a ring's Plain frames, and perhaps some after it. It reports whether there was any.
func (e *Endpoint) Read(in *Reader) bool {
	e.mu.Lock()
	delivered := e.readLocked(in)
	e.mu.Unlock()
	return delivered
}

// Drain delivers all the Plain frames that were written before the call.
func (e *Endpoint) Drain(in *Reader) {
	if !in.Waiting() {
		return
	}
	e.mu.Lock()
	e.drainLocked(in)
	e.mu.Unlock()
}

func (e *Endpoint) drainLocked(in *Reader) {
	for end := in.position.Load() + ringSlots; in.position.Load() < end && e.readLocked(in); {
		continue
	}
}

// drainAllLocked comes before anything that gives up on a message: one that lies in a ring has arrived.
func (e *Endpoint) drainAllLocked() {
	for _, r := range e.table {
		if r.in != nil {
			e.drainLocked(r.in)
		}
	}
}
