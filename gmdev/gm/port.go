package gm

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/fifo"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Priority is Low or High. High goes first, and never waits for Low's buffers.
type Priority uint8

// The priorities.
const (
	Low Priority = iota
	High
)

func (p Priority) check() error {
	if p > High {
		return fmt.Errorf("gm: priority %d is neither Low nor High", p)
	}
	return nil
}

// An Endpoint names a port of a node.
type Endpoint struct{ Node, Port int }

// A Kind says which token an event returns.
type Kind uint8

// The kinds of event.
const (
	// Sent returns a send token. Without an error, the other node has the
	// message; that of a directed send is in the target's memory.
	Sent Kind = iota + 1
	// Received returns a receive token. Without an error, Data is a message.
	Received
)

// An Event gives a buffer and its token back to the program.
type Event struct {
	Kind     Kind
	Priority Priority
	// Peer is the other end of the message.
	Peer Endpoint
	// Data is the buffer that was sent, or the provided one cut to the message's length.
	Data []byte
	// Context is the value given with the buffer.
	Context uint64
	// Err says why the message was not delivered. A Received event has one if
	// the sender was lost in mid-message; Data is then the part that came.
	Err error
}

// A Port sends and receives messages. It stays open as long as its node.
type Port struct {
	node    *Node
	id      int
	pending atomic.Bool // take would succeed, so that a poll needs no lock to find that it would not
	signal  wait.Signal

	// The node's lock guards the rest.
	open                   bool
	sendTokens, recvTokens int
	events                 fifo.Queue[Event]
	inboxes                [High + 1]inbox
	spare                  []*send
	sending                int
	regions                map[Region][]byte
}

// OpenPort opens a port with so many send and receive tokens. Messages that
// were sent to it earlier are waiting there.
func (n *Node) OpenPort(id, sendTokens, recvTokens int) (*Port, error) {
	if id < 0 || id >= Ports {
		return nil, fmt.Errorf("gm: port %d is not from 0 to %d", id, Ports-1)
	}
	if min(sendTokens, recvTokens) < 0 || max(sendTokens, recvTokens) > MaxTokens {
		return nil, fmt.Errorf("gm: %d send and %d receive tokens; each must be from 0 to %d", sendTokens, recvTokens, MaxTokens)
	}
	n.nic.Lock()
	defer n.nic.Unlock()
	if err := n.usable(); err != nil {
		return nil, err
	}
	p := n.port(id)
	if p.open {
		return nil, fmt.Errorf("gm: port %d is already open", id)
	}
	p.open, p.sendTokens, p.recvTokens = true, sendTokens, recvTokens
	return p, nil
}

func (n *Node) port(id int) *Port {
	if n.ports[id] == nil {
		n.ports[id] = &Port{node: n, id: id}
	}
	return n.ports[id]
}

// Poll returns the port's next event, if there is one, without blocking.
func (p *Port) Poll() (Event, bool) {
	if !p.pending.Load() {
		p.node.progress.Poll(true)
	}
	e, ok := p.take()
	return e, ok && e.Kind != 0
}

// Wait returns the port's next event. It fails when ctx ends, or with ErrClosed
// when the node is closed and no event is left.
func (p *Port) Wait(ctx context.Context) (Event, error) {
	for {
		if e, ok := p.take(); ok {
			if e.Kind == 0 {
				return e, ErrClosed
			}
			return e, nil
		}
		if !p.node.progress.waiter.Until(topo.Network, ctx.Done(), p.pending.Load, &p.signal) {
			return Event{}, context.Cause(ctx)
		}
	}
}

// take removes the next event. A closed node has an endless supply of zero ones.
func (p *Port) take() (e Event, ok bool) {
	if !p.pending.Load() {
		return e, false
	}
	p.node.nic.Lock()
	defer p.node.nic.Unlock()
	if p.events.Len() == 0 {
		return e, p.node.closed
	}
	if e = p.events.Pop(); e.Kind == Sent {
		p.sendTokens++
	} else {
		p.recvTokens++
	}
	if p.events.Len() == 0 && !p.node.closed {
		p.pending.Store(false)
	}
	return e, true
}

func (p *Port) post(e Event) {
	p.events.Push(e)
	p.announce()
}

func (p *Port) announce() {
	p.pending.Store(true)
	p.signal.Notify()
}
