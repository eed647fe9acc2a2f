package link

import "net/netip"

const (
	// turnSize is how much a lane sends before the next has its turn.
	turnSize = 64 << 10
	// burstSize is how much one Flush sends to a peer, so that the owner reads
	// acknowledgements and serves other peers in between.
	burstSize = 256 << 10
)

type message struct {
	Message
	start   uint64 // its offset in the lane
	unacked int
}

func (m *message) size() int { return len(m.Head) + len(m.Body) }

// read fills b with the message's bytes from position at.
func (m *message) read(b []byte, at int) {
	if at < len(m.Head) {
		b = b[copy(b, m.Head[at:]):]
		at = len(m.Head)
	}
	copy(b, m.Body[at-len(m.Head):])
}

// A record stands for a packet that awaits its acknowledgement. Lost data is
// sent again under a new number, cut to the route's size at that time.
type record struct {
	kind     kind
	number   uint32
	sentAt   Time
	lane     *lane
	message  *message
	at, size int // the part of the message that it carries
}

// outbound is the sending half of a lane.
type outbound struct {
	queued queue[message]
	unsent *entry[message] // the message that holds offset sent
	lost   queue[record]
	end    uint64 // offset after the last byte queued
	sent   uint64 // offset of the first byte never sent
	limit  uint64 // offset that the peer's credit reaches
}

func (o *outbound) enqueue(e *entry[message]) {
	m := &e.item
	m.start, m.unacked = o.end, m.size()
	o.end += uint64(m.unacked)
	o.queued.push(e)
	if o.unsent == nil {
		o.unsent = e
	}
}

func (o *outbound) ready() bool {
	return o.lost.first != nil || o.unsent != nil && o.sent != o.limit
}

// transmit sends a peer what is due, and reports whether it stopped early.
func (n *Node) transmit(now Time, p *peer) (more bool) {
	if p.down != nil {
		return false
	}
	if !p.route.found() {
		if !p.calling {
			p.calling, p.progress, p.lastSent = true, now, now
			n.seek(p, true)
		}
		return false
	}
	for _, l := range p.lanes {
		if l.creditDue {
			l.creditDue = false
			n.sendControl(now, p, kindCredit, l)
		}
	}
	for burst := 0; p.congestion.open(); {
		if p.unsent == 0 && n.cfg.Refill != nil {
			n.cfg.Refill(p.index)
		}
		l := p.nextLane()
		if l == nil {
			break
		}
		if burst >= burstSize {
			return true
		}
		n.grow(now, p, l)
		for end := burst + turnSize; burst < end && l.ready() && p.congestion.open(); {
			burst += n.sendData(now, p, l)
		}
	}
	if n.closing && !p.busy() && !p.leaving {
		p.leaving, p.backoff, p.lastSent = true, 0, now
		n.emit(p, p.route.addr, p.header(kindBye), 0)
	}
	if p.ackAt <= now {
		n.emit(p, p.route.addr, p.header(kindAck), 0)
	}
	return false
}

// nextLane picks a lane that can send: odd before even, and equals by turns.
func (p *peer) nextLane() *lane {
	pick := -1
	for i, at := 0, p.turn; i < len(p.lanes); i++ {
		if at++; at == len(p.lanes) {
			at = 0
		}
		if l := p.lanes[at]; l.ready() && (pick < 0 || l.id&1 > p.lanes[pick].id&1) {
			pick = at
		}
	}
	if pick < 0 {
		return nil
	}
	p.turn = pick
	return p.lanes[pick]
}

// sendData sends one packet of a lane that is ready, and returns its cost.
func (n *Node) sendData(now Time, p *peer, l *lane) int {
	e := n.records.get()
	r := &e.item
	room := p.route.size - overhead
	h := p.header(kindData)
	if lost := l.lost.first; lost != nil {
		*r = lost.item
		r.size = min(r.size, room)
		lost.item.at += r.size
		if lost.item.size -= r.size; lost.item.size == 0 {
			n.records.put(l.lost.remove(nil))
		}
		h.urgent = l.lost.first == nil
		n.stats.Retransmitted++
	} else {
		m := &l.unsent.item
		at := int(l.sent - m.start)
		*r = record{kind: kindData, lane: l, message: m, at: at, size: min(m.size()-at, room, int(l.limit-l.sent))}
		l.sent += uint64(r.size)
		if at+r.size == m.size() {
			l.unsent = l.unsent.next
			p.unsent--
			h.urgent = m.Urgent
		}
	}
	h.number = p.launch(now, e)
	h.lane, h.offset = l.id, r.message.start+uint64(r.at)
	// Asking at each quarter of the congestion limit keeps data moving with few acknowledgements.
	if p.unasked += r.cost(); h.urgent || p.unasked >= p.congestion.size/4 {
		h.urgent, p.unasked = true, 0
	}
	packet := n.cfg.Network.Packet(p.route.addr, overhead+r.size)
	r.message.read(payloadOf(packet), r.at)
	n.seal(p, &h, packet)
	return r.cost()
}

// sendControl sends a ping or a lane's credit. The congestion limit holds neither back.
func (n *Node) sendControl(now Time, p *peer, k kind, l *lane) {
	e := n.records.get()
	e.item = record{kind: k, lane: l}
	h := p.header(k)
	h.number, h.urgent = p.launch(now, e), k == kindPing
	if l != nil {
		h.lane, h.offset = l.id, l.granted
	}
	n.emit(p, p.route.addr, h, 0)
}

// launch numbers a packet and puts it in flight.
func (p *peer) launch(now Time, e *entry[record]) uint32 {
	if p.congestion.used == 0 {
		p.unasked = 0
		if !p.stalled {
			p.progress = now
		}
	}
	e.item.number, e.item.sentAt = p.number, now
	p.number++
	p.lastSent = now
	p.congestion.take(e.item.cost())
	p.flight.push(e)
	return e.item.number
}

// header begins a packet, which pays the acknowledgement that the peer is owed.
func (p *peer) header(k kind) header {
	p.ackAt = Never
	return header{kind: k, ack: p.arrived}
}

// emit sends a packet that carries no data.
func (n *Node) emit(p *peer, to netip.AddrPort, h header, padding int) {
	packet := n.cfg.Network.Packet(to, overhead+padding)
	clear(payloadOf(packet))
	n.seal(p, &h, packet)
}
