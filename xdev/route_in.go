package xdev

import (
	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
)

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

// order tells the race detector that the frame was written before it is read, which it cannot see in shared memory.
func (r *Reader) order() {
	if race.Enabled && r.lender == Lender(r) {
		race.Order()
	}
}

// A Manner is a set of flags for TakeLocked.
type Manner uint8

// The manners.
const (
	Patient Manner = 1 << iota // poll for a few microseconds if the message has not come
	Filling                    // take only a message that is as long as the buffer
)

// TakeLocked is a whole receive that needs no Request. It works if a message with exactly the
// wanted envelope is the next in the ring of a rank, or on its Taker, fits, and is not due to another receive.
// It then returns the size. Otherwise it does nothing, and returns -1.
func (e *Endpoint) TakeLocked(from int, want *Envelope, into []byte, how Manner) int {
	in := e.route(from).in
	if in == nil {
		return e.takeFromLinkLocked(from, want, into, how)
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
	if e.counters.received.add(int(size)); in.skip(size) {
		move(into, s.inline[:size])
	} else {
		in.pop(into, s, int(size))
	}
	return int(size)
}

// prepareTakeLocked is awaitPlainLocked, unless the receive has to be posted.
func (e *Endpoint) prepareTakeLocked(in *Reader, from int, want *Envelope, room int) uint64 {
	if e.mustPostLocked(from, want) {
		return in.plainBelow
	}
	return e.awaitPlainLocked(in, room)
}

// mustPostLocked reports whether something has to come before a receive that would take the next message to arrive.
func (e *Endpoint) mustPostLocked(from int, want *Envelope) bool {
	return e.wanted.Load() != 0 || e.checkLocked(want.Context, from) != nil ||
		e.unexpected.len > 0 && e.unexpected.findMessage(want) != nil || e.posted.len > 0 && e.posted.findReceive(want) != nil
}

// takeFromLinkLocked is TakeLocked for a peer that has no ring.
func (e *Endpoint) takeFromLinkLocked(from int, want *Envelope, into []byte, how Manner) int {
	taker := e.process.link(from).Taker
	if taker == nil || len(into) > MaxFrame || e.mustPostLocked(from, want) || !taker.TryHold() {
		return -1
	}
	if !e.spins {
		how &^= Patient
	}
	e.mu.Unlock()
	size := taker.Take(e.rank, *want, into, how)
	if e.mu.Lock(); size >= 0 {
		e.counters.received.add(size)
	}
	return size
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
		if e.counters.received.add(int(size)); in.skip(size) {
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
	e.counters.received.add(size)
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

// catchUp comes before anything that gives up on a message: one that lies in a ring has arrived.
// It has the device deliver what it reads itself. The caller goes on to drainAllLocked.
func (e *Endpoint) catchUp() {
	for polls := maxPolls; polls > 0 && e.process.device.Poll(e.rank, false); polls-- {
		continue
	}
}

// drainAllLocked delivers the Plain frames of every ring.
func (e *Endpoint) drainAllLocked() {
	for _, r := range e.table {
		if r.in != nil {
			e.drainLocked(r.in)
		}
	}
}
