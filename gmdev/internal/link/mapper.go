package link

import (
	"net/netip"
	"time"
)

const (
	// baseSize is the packet that fits every path: IPv6's least MTU, less headers.
	baseSize = 1280 - 48
	// A route is in doubt after this many timeouts in a row and this much silence.
	seekBackoff = 4
	seekSilence = 10 * time.Millisecond
	// blackHoleLimit is how many acknowledgements in a row may report large
	// packets lost, and none arrived, before the path's MTU is measured again.
	blackHoleLimit = 6
	// maxGrowWait is the longest pause between tries of a larger packet.
	maxGrowWait = 30 * time.Second
)

// A route is the address at which a peer is reached, and the largest packet
// known to get there. The mapper probes all of a peer's addresses, at first
// contact and when the peer falls silent, and takes the first that answers.
type route struct {
	addr    netip.AddrPort
	index   uint8 // of addr in the peer's card
	seeking bool
	round   uint32 // of the latest probes for an address; older echoes prove little
	since   uint32 // the round at which seeking began

	size        int
	largeLosses int
	growAt      Time
	growWait    time.Duration
}

func (r *route) found() bool { return r.size > 0 }

func (r *route) resetSize() {
	r.size, r.largeLosses, r.growAt, r.growWait = baseSize, 0, 0, 0
}

func (r *route) judgeSize(largeArrived, largeLost bool) {
	if largeArrived {
		r.largeLosses = 0
	} else if largeLost {
		if r.largeLosses++; r.largeLosses >= blackHoleLimit {
			r.resetSize()
		}
	}
}

// seek probes every address of a peer, the present one first so that it wins a
// tie. With mutual set the peer does the same, for it may have nothing in
// flight by which to notice that its acknowledgements go nowhere.
func (n *Node) seek(p *peer, mutual bool) {
	r := &p.route
	r.round++
	if !r.seeking {
		r.seeking, r.since = true, r.round
	}
	addrs := n.cfg.Cards[p.index].Addrs
	for i := range addrs {
		n.probe(p, uint8((int(r.index)+i)%len(addrs)), overhead, mutual)
	}
}

func (n *Node) probe(p *peer, index uint8, size int, mutual bool) {
	h := header{kind: kindProbe, urgent: mutual, lane: index, number: p.route.round}
	n.emit(p, n.cfg.Cards[p.index].Addrs[index].AddrPort, h, size-overhead)
}

// grow tries larger packets when a lane has the data to fill them: the MTU of
// the peer's interface, and the usual ones below it.
func (n *Node) grow(now Time, p *peer, l *lane) {
	r := &p.route
	if now < r.growAt || l.end-l.sent <= uint64(r.size-overhead) {
		return
	}
	r.growWait = min(max(2*r.growWait, p.rtt.timeout(0)), maxGrowWait)
	r.growAt = now + r.growWait
	addr := n.cfg.Cards[p.index].Addrs[r.index]
	for i, mtu := range [...]int{addr.MTU, 9000, 1500, 1400} {
		if size := addr.packetSize(mtu); size > r.size && (i == 0 || mtu < addr.MTU) {
			// Sent alone, since the system refuses a whole batch for one packet too large.
			n.cfg.Network.Flush()
			n.probe(p, r.index, size, false)
			n.cfg.Network.Flush()
		}
	}
}

func (n *Node) onProbe(p *peer, h *header, from netip.AddrPort, size int) {
	n.emit(p, from, header{kind: kindEcho, lane: h.lane, number: h.number, offset: uint64(size)}, 0)
	if h.urgent {
		n.seek(p, false)
	}
}

func (n *Node) onEcho(now Time, p *peer, h *header) {
	r := &p.route
	addrs := n.cfg.Cards[p.index].Addrs
	if int(h.lane) >= len(addrs) || h.offset > maxPacket {
		n.stats.Malformed++
		return
	}
	if r.seeking && int32(h.number-r.since) >= 0 {
		r.seeking = false
		switch {
		case !r.found():
			p.backoff, p.stalled = 0, false
			r.resetSize()
		case h.lane != r.index:
			n.stats.Reroutes++
			r.resetSize()
			p.congestion.restart(p.number)
		}
		r.index, r.addr = h.lane, addrs[h.lane].AddrPort
		if p.congestion.used > 0 {
			n.sendControl(now, p, kindPing, nil)
		}
		n.touch(p)
	}
	if r.found() && h.lane == r.index {
		r.size = max(r.size, int(h.offset))
	}
}
