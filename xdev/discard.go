package xdev

// Discard ends the rank's use of context. Messages that wait there are dropped, and so are
// later ones that match no posted receive. Their sends finish, a synchronous one with ErrRevoked.
// Posted receives go on, and a message that a probe took stays. A probe that waits ends
// with ErrDiscarded, and so does a later probe or receive that finds no message.
//
// A job that buffers nothing drops no message, so that a lost one still shows as a deadlock.
func (e *Endpoint) Discard(context uint64) {
	var dropped []*Message
	all := &Envelope{Context: context, Source: AnySource, Tag: AnyTag}
	e.mu.Lock()
	e.discarded.add(context)
	for _, probe := range e.probes.extract(func(p *entry) bool { return p.Context == context }) {
		probe.request.FinishLocked(nil) // it looks again
	}
	if e.dropsLocked(context) {
		for found := e.unexpected.findMessage(all); found != nil; found = e.unexpected.findMessage(all) {
			e.unexpected.remove(found)
			dropped = append(dropped, found.message)
		}
	}
	e.mu.Unlock()
	for _, m := range dropped {
		m.refuse(errDropped)
	}
}

// dropsLocked reports whether a message on context is dropped if no receive is posted for it.
func (e *Endpoint) dropsLocked(context uint64) bool {
	return e.discarded.has(context) && e.process.job.EagerLimit >= 0
}

// errDropped refuses a discarded message. Every device carries this cause to the
// sender, which tells it from a cancellation because it has asked for none.
var errDropped = ErrCancelled

var errUnreceived = &described{ErrRevoked, "the destination freed the communicator without receiving the message"}

// result returns how r ends, given the error that Finish got.
func (r *Request) result(err error) error {
	switch {
	case r.kind != kindSend || err != errDropped || r.cancelling: //nolint:errorlint // devices pass it on as it is
		return err
	case r.Sync:
		return errUnreceived
	}
	return nil // as if it had been buffered
}

// A contextSet can never forget a context, since a peer may send on it at any time.
// So it keeps only a bit for each: the contexts that one rank makes lie contextStride apart.
type contextSet struct {
	words  map[uint64]uint64 // by the context of bit 0
	absent [16]uint64        // contexts that were not found lately, so that most messages need no look-up
}

// goldenRatio spreads a key over the top bits of their product.
const goldenRatio = 0x9e3779b97f4a7c15

// absentSlot returns the only place in absent that may hold context.
func (s *contextSet) absentSlot(context uint64) *uint64 {
	return &s.absent[context*goldenRatio>>60]
}

const contextStride = MaxRanks * ContextsPerGroup

func contextBit(context uint64) (word, bit uint64) {
	index := context / contextStride % 64
	return context - index*contextStride, 1 << index
}

func (s *contextSet) add(context uint64) {
	if s.words == nil {
		s.words = make(map[uint64]uint64)
	}
	word, bit := contextBit(context)
	s.words[word] |= bit
	*s.absentSlot(context) = ^uint64(0) // no context
}

func (s *contextSet) has(context uint64) bool {
	return s.words != nil && *s.absentSlot(context) != context && s.lookUp(context)
}

func (s *contextSet) lookUp(context uint64) bool {
	word, bit := contextBit(context)
	if s.words[word]&bit != 0 {
		return true
	}
	*s.absentSlot(context) = context
	return false
}
