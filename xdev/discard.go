package xdev

// Discard says that the rank will start no more receives on context. Messages that
// wait there are dropped, and so are later ones that match no posted receive. Their
// sends finish, a synchronous one with ErrRevoked. A message that a probe took stays.
//
// In a job that buffers nothing it has no effect, so that a lost message still shows as a deadlock.
func (e *Endpoint) Discard(context uint64) {
	if e.process.job.EagerLimit < 0 {
		return
	}
	var dropped []*Message
	all := key{context, AnySource, AnyTag}
	e.mu.Lock()
	e.discarded.add(context)
	for found := e.unexpected.findMessage(all); found != nil; found = e.unexpected.findMessage(all) {
		e.unexpected.remove(found)
		dropped = append(dropped, found.message)
	}
	e.mu.Unlock()
	for _, m := range dropped {
		m.Payload.Refuse(errDropped)
	}
}

// errDropped refuses a discarded message. Every device carries this cause to the
// sender, which tells it from a cancellation because it has asked for none.
var errDropped = ErrCancelled

var errUnreceived = &described{ErrRevoked, "the destination freed the communicator without receiving the message"}

// result returns how r ends, given the error that Finish got.
func (r *Request) result(err error) error {
	switch {
	case r.kind != kindSend || err != errDropped || r.cancelling.Load(): //nolint:errorlint // devices pass it on as it is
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
	absent uint64            // the last context that was not found, so that most messages need no look-up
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
	s.absent = takenContext
}

func (s *contextSet) has(context uint64) bool {
	if context == s.absent || s.words == nil {
		return false
	}
	word, bit := contextBit(context)
	if s.words[word]&bit != 0 {
		return true
	}
	s.absent = context
	return false
}
