package gm

import (
	"fmt"

	"github.com/mpjgo/mpj/gmdev/internal/link"
)

// urgentSize is the length from which a send asks to be acknowledged at once.
// A shorter one lets the acknowledgement ride on the reply.
const urgentSize = 16 << 10

// A Region names memory registered at one port, and at no other. It is never zero.
type Region uint64

// A send is a spent send token.
type send struct {
	port   *Port
	event  Event
	header [directedHeaderSize]byte
	// steps counts what must still happen: the acknowledgement and, for a
	// directed send, the verdict.
	steps int
}

// Send spends a send token to send data, which the caller leaves alone until
// it comes back in an event of kind Sent, with context. Send does not block,
// but the event for a long message may come only once the receiver has provided
// a buffer. If Send returns an error, no token is spent and no event follows.
func (p *Port) Send(data []byte, to Endpoint, priority Priority, context uint64) error {
	return p.send(frame{kind: frameMessage}, Event{Kind: Sent, Priority: priority, Peer: to, Data: data, Context: context})
}

// DirectedSend is Send into a region registered at the other port, starting at
// offset. It needs no buffer there and raises no event there, but it is in
// order with the messages of its priority, so a later one can announce it. If
// data does not fit the region, nothing is written and the event has ErrRegion.
func (p *Port) DirectedSend(data []byte, to Endpoint, priority Priority, region Region, offset int, context uint64) error {
	if offset < 0 {
		return fmt.Errorf("%w: offset %d", ErrRegion, offset)
	}
	return p.send(frame{kind: frameDirected, region: region, offset: uint64(offset)},
		Event{Kind: Sent, Priority: priority, Peer: to, Data: data, Context: context})
}

func (p *Port) send(f frame, e Event) error {
	n := p.node
	n.nic.Lock()
	defer n.nic.FlushUnlock()
	if err := p.checkSend(&e); err != nil {
		return err
	}
	var s *send
	if last := len(p.spare) - 1; last >= 0 {
		s, p.spare = p.spare[last], p.spare[:last]
	} else {
		s = &send{port: p}
	}
	f.port, f.length = uint8(p.id), uint32(len(e.Data))
	lane := laneOf(e.Peer.Port, e.Priority)
	err := n.nic.Node().Send(e.Peer.Node, lane, link.Message{
		Head: f.append(s.header[:0]), Body: e.Data, Cookie: s,
		Urgent: len(e.Data) >= urgentSize || p.sendTokens <= p.sending+1,
	})
	if err != nil {
		return n.explain(e.Peer.Node, err)
	}
	p.sendTokens--
	p.sending++
	s.event, s.steps = e, 1
	if f.kind == frameDirected {
		s.steps++
		n.stream(e.Peer.Node, lane).directed.Push(s)
		n.nic.Node().Expect(e.Peer.Node, 1)
	}
	return nil
}

func (p *Port) checkSend(e *Event) error {
	switch err := p.node.usable(); {
	case err != nil:
		return err
	case e.Peer.Node < 0 || e.Peer.Node >= p.node.size || e.Peer.Port < 0 || e.Peer.Port >= Ports:
		return fmt.Errorf("gm: no port %d at node %d: there are %d nodes of %d ports", e.Peer.Port, e.Peer.Node, p.node.size, Ports)
	case len(e.Data) > MaxMessage:
		return fmt.Errorf("gm: a message of %d bytes is longer than %d; send it in parts", len(e.Data), MaxMessage)
	case p.sendTokens == 0:
		return ErrNoToken
	}
	return e.Priority.check()
}

// step notes one of the things that a send waits for.
func (s *send) step(err error) {
	if s.event.Err == nil {
		s.event.Err = err
	}
	if s.steps--; s.steps == 0 {
		p := s.port
		p.post(s.event)
		s.event = Event{}
		p.spare = append(p.spare, s)
		p.sending--
	}
}

// Register lets every node of the network write into memory, by directed sends
// to this port, until Deregister. The program tells them the region itself.
func (p *Port) Register(memory []byte) Region {
	p.node.nic.Lock()
	defer p.node.nic.Unlock()
	if p.regions == nil {
		p.regions = map[Region][]byte{}
	}
	p.node.lastRegion++
	p.regions[p.node.lastRegion] = memory
	return p.node.lastRegion
}

// Deregister ends a region: once it returns, nothing more is written there. A
// directed send that it cuts short fails with ErrRegion.
func (p *Port) Deregister(region Region) {
	p.node.nic.Lock()
	defer p.node.nic.Unlock()
	delete(p.regions, region)
}
