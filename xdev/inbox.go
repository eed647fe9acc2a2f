package xdev

// An Inbox is where a device keeps one rank's small messages until that rank
// polls. A blocking receive can then take the oldest straight from there.
type Inbox interface {
	// Hold returns the oldest message, or nil. Nothing in the inbox is delivered
	// from then until Drop.
	Hold() (env *Envelope, payload []byte)
	// Drop ends a Hold that returned a message, and says whether it was received.
	Drop(received bool)
}

// SetInbox names the rank's inbox, which holds messages of up to limit bytes. A
// device that has one calls it while it opens.
func (e *Endpoint) SetInbox(in Inbox, limit int) { e.inbox, e.inboxLimit = in, limit }

// inboxPolls is about two microseconds' worth. A receive that waits longer gains
// nothing to speak of by not being posted.
const inboxPolls = 400

// TryRecv is a blocking receive without a request, for the case that needs no
// queue: both are empty, and the next message to come from the inbox is the one
// wanted, whose size it returns. In every other case it soon reports false,
// having done nothing.
func (e *Endpoint) TryRecv(want *Envelope, data []byte) (size int, ok bool) {
	if e.inbox == nil || len(data) > e.inboxLimit {
		return 0, false
	}
	arrivals := e.arrivals.Load()
	if !e.idle() {
		return 0, false
	}
	for range inboxPolls {
		env, payload := e.inbox.Hold()
		if env == nil {
			if e.arrivals.Load() != arrivals {
				break
			}
			continue
		}
		// A receive that another goroutine has posted meanwhile is not ordered before this one.
		ok = want.key().matches(env.key()) && env.Type == want.Type && len(payload) <= len(data) &&
			e.arrivals.Load() == arrivals && !e.troubled.Load()
		if ok {
			size = copy(data, payload)
		}
		e.inbox.Drop(ok)
		break
	}
	return size, ok
}

func (e *Endpoint) idle() bool {
	e.mu.Lock()
	idle := e.posted.len == 0 && e.arrived.len == 0
	e.mu.Unlock()
	return idle
}
