package xdev

import (
	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/mpjbuf"
)

// A Message has arrived at an Endpoint before its receive.
type Message struct {
	entry
	Size int // in bytes

	block    mpjbuf.Block // the payload, unless it is short or still to come
	lender   Lender       // or nil
	incoming *Incoming    // that this is part of, if the payload came apart from the envelope
	short    *[shortSize]byte
	taken    bool // by a probe
}

// shortSize is the longest payload that is stored in its message's own record.
const shortSize = 88

// A Lender is repaid the [Cost] of a stored message once its memory is free again.
type Lender interface {
	Repay(cost int)
}

var storedMessages = race.Pool{New: func() any {
	record := new(struct {
		Message
		room [shortSize]byte
	})
	record.message, record.short = &record.Message, &record.room
	return &record.Message
}}

// storeCopy returns a message whose payload is a copy of the given one.
func storeCopy(env *Envelope, payload []byte, lender Lender) (m *Message, err error) {
	m = storedMessages.Get().(*Message)
	if len(payload) > shortSize {
		if m.block, err = mpjbuf.Alloc(len(payload)); err != nil {
			return nil, err
		}
	}
	m.Set(env)
	m.Size, m.lender, m.taken = len(payload), lender, false
	raw.CopyAcross(m.bytes(), payload)
	return m, nil
}

func (m *Message) bytes() []byte {
	if m.Size > shortSize {
		return m.block.Bytes()
	}
	return m.short[:m.Size]
}

// release gives back the memory of the payload.
func (m *Message) release() {
	if m.block.Free(); m.lender != nil {
		m.lender.Repay(m.cost())
		m.lender = nil
	}
}

// fetchLocked moves a message that is in no queue to the receive that matched it.
func (e *Endpoint) fetchLocked(m *Message, r *Request) {
	e.counters.received.add(m.Size)
	e.mu.Unlock()
	if m.incoming != nil {
		m.incoming.settle(r, nil)
		e.mu.Lock()
		return
	}
	err := r.fill(&m.Envelope, m.bytes())
	m.refuse(nil)
	e.mu.Lock()
	r.FinishLocked(err)
}

// refuse ends a message that is in no queue and will never be received. Its send, unless that
// has finished, ends with cause. The caller does not hold the lock.
func (m *Message) refuse(cause error) {
	if m.incoming != nil {
		m.incoming.settle(nil, cause)
		return
	}
	m.release()
	storedMessages.Put(m)
}
