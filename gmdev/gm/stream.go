package gm

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/gmdev/internal/link"
	"github.com/mpjgo/mpj/internal/base/fifo"
)

type peer struct {
	streams []*stream
	down    error
}

type state uint8

const (
	inHeader  state = iota
	forBuffer       // the stream is in its inbox's waiting list
	inBody
	broken // the peer sent what is no frame, and the rest is thrown away
)

// A stream turns one lane from one peer back into messages.
type stream struct {
	node *Node
	peer *peer
	from int
	lane uint8

	state   state
	header  [directedHeaderSize]byte
	have    int // bytes of the header, and then of the body
	frame   frame
	buffer  buffer
	refused bool // the body is thrown away

	directed fifo.Queue[*send] // sent the other way in this lane, and awaiting a verdict
}

func (n *Node) peer(index int) *peer {
	p := n.peers[index]
	if p == nil {
		p = new(peer)
		n.peers[index] = p
	}
	return p
}

func (n *Node) stream(from int, lane uint8) *stream {
	p := n.peer(from)
	for _, s := range p.streams {
		if s.lane == lane {
			return s
		}
	}
	s := &stream{node: n, peer: p, from: from, lane: lane}
	p.streams = append(p.streams, s)
	return s
}

func (s *stream) port() *Port        { return s.node.port(int(s.lane >> 1)) }
func (s *stream) priority() Priority { return Priority(s.lane & 1) }

// consume takes bytes of the lane until it needs a buffer, and returns how many.
func (s *stream) consume(data []byte) int {
	rest := data
	for len(rest) > 0 && s.state != forBuffer {
		switch s.state {
		case inHeader:
			if s.have == 0 {
				s.header[0] = rest[0]
			}
			header := s.header[:frameHeaderSize(s.header[0])]
			n := copy(header[s.have:], rest)
			rest = rest[n:]
			if s.have += n; s.have == len(header) {
				s.begin(header)
			}
		case inBody:
			n := min(len(rest), int(s.frame.length)-s.have)
			s.write(rest[:n])
			rest = rest[n:]
		default:
			rest = nil
		}
	}
	return len(data) - len(rest)
}

func (s *stream) begin(header []byte) {
	var ok bool
	s.frame, ok = parseFrame(header, s.lane)
	s.have = 0
	switch {
	case !ok:
		s.state = broken
	case s.frame.kind == frameMessage:
		in := &s.port().inboxes[s.priority()]
		if s.buffer, ok = in.take(int(s.frame.length)); ok || s.node.closing {
			s.state, s.refused = inBody, !ok
			s.write(nil)
		} else {
			s.state = forBuffer
			in.waiting.Push(s)
		}
	case s.frame.kind == frameDirected:
		s.state, s.refused = inBody, false
		s.write(nil)
	default:
		if q := &s.node.stream(s.from, s.frame.port).directed; q.Len() > 0 {
			var err error
			if s.frame.kind == frameRefused {
				err = ErrRegion
			}
			q.Pop().step(err)
			s.node.nic.Node().Expect(s.from, -1)
		}
	}
}

// write puts the next part of the body in its place, and ends the message if that was all.
func (s *stream) write(part []byte) {
	f := &s.frame
	switch {
	case s.refused:
	case f.kind == frameMessage:
		copy(s.buffer.memory[s.have:], part)
	default:
		// Looked up for each part, since the region may end at any time.
		memory, ok := s.port().regions[f.region]
		size := uint64(len(memory))
		if s.refused = !ok || f.offset > size || uint64(f.length) > size-f.offset; !s.refused {
			copy(memory[int(f.offset)+s.have:], part)
		}
	}
	if s.have += len(part); s.have < int(f.length) {
		return
	}
	if f.kind == frameMessage {
		s.deliver(nil)
	} else {
		verdict := &verdicts[0][s.lane]
		if s.refused {
			verdict = &verdicts[1][s.lane]
		}
		// It fails only if the peer is down, and then nobody waits for it.
		_ = s.node.nic.Node().Send(s.from, verdictLane, link.Message{Head: verdict[:]})
	}
	s.state, s.have = inHeader, 0
}

// verdicts holds every verdict's frame, so that sending one allocates nothing.
var verdicts = func() (table [2][256][headerSize]byte) {
	for kind := range table {
		for lane := range table[kind] {
			f := frame{kind: frameWritten + uint8(kind), port: uint8(lane)}
			f.append(table[kind][lane][:0])
		}
	}
	return table
}()

func (s *stream) deliver(err error) {
	if s.refused {
		return
	}
	s.port().post(Event{
		Kind: Received, Priority: s.priority(), Peer: Endpoint{s.from, int(s.frame.port)},
		Data: s.buffer.memory[:s.have], Context: s.buffer.context, Err: err,
	})
	s.buffer = buffer{}
}

// resume gives a waiting stream its buffer or, on a node that is closing, has it skip its message.
func (s *stream) resume(b buffer) {
	s.buffer, s.state, s.refused = b, inBody, s.node.closing
	s.write(nil)
	s.node.nic.Node().Resume(s.from, s.lane)
	if s.peer.down != nil {
		s.abandon()
	}
}

// abandon fails what waits for a peer that is down.
func (s *stream) abandon() {
	if s.state == inBody && s.frame.kind == frameMessage {
		s.deliver(s.peer.down)
		s.state = broken
	}
	for s.directed.Len() > 0 {
		s.directed.Pop().step(s.peer.down)
	}
}

func (n *Node) explain(peer int, err error) error {
	if err == nil || errors.Is(err, ErrClosed) {
		return err
	}
	return fmt.Errorf("gm: node %d: %w", peer, n.nic.Explain(peer, err))
}

// handler is a Node as the link sees it.
type handler Node

func (h *handler) Receive(from int, lane uint8, data []byte) int {
	return (*Node)(h).stream(from, lane).consume(data)
}

func (h *handler) Sent(to int, cookie any, err error) {
	if s, ok := cookie.(*send); ok {
		s.step((*Node)(h).explain(to, err))
	}
}

func (h *handler) Down(index int, err error) {
	n := (*Node)(h)
	p := n.peer(index)
	p.down = n.explain(index, err)
	for _, s := range p.streams {
		s.abandon()
	}
	n.peerLeft.Notify()
}
