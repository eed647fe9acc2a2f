package xdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/spin"
)

// A Reader is the receiving end of a ring. The caller of a method holds the lock that guards it, unless it says otherwise.
type Reader struct {
	position   atomic.Uint64 // frames consumed
	plainBelow uint64        // the size below which the Endpoint reads a message
	due        int           // what may still be consumed, as Cost counts, before the next report
	repaid     uint64        // the Cost of the eager messages consumed
	ring

	awaited int          // the largest buffer whose message usually comes as a Plain frame
	period  int          // what due starts at
	held    atomic.Int64 // the part of repaid that is stored, and so is not free yet
	lender  Lender
	wake    func()
	watch   watchState
}

// Init sets r up. wake is called, under the lock, when a writer with a backlog has room again.
func (r *Reader) Init(s RingSetup, wake func()) {
	r.ring, r.lender, r.wake = s.ring(), r, wake
	// No frame needs more than half a circle, so a writer that has run out is always told.
	r.period = min(ringSlots/4*leastCost, len(r.circles[shortData].data)/4, len(r.circles[longData].data)/4)
	if s.Budget != nil {
		r.lender, r.awaited = s.Budget, r.maxFrame
	} else {
		r.period, r.awaited = min(r.period, s.Allowance/4), r.longest
	}
	r.due = r.period
}

// Stop keeps the Endpoint from reading any more.
func (r *Reader) Stop() { r.plainBelow = 0 }

// Repay implements Lender, for a ring in shared memory. It needs no lock. The device
// charges for a message that may be stored with a negative cost, before it calls Advance.
func (r *Reader) Repay(cost int) { r.held.Add(int64(-cost)) }

// Position returns how many frames have been consumed. It needs no lock.
func (r *Reader) Position() uint64 { return r.position.Load() }

// Waiting reports whether the next slot has changed since the last lap. It needs no lock.
func (r *Reader) Waiting() bool {
	position := r.position.Load()
	return Word(r.slots[position%ringSlots].word.Load()).lap() != uint16(position/ringSlots)
}

// Peek returns the next frame, or a nil slot if there is none. Unless it is ForEndpoint, it stays until Advance.
func (r *Reader) Peek() (s *Slot, word Word, payload []byte, err error) {
	position := r.position.Load()
	s = &r.slots[position%ringSlots]
	switch word = Word(s.word.Load()); {
	case word.lap() == uint16(position/ringSlots):
		return nil, 0, nil, nil
	case word.lap() != uint16(position/ringSlots+1) || word.Size() > r.longest,
		word.ForEndpoint() && (word.To() != 0 || uint64(word.Size()) >= r.plainBelow):
		return nil, 0, nil, ErrDamaged
	}
	race.Order()
	return s, word, r.payload(s, word.Size()), nil
}

func (r *Reader) payload(s *Slot, size int) []byte {
	if size <= inlineSize {
		return s.inline[:size]
	}
	if size > r.maxFrame {
		return r.pool.memory[s.inline[0]%poolBuffers][:size]
	}
	c := *r.circle(size)
	return c.take(size)
}

// Advance consumes a frame that has a payload of size bytes. repaid is what the writer spent on it.
func (r *Reader) Advance(size, repaid int) {
	if size > r.maxFrame {
		r.due = 0 // other rings may be waiting for the buffer
	} else if size > inlineSize {
		r.circle(size).take(size)
	}
	r.consume(size, repaid)
}

// consume is Advance once the payload's place has been taken.
func (r *Reader) consume(size, repaid int) {
	spin.Release(&r.position, r.position.Load()+1)
	r.repaid += uint64(repaid)
	if r.due -= max(repaid, size+leastCost); r.due <= 0 {
		r.Report()
	}
}

// Report tells the writer of the reader's progress.
func (r *Reader) Report() {
	r.due = r.period
	spin.Release(&r.header.repaid, r.repaid-uint64(r.held.Load()))
	for i := range r.circles {
		spin.Release(&r.header.dataRead[i], r.circles[i].total)
	}
	// The writer sets wantsRoom and then looks again, so either it sees this store or it is woken.
	if r.header.slotsRead.Store(r.position.Load()); r.header.wantsRoom.Load() && r.wake != nil {
		r.wake()
	}
}
