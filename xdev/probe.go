package xdev

import "github.com/mpjgo/mpj/internal/base/spin"

// A Probe looks for a message without receiving it.
type Probe struct {
	// Envelope is the pattern before the probe, and the message's once it is found.
	Envelope
	// Peer is as in a Request.
	Peer int
	// Take removes the message found, and sets Message for [Endpoint.RecvMessageLocked].
	Take bool

	Size    int
	Message *Message
	Handle  uintptr // a Delegate's, in place of Message
}

// Iprobe reports whether a message that p matches is there.
func (e *Endpoint) Iprobe(p *Probe) (found bool, err error) {
	if e.delegate != nil {
		return e.delegateProbe(p, false, nil)
	}
	for polls := 0; ; polls++ {
		if found, err = e.probe(p, nil); found || err != nil || polls == maxPolls || !e.Poll() {
			return found, err
		}
	}
}

// maxPolls keeps a stream of other messages from holding up an Iprobe.
const maxPolls = 256

// Probe waits for a message that p matches. It returns ErrCancelled if cancel is closed first.
func (e *Endpoint) Probe(p *Probe, cancel <-chan struct{}) error {
	if e.delegate != nil {
		_, err := e.delegateProbe(p, true, cancel)
		return err
	}
	if found, err := e.probeSoon(p); found || err != nil {
		return err
	}
	// r is never started. It stands for the probe in the queue and in a report, and is done once a message has woken it.
	r := e.NewRequest()
	r.kind, r.Envelope, r.Peer = kindRecv, p.Envelope, p.Peer
	found, err := e.probe(p, r)
	ready := func() bool {
		if r.Done() || e.suspect.Load() != 0 {
			found, err = e.probe(p, r)
		}
		return found || err != nil
	}
	if !found && err == nil && !e.waiter.Until(e.process.distance(p.Peer), cancel, ready, &e.trouble, &r.signal) {
		err = ErrCancelled
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.queued() {
		e.probes.remove(&r.entry)
	}
	r.ReleaseLocked()
	return err
}

// wakeProbesLocked wakes the probes that a new unexpected message matches, and no other.
func (e *Endpoint) wakeProbesLocked(message *Envelope) {
	for found := e.probes.findReceive(message); found != nil; found = e.probes.findReceive(message) {
		e.probes.remove(found)
		found.request.FinishLocked(nil)
	}
}

// probe looks once. If it finds nothing, it has the next matching message wake waiting, unless that is nil.
func (e *Endpoint) probe(p *Probe, waiting *Request) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.probeLocked(p, waiting)
}

// probeSoon also gives a message a few microseconds to come through the peer's ring. One that is only
// described stays there, for the receive that follows to take.
func (e *Endpoint) probeSoon(p *Probe) (found bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	in := e.route(p.Peer).in
	if found, err = e.probeLocked(p, nil); found || err != nil || in == nil || e.wanted.Load() != 0 {
		return found, err
	}
	size := e.awaitPlainLocked(in, 0)
	if size >= in.plainBelow {
		return false, nil
	}
	var env Envelope
	s, _ := in.plain()
	in.order()
	if s.Envelope(&env); !p.Take && p.matches(&env) && e.posted.findReceive(&env) == nil {
		p.Envelope, p.Size = env, int(size)
		return true, nil
	}
	e.readLocked(in)
	return e.probeLocked(p, nil)
}

func (e *Endpoint) probeLocked(p *Probe, waiting *Request) (bool, error) {
	if err := e.checkLocked(p.Context, p.Peer); err != nil {
		return false, err
	}
	found := e.unexpected.findMessage(&p.Envelope)
	if found == nil {
		if e.discarded.has(p.Context) {
			return false, ErrDiscarded
		}
		if waiting != nil && !waiting.queued() {
			spin.Release32(&waiting.done, 0)
			e.probes.push(&waiting.entry)
		}
		return false, nil
	}
	p.Envelope, p.Size = found.message.Envelope, found.message.Size
	if p.Take {
		// It stays in a queue, so that a failure still refuses it.
		e.unexpected.remove(found)
		e.taken.push(found)
		p.Message, found.message.taken = found.message, true
	}
	return true, nil
}

// RecvMessageLocked starts r as the receive of the message that p took. It may be called once.
func (e *Endpoint) RecvMessageLocked(r *Request, p *Probe) {
	if err := e.checkLocked(p.Context, noPeer); err != nil {
		r.FinishLocked(err)
		return
	}
	if e.delegate != nil {
		r.kind = kindRecv
		e.mu.Unlock()
		e.delegate.StartMatched(r, p.Handle)
		e.mu.Lock()
		return
	}
	e.taken.remove(&p.Message.entry)
	e.fetchLocked(p.Message, r)
}
