package link

const (
	// firstCredit is what a lane may send before it hears from its reader.
	firstCredit = 64 << 10
	// holdBudget is shared out as credit among a node's lanes, each of which
	// gets at least firstCredit. It bounds the bytes that wait in fragments.
	holdBudget = 128 << 20
)

// A fragment holds bytes that came early, or that the handler left.
type fragment struct {
	offset uint64
	size   int
	data   [2016]byte // with its entry, it fills one of the allocator's sizes
}

func (f *fragment) end() uint64 { return f.offset + uint64(f.size) }

// inbound is the receiving half of a lane.
type inbound struct {
	next      uint64          // offset of the first byte that the handler has not taken
	granted   uint64          // offset that the credit given reaches
	held      queue[fragment] // in order, without overlap
	stopped   bool
	creditDue bool
}

// onPacket takes any packet but the mapper's.
func (n *Node) onPacket(now Time, p *peer, h *header, payload []byte) {
	if h.ack != p.lastAck {
		n.onAck(now, p, &h.ack)
	}
	switch h.kind {
	case kindAck:
		return
	case kindBye, kindFarewell:
		n.drop(p, ErrPeerClosed)
		return
	case kindCredit:
		if l := n.lane(p, h.lane); ahead(h.offset, l.limit) > 0 {
			l.limit = l.sent + min(h.offset-l.sent, maxFlight)
		}
	case kindData:
		if room := ahead(n.lane(p, h.lane).granted, h.offset); room < int64(len(payload)) {
			n.stats.Malformed++
			return
		}
	}
	if hole := p.arrived.add(h.number); hole || h.urgent {
		p.ackAt = now
	} else {
		p.ackAt = min(p.ackAt, now+ackDelay)
	}
	n.touch(p)
	if h.kind == kindData {
		n.onData(p, n.lane(p, h.lane), h.offset, payload)
	}
}

// onData gives the handler the bytes that are next, straight from the packet,
// and holds the others. Offsets, not packet numbers, tell what is a repeat.
func (n *Node) onData(p *peer, l *lane, offset uint64, data []byte) {
	if old := ahead(l.next, offset); old > 0 {
		if old >= int64(len(data)) {
			return
		}
		offset, data = l.next, data[old:]
	}
	if offset == l.next && !l.stopped {
		data = data[n.handOver(p, l, data):]
		offset = l.next
	}
	if len(data) > 0 {
		n.hold(l, offset, data)
	}
	n.release(p, l)
}

func (n *Node) handOver(p *peer, l *lane, data []byte) int {
	taken := n.cfg.Handler.Receive(p.index, l.id, data)
	l.next += uint64(taken)
	l.stopped = taken < len(data)
	return taken
}

// hold copies into fragments the parts of data that none has yet.
func (n *Node) hold(l *lane, offset uint64, data []byte) {
	var prev *entry[fragment]
	next := l.held.first
	if last := l.held.last; last != nil && ahead(offset, last.item.offset) >= 0 {
		prev, next = last, nil
	}
	for len(data) > 0 {
		for next != nil && ahead(offset, next.item.offset) >= 0 {
			prev, next = next, next.next
		}
		step := len(data)
		if next != nil {
			step = min(step, int(next.item.offset-offset))
		}
		if prev != nil && ahead(prev.item.end(), offset) > 0 {
			step = min(step, int(prev.item.end()-offset))
		} else {
			if prev == nil || prev.item.end() != offset || prev.item.size == len(prev.item.data) {
				e := n.fragments.get()
				e.item.offset, e.item.size = offset, 0
				l.held.insert(prev, e)
				prev = e
			}
			step = copy(prev.item.data[prev.item.size:], data[:step])
			prev.item.size += step
		}
		offset, data = offset+uint64(step), data[step:]
	}
}

// release hands over the held bytes that are now next, and renews the lane's credit.
func (n *Node) release(p *peer, l *lane) {
	for !l.stopped && l.held.first != nil {
		f := &l.held.first.item
		old := ahead(l.next, f.offset)
		if old < 0 {
			break
		}
		if old < int64(f.size) {
			n.handOver(p, l, f.data[old:f.size])
		}
		if !l.stopped {
			n.fragments.put(l.held.remove(nil))
		}
	}
	left := int(l.granted - l.next)
	if left > n.cfg.MaxFlight*3/4 {
		return
	}
	if credit := max(min(holdBudget/n.lanes, n.cfg.MaxFlight), firstCredit); left <= credit*3/4 {
		l.granted, l.creditDue = l.next+uint64(credit), true
		n.touch(p)
	}
}
