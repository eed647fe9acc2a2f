package link

import "time"

const (
	// ackDelay is how long an acknowledgement waits for a reply to ride on.
	ackDelay = 200 * time.Microsecond
	// reorderLimit is how many later packets must arrive for one to count as lost.
	reorderLimit = 3
	// firstTimeout stands in until a round trip has been measured.
	firstTimeout = 2 * time.Millisecond
	// maxBackoff stops the doubling of timeouts: a cluster's outages are short.
	maxBackoff = 250 * time.Millisecond
	// heartbeat is how often a node that waits for credit or a reply checks that its peer lives.
	heartbeat = time.Second
	// byeTries is how often a closing node repeats itself. It cannot wait for
	// certainty, since the peer may have answered and gone.
	byeTries = 8
)

// rtt estimates the round trip as RFC 6298 does. Samples include the time that
// the peer took to look at its socket, as the timeout must.
type rtt struct{ smooth, deviation time.Duration }

func (r *rtt) sample(d time.Duration) {
	if r.smooth == 0 {
		r.smooth, r.deviation = d, d/2
		return
	}
	r.deviation += ((r.smooth - d).Abs() - r.deviation) / 4
	r.smooth += (d - r.smooth) / 8
}

// timeout returns how long to wait for an answer after so many waits in vain.
func (r *rtt) timeout(backoff int) time.Duration {
	d := firstTimeout
	if r.smooth > 0 {
		d = r.smooth + max(4*r.deviation, ackDelay/2) + ackDelay
	}
	return min(d<<min(backoff, 10), maxBackoff)
}

// onAck settles the packets in flight up to the largest that a acknowledges.
func (n *Node) onAck(now Time, p *peer, a *ack) {
	if a.runs[0] == 0 || int32(a.largest-p.number) >= 0 {
		return
	}
	p.lastAck = *a
	var prev *entry[record]
	var largeLost, largeArrived bool
	for e := p.flight.first; e != nil && int32(a.largest-e.item.number) >= 0; {
		r, next := &e.item, e.next
		large := overhead+r.size > baseSize
		switch {
		case a.has(r.number):
			largeArrived = largeArrived || large
			if r.number == a.largest {
				p.rtt.sample(now - r.sentAt)
			}
			n.onArrived(now, p, p.flight.remove(prev))
		case a.largest-r.number >= reorderLimit || now-r.sentAt > p.rtt.smooth*9/8+ackDelay:
			largeLost = largeLost || large
			n.onLost(p, p.flight.remove(prev))
		default:
			prev = e
		}
		e = next
	}
	p.route.judgeSize(largeArrived, largeLost)
	if p.congestion.used == 0 { // only pings are left, and have nothing to find out
		for p.flight.first != nil {
			n.records.put(p.flight.remove(nil))
		}
	}
	n.touch(p)
}

func (n *Node) onArrived(now Time, p *peer, e *entry[record]) {
	r := e.item
	n.records.put(e)
	p.congestion.arrived(r.cost(), r.number, p.route.size)
	if !p.leaving {
		p.backoff = 0
	}
	if r.kind != kindPing {
		p.progress, p.stalled = now, false
	}
	if r.kind != kindData {
		return
	}
	r.message.unacked -= r.size
	for q := &r.lane.queued; q.first != nil && q.first.item.unacked == 0; {
		m := q.remove(nil)
		cookie := m.item.Cookie
		m.item = message{}
		n.messages.put(m)
		p.messages--
		n.cfg.Handler.Sent(p.index, cookie, nil)
	}
}

func (n *Node) onLost(p *peer, e *entry[record]) {
	r := &e.item
	if r.kind != kindPing {
		p.congestion.lost(r.cost(), r.number, p.number, p.route.size)
	}
	if r.kind == kindData {
		r.lane.lost.push(e)
		return
	}
	if r.kind == kindCredit {
		r.lane.creditDue = true
	}
	n.records.put(e)
}

// waiting reports whether the peer owes an answer.
func (p *peer) waiting() bool {
	return p.congestion.used > 0 || p.leaving || p.calling && !p.route.found()
}

// retryAt returns when to stop waiting for an answer, or to ask for one.
func (p *peer) retryAt() Time {
	switch {
	case p.waiting():
		return p.lastSent + p.rtt.timeout(p.backoff)
	case p.busy() && p.route.found():
		return p.lastSent + heartbeat
	}
	return Never
}

func (n *Node) deadline(p *peer) Time {
	switch {
	case p.down != nil:
		return Never
	case !p.route.found():
		return p.retryAt()
	}
	return min(p.retryAt(), p.ackAt)
}

// onTimer runs at a peer's deadline, or before. A timeout sends no data and
// leaves the congestion limit alone, since the peer may only be busy: it sends a ping,
// whose acknowledgement shows what was lost.
func (n *Node) onTimer(now Time, p *peer) {
	n.touch(p)
	if p.down != nil || now < p.retryAt() {
		return
	}
	if !p.waiting() {
		p.lanes[0].creditDue = true // any packet that must be acknowledged will do
		return
	}
	n.stats.Timeouts++
	p.progress += now - p.retryAt() // a node that was itself suspended blames nobody for that time
	p.backoff++
	p.stalled, p.lastSent = true, now
	silence := now - p.progress
	switch {
	case n.closing && !p.busy() && p.backoff > byeTries:
		n.drop(p, ErrPeerClosed)
		return
	case silence > n.cfg.Timeout && n.cfg.Silent == nil:
		n.drop(p, ErrUnreachable)
		return
	case silence > n.cfg.Timeout:
		n.cfg.Silent(p.index, silence)
	}
	if !p.route.found() || p.backoff >= seekBackoff && silence >= seekSilence {
		n.seek(p, true)
	}
	if !p.route.found() {
		return
	}
	for range min(p.backoff, 2) {
		if p.leaving {
			n.emit(p, p.route.addr, p.header(kindBye), 0)
		} else {
			n.sendControl(now, p, kindPing, nil)
		}
	}
}
