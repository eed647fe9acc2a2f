package xdev

import (
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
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
	polled    atomic.Uint32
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
// rank reads only while it waits for that peer, so the device still polls r, and calls Read.
func (e *Endpoint) ConnectIn(from int, r *Reader) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.growTo(from).in, r.plainBelow = r, uint64(r.maxFrame)+1
}

// Mutex returns e's lock, for what shares it: a device that uses a ring's end beside e, or the owner of a Request.
func (e *Endpoint) Mutex() *spin.Mutex { return &e.mu }

// Polled returns a word that e sets to 1 whenever it polls a ring by itself.
func (e *Endpoint) Polled() *atomic.Uint32 { return &e.polled }

// lockedPolls bounds how often a ring is polled under the lock: for a few microseconds.
const lockedPolls = 2048

// putLocked writes a standard-mode message to the ring of a rank, and reports whether it could.
func (e *Endpoint) putLocked(to int, env *Envelope, data []byte) bool {
	w := e.route(to).out
	if w == nil || len(data) >= w.plainBelow || env.Context%ContextsPerGroup == ServedContext || e.checkLocked(env.Context, to) != nil {
		return false
	}
	s := &w.slots[w.position%ringSlots]
	if len(data) <= inlineSize && w.position != w.slotLimit && w.spent+leastCost <= w.spendLimit {
		w.spent += leastCost
		move(s.inline[:], data)
	} else if !e.fillLocked(w, data) {
		return false
	}
	s.setEnvelope(env)
	if race.Enabled && w.budget == nil {
		race.Order()
	}
	spin.Release(&s.word, lapWord(w.position)|uint64(len(data)))
	if w.position++; len(data) > inlineSize {
		w.prefetch(len(data))
	}
	if !w.Watched() {
		e.mu.Unlock()
		w.knock()
		e.mu.Lock()
	}
	return true
}

// fillLocked copies a payload to its place in w. It gives a reader that is at work a moment
// to make room: to have the message stored instead would slow that reader down further.
func (e *Endpoint) fillLocked(w *Writer, data []byte) bool {
	if !w.Affords(len(data)) {
		return false
	}
	for range lockedPolls {
		if room, ok := w.Reserve(len(data)); ok {
			w.Spend(len(data))
			copy(room, data)
			return true
		}
		if !e.spins || e.mu.Wanted() || !w.Watched() {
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

// isEmpty tells from plain's size that the slot is still that of the last lap.
func isEmpty(size uint64) bool { return size>>48 == 1<<16-1 }

func (r *Reader) order() {
	if race.Enabled && r.lender == Lender(r) {
		race.Order()
	}
}

// TakeLocked is a whole receive that needs no Request. It works if a message that fits is
// the next in the ring of a rank, and nothing else at e could come first. It then sets
// want's Tag, and returns the size. Otherwise it does nothing, and returns -1.
//
// The message has to have want's Stamp. With patient, it may come within a few microseconds.
func (e *Endpoint) TakeLocked(from int, want *Envelope, into []byte, patient bool) int {
	in := e.route(from).in
	if in == nil || e.unexpected.len > 0 || e.wanted.Load() != 0 || e.checkLocked(want.Context, from) != nil {
		return -1
	}
	spin.Release32(&e.polled, 1)
	s, size := in.plain()
	if size >= in.plainBelow {
		if !patient || !e.spins || len(into) > MaxFrame {
			return -1
		}
		word, lap := &s.word, lapWord(in.position.Load())
		for polls := lockedPolls; size >= in.plainBelow; size = word.Load() - lap {
			if polls--; polls == 0 || !isEmpty(size) || e.mu.Wanted() {
				return -1
			}
		}
	}
	in.order()
	var env Envelope
	s.Envelope(&env)
	if !want.matches(&env) || env.Type != want.Type || env.Stamp != want.Stamp || int(size) > len(into) ||
		e.posted.len > 0 && e.posted.findReceive(&env) != nil {
		return -1
	}
	want.Tag = env.Tag
	move(into, in.payload(s, int(size)))
	in.Advance(int(size), Cost(int(size)))
	return int(size)
}

// Follow makes a wait for r, which stands for other work, poll the ring that a wait for step would. The caller holds the lock.
func (r *Request) Follow(step *Request) { r.ring = step.ring }

// spinLocked polls r's ring for a few microseconds, or until r is done or anything else needs attention.
func (r *Request) spinLocked() {
	e := r.endpoint
	for polls := lockedPolls; !r.Done(); polls-- {
		in := r.ring
		if in == nil || r.kind == kindSend || polls == 0 || e.mu.Wanted() {
			return
		}
		if e.wanted.Load() != 0 {
			e.workLocked()
			continue
		}
		spin.Release32(&e.polled, 1)
		if s, size := in.plain(); size < in.plainBelow {
			e.consumeLocked(in, s, int(size), true)
		} else if !isEmpty(size) {
			return
		}
	}
}

// consumeLocked delivers a Plain frame. Unless it may be stored, it stays if no receive is posted for it.
func (e *Endpoint) consumeLocked(in *Reader, s *Slot, size int, mayStore bool) (consumed bool) {
	in.order()
	var env Envelope
	s.Envelope(&env)
	found := e.posted.findReceive(&env)
	if found == nil {
		if mayStore {
			e.storeFrameLocked(in, &env, in.payload(s, size))
		}
		return mayStore
	}
	e.posted.remove(found)
	err := found.request.fill(&env, in.payload(s, size))
	in.Advance(size, Cost(size))
	found.request.FinishLocked(err)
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

// Read delivers the next of a ring's Plain frames, and those after it as far as receives
// are posted. What follows may be for a receive that the rank is about to post, and is
// better left where it is. It reports whether it delivered any.
func (e *Endpoint) Read(in *Reader) bool { return e.read(in, false) }

// Drain delivers all the Plain frames that were written before the call.
func (e *Endpoint) Drain(in *Reader) {
	if in.Waiting() {
		e.read(in, true)
	}
}

func (e *Endpoint) read(in *Reader, all bool) bool {
	e.mu.Lock()
	frames := 0
	// Looking at a slot that is not wanted yet would take its line away from the writer.
	for ; frames < ringSlots && (all || frames == 0 || e.posted.len > 0); frames++ {
		if s, size := in.plain(); size >= in.plainBelow || !e.consumeLocked(in, s, int(size), all || frames == 0) {
			break
		}
	}
	e.mu.Unlock()
	return frames > 0
}
