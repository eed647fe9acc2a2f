package xdev

import "fmt"

// maxPending is the most messages that may wait for one rank to receive them.
const maxPending = 1 << 22

// Claim removes and returns the oldest posted receive that matches env, or nil.
// The caller goes on with [Request.Accept].
func (e *Endpoint) Claim(env *Envelope) *Request {
	if s := e.server(env); s != nil {
		return s.Claim(*env)
	}
	e.mu.Lock()
	r := e.claimLocked(env)
	e.mu.Unlock()
	return r
}

// Posted returns how many receives are posted, or were a moment ago. A device can use
// it to fetch as many messages ahead, and no more.
func (e *Endpoint) Posted() int { return int(e.posted.hint.Load()) }

func (e *Endpoint) claimLocked(env *Envelope) *Request {
	found := e.posted.findReceive(env.key())
	if found == nil || env.Tag == tagRevoke {
		return nil
	}
	e.posted.remove(found)
	return found.request
}

// Deliver hands over a whole message. If no receive is posted for it, Deliver
// stores a copy and returns true, and lender is repaid its Cost later.
func (e *Endpoint) Deliver(env *Envelope, payload []byte, lender Lender) (stored bool) {
	if s := e.server(env); s != nil {
		s.Serve(*env, payload)
		return false
	}
	e.mu.Lock()
	r := e.claimLocked(env)
	e.mu.Unlock()
	if r != nil {
		r.Fill(env, payload)
		return false
	}
	return e.store(env, payload, lender)
}

// store queues a copy of a message, and reports whether it could.
func (e *Endpoint) store(env *Envelope, payload []byte, lender Lender) bool {
	m, err := storeCopy(env, payload, lender)
	if err != nil {
		go e.process.Fail(fmt.Errorf("%w: rank %d cannot store a message: %w", ErrProcFailed, e.rank, err))
		return false
	}
	e.Arrive(m)
	return true
}

// Arrive hands over a message. Its Payload may be called before Arrive returns.
func (e *Endpoint) Arrive(m *Message) {
	if s := e.server(&m.Envelope); s != nil {
		m.Payload.Fetch(s.Claim(m.Envelope))
		return
	}
	if m.Tag == tagRevoke {
		e.revoke(m.Context)
	}
	e.mu.Lock()
	if r := e.claimLocked(&m.Envelope); r != nil {
		e.mu.Unlock()
		m.Payload.Fetch(r)
		return
	}
	err := e.checkLocked(m.Context, noPeer)
	if err == nil && e.dropsLocked(m.Context) {
		err = errDropped
	}
	// A stored message's send has finished, so it must be kept. The budget bounds those.
	if _, kept := m.Payload.(*stored); err == nil && !kept && e.unexpected.len >= maxPending {
		err = ErrTooManyPending
	}
	if err != nil {
		e.mu.Unlock()
		m.Payload.Refuse(err)
		return
	}
	m.entry.key, m.entry.message = m.key(), m
	e.unexpected.push(&m.entry)
	e.wakeProbesLocked(m.entry.key)
	e.mu.Unlock()
}

// Withdraw takes back a message that arrived here and that no receive or probe
// has claimed, and reports whether it could.
func (e *Endpoint) Withdraw(m *Message) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if m.entry.order == 0 || m.entry.key.context == takenContext {
		return false
	}
	e.unexpected.remove(&m.entry)
	return true
}
