package xdev

// An Inbox is where a device keeps one rank's small messages until that rank
// polls. The Endpoint does not use it: such a device delivers them from its Poll.
type Inbox interface {
	// Hold returns the oldest message, or nil. Nothing in the inbox is delivered
	// from then until Drop.
	Hold() (env *Envelope, payload []byte)
	// Drop ends a Hold that returned a message, and says whether it was received.
	Drop(received bool)
}

// SetInbox has no effect. Every message reaches a receive through [Endpoint.Deliver], [Endpoint.Claim] or [Endpoint.Arrive].
func (e *Endpoint) SetInbox(Inbox, int) {}

// TryRecv receives, without waiting, the oldest message that want matches, if that
// has arrived whole and fits data. It returns its size. In every other case it
// reports false and consumes nothing, and the caller goes on with [Endpoint.Recv].
func (e *Endpoint) TryRecv(want *Envelope, data []byte) (size int, ok bool) {
	e.device.Poll(e.rank, false) // a receive that was posted earlier gets its message here
	e.mu.Lock()
	found := e.unexpected.findMessage(want.key())
	if found != nil {
		m := found.message
		_, whole := m.Payload.(*stored)
		if ok = whole && m.Type == want.Type && m.Size <= len(data); ok {
			e.unexpected.remove(found)
		}
	}
	e.mu.Unlock()
	if !ok {
		return 0, false
	}
	s := found.message.Payload.(*stored)
	size = copy(data, s.bytes())
	s.Refuse(nil)
	return size, true
}
