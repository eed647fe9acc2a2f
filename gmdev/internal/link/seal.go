package link

import (
	"net/netip"
	"slices"
)

// seal completes a packet for p whose payload is in place: it writes the nonce,
// h and the tag, and encrypts what lies between nonce and tag unless p is plain.
func (n *Node) seal(p *peer, h *header, packet []byte) {
	if !p.keyOut.covers(p.sequence) {
		p.keyOut = n.deriveKey(n.cfg.Self, p.index, p.sequence)
	}
	nonce{plain: p.plain, sequence: p.sequence, source: uint32(n.cfg.Self)}.write(packet)
	p.sequence++
	h.write(packet)
	start := sealedFrom(packet, p.plain)
	p.keyOut.Seal(packet[start:start], packet[:nonceSize], packet[start:len(packet)-tagSize], packet[nonceSize:start])
	n.stats.Sent++
}

// sealedFrom returns where a packet's encrypted part begins. In a plain packet
// that is at the tag, and the header and payload are GCM's additional data.
func sealedFrom(packet []byte, plain bool) int {
	if plain {
		return len(packet) - tagSize
	}
	return nonceSize
}

// open checks a packet, decrypts it in place, and returns its sender. If the
// packet is to be dropped, open counts it, changes no other state, and returns nil.
func (n *Node) open(from netip.AddrPort, packet []byte) *peer {
	c, ok := parseNonce(packet)
	if !ok {
		n.stats.Malformed++
		return nil
	}
	if uint64(c.source) >= uint64(len(n.peers)) || n.cfg.Cards[c.source].Addrs == nil {
		n.stats.Foreign++
		return nil
	}
	source := int(c.source)
	var k key
	if p := n.peers[source]; p != nil && p.keyIn.covers(c.sequence) {
		k = p.keyIn
	} else {
		k = n.deriveKey(source, n.cfg.Self, c.sequence)
	}
	start := sealedFrom(packet, c.plain)
	if _, err := k.Open(packet[start:start], packet[:nonceSize], packet[start:], packet[nonceSize:start]); err != nil {
		n.countWrongTag(source, from)
		return nil
	}
	p := n.peer(source)
	if !p.replays.admit(c.sequence) {
		n.stats.Replayed++
		return nil
	}
	if c.sequence == p.replays.newest { // a late packet must not bring back the last epoch's key
		p.keyIn = k
	}
	return p
}

// countWrongTag tells damage from another job's traffic by the address, since a tag cannot.
func (n *Node) countWrongTag(source int, from netip.AddrPort) {
	if slices.ContainsFunc(n.cfg.Cards[source].Addrs, func(a Addr) bool { return a.AddrPort == from }) {
		n.stats.Corrupt++
	} else {
		n.stats.Foreign++
	}
}
