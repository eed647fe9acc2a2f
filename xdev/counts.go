package xdev

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// A Tally counts messages, and the bytes of their payloads.
type Tally struct{ Messages, Bytes int64 }

func (t *Tally) add(size int) {
	t.Messages++
	t.Bytes += int64(size)
}

func (t Tally) plus(u Tally) Tally { return Tally{t.Messages + u.Messages, t.Bytes + u.Bytes} }

// Counts are what a rank has done so far. They include the messages that collectives, windows and files are made of.
type Counts struct {
	// Sent counts a message as its send starts, and Received as a receive or a Server takes it.
	Sent, Received Tally
	// Waited is the time for which any of the rank's goroutines has waited, up to now. It leaves out each wait's first polls.
	Waited time.Duration
}

// counters has all but the messages written to a ring, which its Writer counts.
type counters struct {
	received Tally
	sent     peerTallies
	// These count what is received without the lock.
	unlockedMessages, unlockedBytes atomic.Int64
}

// Counts may be called from any goroutine, even once the process is closed.
func (e *Endpoint) Counts() Counts {
	c := Counts{Received: Tally{e.counters.unlockedMessages.Load(), e.counters.unlockedBytes.Load()}, Waited: e.waiter.Waited()}
	e.mu.Lock()
	defer e.mu.Unlock()
	c.Sent, c.Received = e.counters.sent.others, c.Received.plus(e.counters.received)
	e.visitPeersLocked(func(_ int, t Tally) { c.Sent = c.Sent.plus(t) })
	return c
}

// SentTo divides Counts' Sent by the destination's rank in the job. Beside the peers that the
// rank has a ring to, it knows only the first 256, so the tallies may add up to less.
func (e *Endpoint) SentTo() map[int]Tally {
	to := map[int]Tally{}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.visitPeersLocked(func(peer int, t Tally) { to[peer] = to[peer].plus(t) })
	return to
}

// visitPeersLocked may visit a peer twice: for its ring, and for the other messages.
func (e *Endpoint) visitPeersLocked(visit func(peer int, sent Tally)) {
	for i, r := range e.table {
		if r.out != nil && r.out.sent.Messages > 0 {
			visit(e.firstPeer+i, r.out.sent)
		}
	}
	for _, s := range e.counters.sent.slots {
		if s.Messages > 0 {
			visit(s.peer, s.Tally)
		}
	}
}

// Count adds what the rank has moved without e, as through memory that ranks share. SentTo leaves it out.
func (e *Endpoint) Count(sent, received Tally) {
	c := &e.counters
	e.mu.Lock()
	c.sent.others, c.received = c.sent.others.plus(sent), c.received.plus(received)
	e.mu.Unlock()
}

// countReceived is for a caller that does not hold the lock.
func (e *Endpoint) countReceived(size int) {
	e.counters.unlockedMessages.Add(1)
	e.counters.unlockedBytes.Add(int64(size))
}

// maxTalliedPeers keeps a rank's memory from growing with the job.
const maxTalliedPeers = 256

// peerTallies is a hash table with linear probing, at most half full. A Go map would cost a tenth of a small send.
type peerTallies struct {
	slots  []peerTally // a free one has no messages
	used   int
	others Tally // of the peers that found no room, and from Count
}

type peerTally struct {
	peer int
	Tally
}

// of returns a peer's tally, to which the caller must add a message.
func (p *peerTallies) of(peer int) *Tally {
	if len(p.slots) == 0 {
		p.slots = make([]peerTally, 4)
	}
	s := p.find(peer)
	if s.Messages > 0 {
		return &s.Tally
	}
	if p.used == maxTalliedPeers {
		return &p.others
	}
	if p.used++; 2*p.used > len(p.slots) {
		p.grow()
		s = p.find(peer)
	}
	s.peer = peer
	return &s.Tally
}

// find returns the peer's slot, or else the free one that it would take.
func (p *peerTallies) find(peer int) *peerTally {
	i, _ := bits.Mul64(uint64(peer)*goldenRatio, uint64(len(p.slots)))
	for p.slots[i].peer != peer && p.slots[i].Messages > 0 {
		i = (i + 1) & uint64(len(p.slots)-1)
	}
	return &p.slots[i]
}

func (p *peerTallies) grow() {
	old := p.slots
	p.slots = make([]peerTally, 2*len(old))
	for _, s := range old {
		if s.Messages > 0 {
			*p.find(s.peer) = s
		}
	}
}
