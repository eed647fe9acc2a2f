// Package link is gmdev's protocol: reliable, ordered lanes of bytes between
// nodes, over a network that loses, repeats, reorders and damages packets.
// Each packet is sealed with AES-GCM, and is accepted at most once.
//
// A Node is a state machine. It has no socket, clock, lock or goroutine: its
// owner gives it packets with Input, tells it the time, and calls Flush after
// any other call and when Deadline comes.
//
// All the lanes to one peer share its packet numbers, acknowledgements,
// congestion limit and route. Each has its own order and its own credit, so a
// lane whose reader has stopped holds up no other.
package link

import (
	"errors"
	"net/netip"
	"time"
)

// A Time is the time since an origin of the owner's choice.
type Time = time.Duration

// Never is the deadline of a node that waits for nothing.
const Never Time = 1<<63 - 1

// Reasons for which a peer is down.
var (
	ErrUnreachable = errors.New("it answers at none of its addresses")
	ErrPeerClosed  = errors.New("it has closed")
)

// A Network carries packets, or loses them.
type Network interface {
	// Packet queues a packet, which the caller fills before its next call.
	Packet(to netip.AddrPort, size int) []byte
	// Flush sends the queued packets.
	Flush()
}

// A Handler hears what happens to a node. Its methods may call the node's Send
// and Expect, and nothing else of it.
type Handler interface {
	// Receive offers the next bytes of a lane, valid during the call, and
	// returns how many it took. Taking fewer than all stops the lane until Resume.
	Receive(peer int, lane uint8, data []byte) int
	// Sent says that the node has finished with a message's memory. With a nil
	// error the peer's node has all of it. A lane's messages finish in order.
	Sent(peer int, cookie any, err error)
	// Down says, once, that a peer is gone. Its messages have already failed.
	Down(peer int, err error)
}

// Config describes a node.
type Config struct {
	// Key is shared by the nodes of a job, and by nobody else.
	Key []byte
	// Plain, if set, says which peers get packets that are authenticated but not encrypted.
	Plain func(peer int) bool
	// Self is this node's index in Cards.
	Self int
	// Cards says where every node is. An empty one is a node that cannot be reached.
	Cards []Card
	// MaxFlight bounds the bytes on their way to one peer, and those a peer may
	// have on their way here in one lane. It should fit the socket's buffer.
	MaxFlight int
	// Timeout is how long a peer may leave packets unanswered before it is down.
	Timeout time.Duration
	// Silent, if set, is told of such a peer at each retry, and the peer stays up.
	// It may call nothing of the node.
	Silent func(peer int, silence time.Duration)

	Network Network
	Handler Handler
	// Refill, if set, is called when all that is queued for a peer has left and
	// more could. It may Send to that peer.
	Refill func(peer int)

	// origin is the first packet number and offset, and gives the first sequence number.
	// Tests put it just short of wrapping, and so of a new epoch.
	origin uint64
}

// Stats counts what a node has seen. Package gm describes the fields.
type Stats struct {
	Sent, Received, Retransmitted, Timeouts, Reroutes uint64
	Malformed, Corrupt, Foreign, Replayed             uint64
}

// A Node is one end of the protocol.
type Node struct {
	cfg    Config
	peers  []*peer // by index; nil until first contact
	dirty  []*peer // those that may have something to send
	timers timers
	stats  Stats

	lanes   int // lanes of all peers, which share holdBudget
	live    int // peers contacted and not down
	closing bool

	messages  pool[message]
	records   pool[record]
	fragments pool[fragment]
}

// New returns a node that has contacted nobody yet.
func New(cfg Config) *Node {
	cfg.MaxFlight = min(max(cfg.MaxFlight, firstCredit), maxFlight)
	return &Node{cfg: cfg, peers: make([]*peer, len(cfg.Cards))}
}

// Stats returns the node's counters.
func (n *Node) Stats() Stats { return n.stats }

// A Message is a run of bytes for a lane: Head, then Body, not both empty.
// The node reads them until it gives Cookie to the handler's Sent.
type Message struct {
	Head, Body []byte
	Cookie     any
	// Urgent asks the peer to acknowledge at once, not with its next reply.
	Urgent bool
}

