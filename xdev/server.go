package xdev

// ServedContext is which of a communicator's contexts may have a [Server].
const ServedContext = 2

// A Server takes the messages of one context as they arrive, in place of
// receives. Its methods run on any goroutine, concurrently for different
// senders. They may send, but must not wait. They get envelopes by value: a
// pointer through the interface would move that of every message to the heap.
type Server interface {
	// Serve takes a whole message. It must not keep payload.
	Serve(env Envelope, payload []byte)
	// Claim returns a receive, not started, for a message whose payload is still to come.
	Claim(env Envelope) *Request
}

type service struct {
	context uint64
	server  Server
}

// SetServer has s serve the communicator whose first context is given, before any
// message is sent to it. A nil s ends that, once no more will be.
func (e *Endpoint) SetServer(context uint64, s Server) {
	context += ServedContext
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastService.Store(nil)
	if s == nil {
		delete(e.services, context)
		return
	}
	if e.services == nil {
		e.services = make(map[uint64]*service)
	}
	e.services[context] = &service{context, s}
}

// server returns the Server of a message, or nil. It inlines to one test for other messages.
func (e *Endpoint) server(env *Envelope) Server {
	if env.Context%ContextsPerGroup != ServedContext {
		return nil
	}
	return e.findServer(env)
}

func (e *Endpoint) findServer(env *Envelope) Server {
	if s := e.lastService.Load(); s != nil && s.context == env.Context {
		return s.server
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.services[env.Context]
	if s == nil {
		return nil
	}
	e.lastService.Store(s)
	return s.server
}
