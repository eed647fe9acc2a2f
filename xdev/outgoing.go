package xdev

import (
	"errors"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// This file is the sender's side of the protocol of frame.go.

// A sendTable finds a rank's unfinished requests to send by their ids. An id has its
// slot in the low bits and a serial number above, so a late frame finds nothing.
type sendTable struct {
	slots  []*Request
	free   []uint32
	serial uint64
	peer   int // of them all, or AnySource if they have differed since the table was empty
}

const slotBits = 28

func (t *sendTable) add(r *Request) {
	if len(t.free) == len(t.slots) {
		t.peer = r.Peer
	} else if t.peer != r.Peer {
		t.peer = AnySource
	}
	slot := len(t.slots)
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = int(t.free[last]), t.free[:last]
	} else {
		t.slots = append(t.slots, nil)
	}
	t.serial++
	t.slots[slot], r.id = r, t.serial<<slotBits|uint64(slot)
}

func (t *sendTable) find(id uint64) *Request {
	if slot := id % (1 << slotBits); slot < uint64(len(t.slots)) && t.slots[slot] != nil && t.slots[slot].id == id {
		return t.slots[slot]
	}
	return nil
}

func (t *sendTable) remove(r *Request) {
	slot := uint32(r.id % (1 << slotBits))
	t.slots[slot], t.free, r.id = nil, append(t.free, slot), 0
}

// Send starts r as a send to r.Peer.
func (e *Endpoint) Send(r *Request) {
	e.mu.Lock()
	e.SendLocked(r)
	e.mu.Unlock()
}

// SendLocked is Send.
func (e *Endpoint) SendLocked(r *Request) {
	r.kind, r.cancelling = kindSend, false
	if err := e.checkLocked(r.Context, r.Peer); err != nil {
		r.FinishLocked(err)
		return
	}
	if r.Buffer.Layout != nil && e.packLocked(r) {
		r.FinishLocked(nil)
		return
	}
	if e.counters.sent.of(r.Peer).add(r.Buffer.Len); e.delegate != nil {
		e.delegateLocked(Delegate.Start, r)
		return
	}
	l, limit := e.process.link(r.Peer), e.process.job.EagerLimit
	given := r.Given && l.Direct
	mayBuffer := !r.Sync && (r.Buffer.Len <= limit || given && limit >= 0)
	if mayBuffer {
		e.mu.Unlock()
		eager := l.SendEager(r)
		if e.mu.Lock(); eager {
			return
		}
	}
	e.sends.add(r)
	r.cleared, r.size = 0, 0
	f := Frame{
		Kind: RequestToSend, MayBuffer: mayBuffer && (!l.Direct || given), More: r.More, Given: given, Alone: !r.More && e.sends.peer == r.Peer,
		From: e.rank, To: r.Peer, ID: r.id, Size: r.Buffer.Len, Envelope: r.Envelope, Payload: r.Buffer,
	}
	e.mu.Unlock()
	err := l.Post(f)
	e.mu.Lock()
	switch {
	case e.sends.find(f.ID) == nil: // it has finished, and r may be another's by now
	case err != nil:
		e.endSendLocked(r, err)
	case mayBuffer && l.Direct:
		e.offerLocked(r)
	}
}

func (e *Endpoint) endSendLocked(r *Request, err error) {
	e.forgetSendLocked(r)
	r.FinishLocked(err)
}

func (e *Endpoint) forgetSendLocked(r *Request) {
	if e.sends.remove(r); r.queued() {
		e.unofferLocked(r)
	}
}

// cancelSendLocked asks the receiver, since only that knows whether the message has matched.
func (e *Endpoint) cancelSendLocked(r *Request) {
	if r.cancelling = true; r.id == 0 || r.cleared > 0 {
		return
	}
	f := Frame{Kind: Cancel, To: r.Peer, ID: r.id}
	e.mu.Unlock()
	_ = e.post(&f) // if the link has ended, Abandon ends the send
	e.mu.Lock()
}

// answeredLocked returns the send that a frame from its receiver is about, or nil.
func (e *Endpoint) answeredLocked(from int, id uint64) *Request {
	if r := e.sends.find(id); r != nil && r.Peer == from {
		return r
	}
	return nil
}

func (e *Endpoint) cleared(f *Frame) error {
	e.mu.Lock()
	r := e.answeredLocked(f.From, f.ID)
	if r == nil || f.Size <= r.cleared || f.Size > r.Buffer.Len {
		e.mu.Unlock()
		return errStrayAnswer
	}
	data := Frame{Kind: Data, To: f.From, ID: f.ID, Offset: r.cleared, Payload: r.Buffer.Slice(r.cleared, f.Size-r.cleared)}
	r.cleared = f.Size
	e.mu.Unlock()
	_ = e.post(&data) // if the link has ended, Abandon ends the send
	return nil
}

func (e *Endpoint) ended(f *Frame) error {
	e.mu.Lock()
	r, cause := e.answeredLocked(f.From, f.ID), f.Cause
	if r == nil || r.cleared > 0 {
		e.mu.Unlock()
		return errStrayAnswer
	}
	if cause == nil || !errors.Is(cause, ErrProcFailed) || e.process.distance(f.From) == topo.Heap {
		e.endSendLocked(r, cause)
		e.mu.Unlock()
		return nil
	}
	// The receiver has heard of a death first. The send waits until this process has too: a
	// rank that gets ErrProcFailed must find the death in Failed, and its next collective must not start.
	e.forgetSendLocked(r)
	e.mu.Unlock()
	e.process.view.AfterDeath(r.Context-r.Context%ContextsPerGroup, func() { r.Finish(cause) })
	return nil
}

// Sent says that the link is done with n more bytes of a send's buffer. The last of them end the send.
func (e *Endpoint) Sent(id uint64, n int) {
	e.mu.Lock()
	if r := e.sends.find(id); r != nil {
		if r.size += n; r.size == r.Buffer.Len {
			e.endSendLocked(r, nil)
		}
	}
	e.mu.Unlock()
}

// Payload returns the buffer of a send to a rank, for a link that helps to pull it. It
// reports false if there is no such send, or it has been cleared.
func (e *Endpoint) Payload(to int, id uint64) (Buffer, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := e.answeredLocked(to, id); r != nil && r.cleared == 0 {
		return r.Buffer, true
	}
	return Buffer{}, false
}

// Abandon ends with err what the local ranks have under way with those of a process. The
// device has stopped using their buffers, handles no more frames from it, and refuses to post any.
func (p *Process) Abandon(process int, err error) {
	for _, e := range p.endpoints {
		var incoming []*Incoming
		e.mu.Lock()
		for from, in := range e.incoming {
			if p.job.ProcessOf(from.rank) == process {
				delete(e.incoming, from)
				in.begun, incoming = true, append(incoming, in)
			}
		}
		for slot := 0; slot < len(e.sends.slots); slot++ {
			if r := e.sends.slots[slot]; r != nil && p.job.ProcessOf(r.Peer) == process {
				e.endSendLocked(r, err)
			}
		}
		e.mu.Unlock()
		for _, in := range incoming {
			in.Complete(err)
		}
	}
}
