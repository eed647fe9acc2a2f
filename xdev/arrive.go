package xdev

import "fmt"

// maxPending is the most messages that may wait for one rank to receive them.
const maxPending = 1 << 22

// claim removes and returns the oldest posted receive that matches a message of size bytes, or nil.
func (e *Endpoint) claim(env *Envelope, size int) *Request {
	if s := e.server(env); s != nil {
		e.countReceived(size)
		return s.Claim(*env)
	}
	e.mu.Lock()
	r := e.claimLocked(env)
	if r != nil {
		e.counters.received.add(size)
	}
	e.mu.Unlock()
	return r
}

func (e *Endpoint) claimLocked(env *Envelope) *Request {
	found := e.posted.findReceive(env)
	if found == nil {
		return nil
	}
	e.posted.remove(found)
	return found.request
}

// Deliver hands over a whole message. If no receive is posted for it, Deliver
// stores a copy and returns true, and lender is repaid its Cost later.
func (e *Endpoint) Deliver(env *Envelope, payload []byte, lender Lender) (stored bool) {
	if e.TryDeliver(env, payload) {
		return false
	}
	m, err := storeCopy(env, payload, lender)
	if err != nil {
		e.failToStore(err)
		return false
	}
	e.arrive(m)
	return true
}

// TryDeliver is Deliver, but does nothing and reports false if the message would have to be stored.
func (e *Endpoint) TryDeliver(env *Envelope, payload []byte) bool {
	if s := e.server(env); s != nil {
		e.countReceived(len(payload))
		s.Serve(*env, payload)
		return true
	}
	e.mu.Lock()
	r := e.claimLocked(env)
	if r != nil {
		e.counters.received.add(len(payload))
	}
	if r != nil && len(payload) <= MaxFrame {
		r.FinishLocked(r.fill(env, payload))
		e.mu.Unlock()
	} else if e.mu.Unlock(); r != nil {
		r.Finish(r.fill(env, payload))
	}
	return r != nil
}

func (e *Endpoint) failToStore(err error) {
	go e.process.Fail(fmt.Errorf("%w: rank %d cannot store a message: %w", ErrProcFailed, e.rank, err))
}

func (e *Endpoint) arrive(m *Message) {
	e.mu.Lock()
	e.arriveLocked(m)
	e.mu.Unlock()
}

// arriveLocked gives m to a posted receive, or queues or refuses it.
func (e *Endpoint) arriveLocked(m *Message) {
	if r := e.claimLocked(&m.Envelope); r != nil {
		e.fetchLocked(m, r)
		return
	}
	err := e.checkLocked(m.Context, noPeer)
	if err == nil && e.dropsLocked(m.Context) {
		err = errDropped
	}
	// A stored message's send has finished, so it must be kept. The budget bounds those.
	if err == nil && m.lender == nil && e.unexpected.len >= maxPending {
		err = ErrTooManyPending
	}
	if err != nil {
		e.mu.Unlock()
		m.refuse(err)
		e.mu.Lock()
		return
	}
	if e.unexpected.push(&m.entry); e.probes.len > 0 {
		e.wakeProbesLocked(&m.Envelope)
	}
}