// Send queues a message. Odd lanes go before even ones. If the peer is down,
// Send returns why, and the handler hears nothing.
func (n *Node) Send(to int, lane uint8, m Message) error {
	p := n.peer(to)
	if p.down != nil {
		return p.down
	}
	queued := n.messages.get()
	queued.item = message{Message: m}
	n.lane(p, lane).enqueue(queued)
	p.messages++
	p.unsent++
	n.touch(p)
	return nil
}

// Expect counts replies in or, with a negative number, out. While one is due
// from a peer, the node checks that the peer lives, and Close waits.
func (n *Node) Expect(from, replies int) {
	if p := n.peer(from); p.down == nil {
		p.expected += replies
		n.touch(p)
	}
}

// Want says that Refill has something for a peer.
func (n *Node) Want(to int) { n.touch(n.peer(to)) }

// Resume offers the handler again the bytes of a lane that it left.
func (n *Node) Resume(from int, lane uint8) {
	p := n.peer(from)
	l := n.lane(p, lane)
	l.stopped = false
	n.release(p, l)
}

// Input takes one packet from the network, and overwrites it.
func (n *Node) Input(now Time, from netip.AddrPort, packet []byte) {
	p := n.open(from, packet)
	if p == nil {
		return
	}
	var h header
	if !h.parse(packet) {
		n.stats.Malformed++
		return
	}
	n.stats.Received++
	if h.kind == kindBye {
		n.emit(p, from, p.header(kindFarewell), 0)
	}
	switch {
	case p.down != nil:
	case h.kind == kindProbe:
		n.onProbe(p, &h, from, len(packet))
	case h.kind == kindEcho:
		n.onEcho(now, p, &h)
	default:
		n.onPacket(now, p, &h, payloadOf(packet))
	}
}

// Flush acts on the timers that are due, and sends what can be sent.
func (n *Node) Flush(now Time) {
	for p := n.timers.due(now); p != nil; p = n.timers.due(now) {
		n.onTimer(now, p)
	}
	unfinished := n.dirty[:0]
	for _, p := range n.dirty {
		if p.dirty = n.transmit(now, p); p.dirty {
			unfinished = append(unfinished, p)
		}
		n.timers.arm(p, n.deadline(p))
	}
	n.dirty = unfinished
	n.cfg.Network.Flush()
}

// Deadline returns when Flush is next needed. It may be early, or past.
func (n *Node) Deadline() Time {
	if len(n.dirty) > 0 {
		return 0
	}
	return n.timers.next()
}

// Close starts to take leave of each peer, once all sent to it has arrived.
// The leave-taking repeats the last acknowledgement, which the peer could
// otherwise wait for in vain.
func (n *Node) Close() {
	n.closing = true
	for _, p := range n.peers {
		if p != nil {
			n.touch(p)
		}
	}
}

// Closed reports whether Close has finished its work.
func (n *Node) Closed() bool { return n.closing && n.live == 0 }

// Add gives the card of a node that has come since New.
func (n *Node) Add(index int, card Card) {
	for len(n.peers) <= index {
		n.peers, n.cfg.Cards = append(n.peers, nil), append(n.cfg.Cards, Card{})
	}
	n.cfg.Cards[index] = card
}

// Card returns the card of a node, which is empty once that is dropped.
func (n *Node) Card(index int) Card { return n.cfg.Cards[index] }

// Drop gives a peer up at once, and frees all that is kept about it. Its messages fail with err, and its packets count as foreign.
func (n *Node) Drop(index int, err error) {
	if index < len(n.peers) && n.peers[index] != nil {
		p := n.peers[index]
		n.drop(p, err)
		n.lanes -= len(p.lanes)
		n.peers[index] = nil
	}
	n.Add(index, Card{})
}

// Abort is Close without waiting for messages: they fail with err at once, and
// the handler hears that every peer is down, and then nothing more.
func (n *Node) Abort(err error) {
	n.Close()
	for _, p := range n.peers {
		if p != nil && p.down == nil {
			n.abandon(p, err)
		}
	}
	n.cfg.Handler, n.cfg.Refill = deaf{}, nil
}

type deaf struct{}

func (deaf) Receive(_ int, _ uint8, data []byte) int { return len(data) }
func (deaf) Sent(int, any, error)                    {}
func (deaf) Down(int, error)                         {}

// touch makes the next Flush look at p.
func (n *Node) touch(p *peer) {
	if !p.dirty {
		p.dirty = true
		n.dirty = append(n.dirty, p)
	}
}
