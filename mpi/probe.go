package mpi

import "github.com/mpjgo/mpj/internal/semantics/core"

// Probe waits for a message that a Recv with these arguments would get, and
// describes it without receiving it.
func (c *Comm) Probe(source, tag int) (Status, error) {
	status, _, err := c.core().Probe(core.Call{Name: "Probe from", Peer: source, Tag: tag}, true)
	return Status(status), err
}

// Iprobe is Probe, but reports whether there is such a message instead of waiting.
func (c *Comm) Iprobe(source, tag int) (status Status, found bool, err error) {
	s, found, err := c.core().Probe(core.Call{Name: "Iprobe from", Peer: source, Tag: tag}, false)
	return Status(s), found, err
}

// A Message has been matched by [Comm.Mprobe], and only [Mrecv] or [Imrecv] can receive it.
type Message core.Message

// Mprobe is Probe, but sets the message aside, so that no other goroutine takes it.
func (c *Comm) Mprobe(source, tag int) (*Message, Status, error) {
	return c.mprobe("Mprobe from", source, tag, true)
}

// Improbe is Mprobe, but returns a nil Message instead of waiting.
func (c *Comm) Improbe(source, tag int) (*Message, Status, error) {
	return c.mprobe("Improbe from", source, tag, false)
}

func (c *Comm) mprobe(name string, source, tag int, wait bool) (*Message, Status, error) {
	m, status, err := c.core().Mprobe(core.Call{Name: name, Peer: source, Tag: tag}, wait)
	return (*Message)(m), Status(status), err
}

// Mrecv receives m.
func Mrecv[T any](m *Message, buf []T, opts ...Option) (Status, error) {
	return receiveMessage(m, "Mrecv from", buf, opts).Wait()
}

// Imrecv starts an Mrecv.
func Imrecv[T any](m *Message, buf []T, opts ...Option) *Request {
	return receiveMessage(m, "Imrecv from", buf, opts)
}

func receiveMessage[T any](m *Message, name string, buf []T, opts []Option) *Request {
	return (*Request)((*core.Message)(m).Receive(describe(&core.Transfer{}, name, core.Receiving, buf, 0, 0, opts)))
}
