package xdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Writer is the sending end of a ring. The caller of a method holds the lock that guards it.
type Writer struct {
	position   uint64 // frames so far
	slotLimit  uint64 // the position at which the slots may have run out
	spent      uint64 // the Cost of the eager messages so far
	spendLimit uint64
	plainBelow int   // the size below which the Endpoint may write a message
	sent       Tally // the messages that the Endpoint has written
	ring

	// These are the header's, when last loaded.
	slotsRead, repaid uint64
	damaged           bool

	eagerLimit int
	allowance  int
	budget     *Budget
	knock      func()

	// Trial chooses how long payloads are written. It needs no lock.
	Trial raw.Trial
}

// Init sets w up. knock is called, with no lock held, after a frame that the reader may not look for. See Watchlist.
func (w *Writer) Init(s RingSetup, knock func()) {
	w.ring, w.eagerLimit, w.allowance, w.budget, w.knock = s.ring(), s.EagerLimit, s.Allowance, s.Budget, knock
	w.SetBacklog(false)
	w.refresh()
}

// SetBacklog says whether the device has frames that wait for room, or has ended. Meanwhile the
// Endpoint writes none, and the reader wakes the device when it reports its progress.
func (w *Writer) SetBacklog(backlog bool) {
	if w.plainBelow = min(w.longest, w.eagerLimit) + 1; backlog {
		w.plainBelow = 0
	}
	w.header.wantsRoom.Store(backlog)
}

// Position returns how many frames have been written.
func (w *Writer) Position() uint64 { return w.position }

// Damaged reports whether the reader's progress has gone back, or passed the writer's.
func (w *Writer) Damaged() bool { return w.damaged }

// Watched reports whether the reader will look for the frames written so far. If not, the writer has to knock.
func (w *Writer) Watched() bool { return w.header.watched.Load() != 0 }

// Watch marks the ring as watched. The caller sees to it that the reader lists it.
func (w *Writer) Watch() { w.header.watched.Store(1) }

// refresh loads the reader's progress.
func (w *Writer) refresh() {
	load := func(known *uint64, shared *atomic.Uint64, limit uint64) {
		if now := shared.Load(); now < *known || now > limit {
			w.damaged = true
		} else {
			*known = now
		}
	}
	load(&w.slotsRead, &w.header.slotsRead, w.position)
	for i := range w.circles {
		load(&w.circles[i].read, &w.header.dataRead[i], w.circles[i].total)
	}
	if w.slotLimit = w.slotsRead + ringSlots; w.budget != nil {
		w.spendLimit = w.spent + uint64(max(0, w.budget.Free()))
		return
	}
	load(&w.repaid, &w.header.repaid, w.spent)
	w.spendLimit = w.repaid + uint64(w.allowance)
}

// Affords reports whether the reader would have room to store a message of size bytes.
func (w *Writer) Affords(size int) bool {
	if w.spent+uint64(Cost(size)) > w.spendLimit {
		w.refresh()
	}
	return w.spent+uint64(Cost(size)) <= w.spendLimit
}

// Spend counts a message that w affords.
func (w *Writer) Spend(size int) { w.spent += uint64(Cost(size)) }

// Reserve returns the room for the next frame's payload, or false if the ring is full. The caller fills it and calls Publish.
// One over MaxFrame, and up to MaxPooled, needs a Pool. Other rings may hold all its buffers, and nobody is woken when one is free.
func (w *Writer) Reserve(size int) ([]byte, bool) {
	if w.position == w.slotLimit {
		if w.refresh(); w.position == w.slotLimit {
			return nil, false
		}
	}
	if size <= inlineSize {
		return w.slots[w.position%ringSlots].inline[:size], true
	}
	if size > w.maxFrame {
		return w.pool.lend(w, size)
	}
	c := w.circle(size)
	if !c.hasRoom(size) {
		if w.refresh(); !c.hasRoom(size) {
			return nil, false
		}
	}
	return c.take(size), true
}

// Fill copies a payload to the room that Reserve has returned.
func (w *Writer) Fill(room []byte, payload Buffer) {
	if payload.Len <= MaxFrame || payload.Layout != nil {
		CopyAcross(Contiguous(room), payload)
		return
	}
	streams, start := w.Trial.Streams(), wait.Now()
	copyLong(room, payload.Data[:payload.Len], streams)
	w.Trial.Took(wait.Now()-start, payload.Len, streams)
}

func copyLong(room, data []byte, streams bool) {
	if streams {
		raw.Stream(room, data)
	} else {
		raw.CopyAcross(room, data)
	}
}

// Publish ends a frame of the device's. Unlike the Endpoint's, it is visible before the caller's next load.
func (w *Writer) Publish(kind uint8, to int, env *Envelope, size int) {
	s := &w.slots[w.position%ringSlots]
	s.setEnvelope(env)
	race.Order()
	s.word.Store(lapWord(w.position) + uint64(to)<<24 | uint64(kind)<<kindShift | uint64(size))
	w.position++
}
