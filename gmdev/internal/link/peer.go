package link

// A peer is all that a node keeps about another. An idle one holds no buffers.
type peer struct {
	index   int
	down    error
	dirty   bool // it is in the node's dirty list
	calling bool // it has had something to send, and so needs a route
	route   route

	plain    bool   // packets to it are not encrypted
	sequence uint64 // of the next packet of any kind
	keyOut   key
	keyIn    key // of its newest packet
	replays  replayFilter

	lanes    []*lane
	turn     int // the lane that sent last
	messages int // queued and not yet finished, in all lanes
	unsent   int // of those, the ones with bytes never sent
	expected int // replies that the owner waits for

	number     uint32 // of the next packet that is to be acknowledged
	flight     queue[record]
	lastAck    ack // the last one acted on: a burst repeats it in every packet
	congestion congestion
	rtt        rtt
	unasked    int  // cost sent since a packet last asked for an acknowledgement
	lastSent   Time // of the last packet that awaits an answer
	progress   Time // when the present wait for an answer began
	backoff    int  // timeouts since the last answer
	stalled    bool // there has been a timeout since progress
	leaving    bool // kindBye has been sent

	arrived ack
	ackAt   Time // when arrived must be reported; Never if it has been

	timerAt    Time
	timerIndex int // in the node's timers, or -1
}

// peer returns the state of a peer, which begins at first contact.
func (n *Node) peer(index int) *peer {
	if p := n.peers[index]; p != nil {
		return p
	}
	if n.cfg.Cards[index].Addrs == nil {
		return &peer{index: index, down: ErrUnreachable, timerIndex: -1}
	}
	p := &peer{
		index:      index,
		plain:      n.cfg.Plain != nil && n.cfg.Plain(index),
		sequence:   n.cfg.origin % epochLength,
		number:     uint32(n.cfg.origin),
		congestion: newCongestion(n.cfg.MaxFlight, uint32(n.cfg.origin)),
		ackAt:      Never,
		timerIndex: -1,
	}
	n.peers[index] = p
	n.live++
	if n.closing {
		n.touch(p)
	}
	return p
}

// busy reports whether the owner has unfinished business with the peer.
func (p *peer) busy() bool { return p.messages > 0 || p.expected > 0 }

// A lane is one ordered stream in each direction between two nodes.
type lane struct {
	id uint8
	outbound
	inbound
}

func (n *Node) lane(p *peer, id uint8) *lane {
	for _, l := range p.lanes {
		if l.id == id {
			return l
		}
	}
	start := n.cfg.origin
	l := &lane{
		id:       id,
		outbound: outbound{end: start, sent: start, limit: start + firstCredit},
		inbound:  inbound{next: start, granted: start + firstCredit},
	}
	p.lanes = append(p.lanes, l)
	n.lanes++
	return l
}

// drop gives a peer up. What has arrived from it can still be read.
func (n *Node) drop(p *peer, err error) {
	if p.down != nil {
		return
	}
	p.down = err
	n.live--
	n.abandon(p, err)
}

// abandon fails all the messages for a peer.
func (n *Node) abandon(p *peer, err error) {
	p.flight, p.congestion.used, p.messages, p.unsent, p.expected = queue[record]{}, 0, 0, 0, 0
	for _, l := range p.lanes {
		failed := l.queued
		l.outbound = outbound{}
		for m := failed.first; m != nil; m = m.next {
			n.cfg.Handler.Sent(p.index, m.item.Cookie, err)
		}
	}
	n.cfg.Handler.Down(p.index, err)
}
