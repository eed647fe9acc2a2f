package xdev

import "github.com/mpjgo/mpj/internal/base/spin"

// A Probe looks for a message without receiving it.
type Probe struct {
	// Envelope is the pattern before the probe, and the message's once it is found.
	Envelope
	// Peer is as in a Request.
	Peer int
	// Take removes the message found, and sets Message for [Endpoint.RecvMessage].
	Take bool

	Size    int
	Message *Message
}

// Iprobe reports whether a message that p matches is there.
func (e *Endpoint) Iprobe(p *Probe) (found bool, err error) {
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
	// r is never started. It stands for the probe in the queue and in a report, and is done once a message has woken it.
	r := e.NewRequest()
	r.kind, r.Envelope, r.Peer, r.entry.key = kindRecv, p.Envelope, p.Peer, p.key()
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
	if !r.Done() {
		e.mu.Lock()
		if r.entry.order != 0 {
			e.probes.remove(&r.entry)
		}
		e.mu.Unlock()
	}
	r.Release()
	return err
}

// wakeProbesLocked wakes the probes that a new unexpected message matches, and no other.
func (e *Endpoint) wakeProbesLocked(message key) {
	for e.probes.len > 0 {
		found := e.probes.findReceive(message)
		if found == nil {
			return
		}
		e.probes.remove(found)
		found.request.Finish(nil) // safe under the lock, since a probe has no Then
	}
}

// probe looks once. If it finds nothing, it has the next matching message wake waiting, unless that is nil.
func (e *Endpoint) probe(p *Probe, waiting *Request) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.checkLocked(p.Context, p.Peer); err != nil {
		return false, err
	}
	found := e.unexpected.findMessage(p.key())
	if found == nil {
		if e.discarded.has(p.Context) {
			return false, ErrDiscarded
		}
		if waiting != nil && waiting.entry.order == 0 {
			spin.Release(&waiting.done, 0)
			e.probes.push(&waiting.entry)
		}
		return false, nil
	}
	p.Envelope, p.Size = found.message.Envelope, found.message.Size
	if p.Take {
		// It stays queued, under a key that nothing matches, so that a failure still refuses it.
		e.unexpected.remove(found)
		found.key.context = takenContext
		e.unexpected.push(found)
		p.Message = found.message
	}
	return true, nil
}

const takenContext = ^uint64(0)

// RecvMessage starts r as the receive of the message that p took. It may be called once.
func (e *Endpoint) RecvMessage(r *Request, p *Probe) {
	e.mu.Lock()
	err := e.checkLocked(p.Context, noPeer)
	if err == nil {
		e.unexpected.remove(&p.Message.entry)
	}
	e.mu.Unlock()
	if err != nil {
		r.Finish(err)
		return
	}
	p.Message.Payload.Fetch(r)
}
