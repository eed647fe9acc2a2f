package xdev

// A Delegate matches and carries all the messages of an Endpoint, which then only keeps
// their requests, and waits. Its methods are called without the Endpoint's lock.
type Delegate interface {
	// Start begins a send or a receive, and sees that it is finished. A receive gets [Request.SetReceived] first.
	Start(r *Request)
	// StartMatched is Start for the receive of a message that a probe has taken.
	StartMatched(r *Request, handle uintptr)
	// Cancel asks for a request that it has started to end early.
	Cancel(r *Request)
	// Probe is [Endpoint.Probe] or, without wait, [Endpoint.Iprobe].
	Probe(p *Probe, wait bool, cancel <-chan struct{}) (found bool, err error)
}

// DelegateTo gives d all of e's messages. A device calls it as it opens, in a job that has a negative EagerLimit.
func (e *Endpoint) DelegateTo(d Delegate) {
	e.delegate = d
	e.suspect.Store(1) // any bit takes a receive off its usual path
}

// delegateLocked calls one of the delegate's methods.
func (e *Endpoint) delegateLocked(method func(Delegate, *Request), r *Request) {
	e.mu.Unlock()
	method(e.delegate, r)
	e.mu.Lock()
}

// delegateProbe gives the delegate a copy, so that every other job's Probe stays on its stack.
func (e *Endpoint) delegateProbe(p *Probe, wait bool, cancel <-chan struct{}) (bool, error) {
	copied := new(*p)
	found, err := e.delegate.Probe(copied, wait, cancel)
	*p = *copied
	return found, err
}

// SetReceived tells a receive of a Delegate's which message it has matched.
func (r *Request) SetReceived(env *Envelope, size int) {
	r.received, r.size = *env, size
	r.endpoint.countReceived(size)
}
