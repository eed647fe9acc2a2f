package xdev

import (
	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// A short synchronous send that blocks first tries to agree with its receiver in one slot of the ring. The writer
// proposes the message there, and polls the slot. The reader marks it as accepted if a receive
// is posted, and otherwise as void. So does the writer after a few microseconds, and whichever
// marks it first decides. A message that is void is then sent the usual way.

// The kinds of such a frame.
const (
	proposed = 13 + iota
	accepted
	void
)

const kindShift = 20

// withKind returns w with another kind.
func (w Word) withKind(kind uint8) uint64 {
	return uint64(w)&^(15<<kindShift) | uint64(kind)<<kindShift
}

// ForEndpoint reports whether the frame is one that [Endpoint.Read] takes.
func (w Word) ForEndpoint() bool {
	return w.Kind() == Plain || w.Kind() == proposed || w.Kind() == void
}

// TrySyncLocked is a whole synchronous send, if a receive takes the message within a few microseconds. Otherwise it has no effect.
func (e *Endpoint) TrySyncLocked(to int, env *Envelope, data []byte) bool {
	w := e.route(to).out
	if w == nil || !e.spins || len(data) >= w.plainBelow || !w.Watched() || e.wanted.Load() != 0 || e.checkLocked(env.Context, to) != nil {
		return false
	}
	room, ok := w.Reserve(len(data))
	if !ok {
		return false
	}
	raw.CopyAcross(room, data)
	s, word := &w.slots[w.position%ringSlots], Word(lapWord(w.position)|uint64(len(data)))
	w.publish(s, env, proposed<<kindShift|len(data))
	for polls := lockedPolls; s.word.Load() == word.withKind(proposed); polls-- {
		if polls == 0 || e.mu.Wanted() {
			s.word.CompareAndSwap(word.withKind(proposed), word.withKind(void))
		}
	}
	if race.Enabled && w.budget == nil {
		race.Order()
	}
	if s.word.Load() != word.withKind(accepted) {
		return false
	}
	w.sent.add(len(data))
	return true
}

// answerLocked consumes the next frame, which is in s, if it is a proposal, and reports whether it was.
func (e *Endpoint) answerLocked(in *Reader, s *Slot) bool {
	word := Word(s.word.Load())
	size := word.Size()
	if word.withKind(Plain) != lapWord(in.position.Load())|uint64(size) || uint64(size) >= in.plainBelow || word.Kind() != proposed && word.Kind() != void {
		return false
	}
	var env Envelope
	in.order()
	s.Envelope(&env)
	found, answer := e.posted.findReceive(&env), uint8(void)
	if found != nil {
		answer = accepted
	}
	if !s.word.CompareAndSwap(word.withKind(proposed), word.withKind(answer)) || found == nil {
		in.Advance(size, 0)
		return true
	}
	e.posted.remove(found)
	e.counters.received.add(size)
	err := found.request.fill(&env, in.payload(s, size))
	in.Advance(size, 0)
	found.request.FinishLocked(err)
	return true
}
