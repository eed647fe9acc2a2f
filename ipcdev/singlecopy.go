package ipcdev

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/fifo"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// A single copy is cut into pieces, which the two processes claim from opposite
// ends: the receiver reads its pieces from the sender's buffer, and the sender
// writes its own to the receiver's. So either finishes the copy if the other is
// busy. The lower process starts at the front, and each keeps its half in its cache.
//
// A link has one single copy under way in each direction. If the kernel refuses
// a piece, the message starts again through the ring, and so do all later ones.

const (
	// singleCopyFrom is the size from which the system calls cost less than the ring's second copy.
	singleCopyFrom = 32 << 10
	// maxPiece bounds how long one process may be left copying alone at the end.
	maxPiece = 512 << 10
	// codeFailed, in a frame of kindWrote, says that the kernel refused a piece.
	codeFailed = 1
)

// A span is the unclaimed pieces of a single copy: 16 bits that number the copy,
// and 24 each for the first piece and for the one after the last.
type span uint64

const maxPieces = 1<<24 - 1

func newSpan(turn uint16, pieces int) span { return span(uint64(turn)<<48 | uint64(pieces)) }

func (s span) turn() uint16 { return uint16(s >> 48) }
func (s span) low() int     { return int(s >> 24 & maxPieces) }
func (s span) high() int    { return int(s & maxPieces) }

// cut returns the size and number of a message's pieces.
func cut(size int) (piece, pieces int) {
	const page = 4 << 10
	piece = max(min(maxPiece, (size/2+page-1)&^(page-1)), size/maxPieces+1)
	return piece, (size-1)/piece + 1
}

// A claimant is one process's part in a single copy.
type claimant struct {
	turn    uint16
	buffer  []byte  // its own
	address uintptr // of the other's
	front   bool
	claimed int
	failed  bool // the kernel refused a piece
}

// claim takes a piece, and returns it and its place in the other process, or nil
// if none is left. last says that none is left now.
func (c *claimant) claim(word *atomic.Uint64) (local []byte, remote uintptr, last bool, err error) {
	piece, pieces := cut(len(c.buffer))
	for {
		s := span(word.Load())
		if s.turn() != c.turn || s.low() == s.high() {
			return nil, 0, true, nil
		}
		index, rest, own := s.high()-1, s-1, pieces-s.high()
		if c.front {
			index, rest, own = s.low(), s+1<<24, s.low()
		}
		if s.low() > s.high() || s.high() > pieces || own != c.claimed {
			return nil, 0, true, xdev.ErrDamaged
		}
		if word.CompareAndSwap(uint64(s), uint64(rest)) {
			c.claimed++
			at := index * piece
			return c.buffer[at:][:min(piece, len(c.buffer)-at)], c.address + uintptr(at), rest.low() == rest.high(), nil
		}
	}
}

// A pull is the receiver's part. Once it has begun, link.reading guards it.
type pull struct {
	claimant
	in        *xdev.Incoming
	exhausted bool // no piece is unclaimed
	written   int  // pieces that the sender says it has dealt with
}

// A share is the sender's part.
type share struct {
	claimant
	from *xdev.Endpoint
	to   int
	id   uint64
}

// Pull implements xdev.Link.
func (d *device) Pull(in *xdev.Incoming) bool {
	if in.Size < singleCopyFrom || in.Address == 0 || in.Into.Layout != nil || in.Stores() {
		return false
	}
	l := d.linkTo(in.From)
	if l.mu.Lock(); l.ringOnly || l.err != nil {
		l.mu.Unlock()
		return false
	}
	if l.pulls.Push(&pull{in: in}); l.pulls.Len() == 1 {
		l.beginPullLocked()
	}
	l.flushAndUnlock()
	d.watched.Add(l)
	return true
}

// answerLocked queues a frame for the sender of in. The caller goes on to flushAndUnlock.
func (l *link) answerLocked(kind uint8, in *xdev.Incoming, c control) {
	c.id, c.from = in.ID, uint32(in.To().Rank())
	l.queue.Push(pending{kind: kind, to: in.From, control: c})
}

// beginPullLocked asks the sender to take part. That frame wakes the sender if need
// be, and its answer wakes this process, so the copy ends even if no rank polls.
func (l *link) beginPullLocked() {
	p := *l.pulls.First()
	buffer := p.in.Into.Data
	l.turn++
	p.claimant = claimant{turn: l.turn, buffer: buffer, address: uintptr(p.in.Address), front: l.device.job.Process <= l.peer}
	_, pieces := cut(len(buffer))
	l.inCopy.unclaimed.Store(uint64(newSpan(l.turn, pieces)))
	l.answerLocked(kindShare, p.in, control{size: uint64(len(buffer)), address: uint64(raw.Address(buffer)), code: uint32(l.turn)})
	l.copying.Store(true)
}

// askedToShare handles that request. It and the rest of this file run under link.reading.
func (l *link) askedToShare(from *xdev.Endpoint, c *control) error {
	source, ok := from.Payload(int(c.from), c.id)
	if !ok || source.Layout != nil || c.size != uint64(source.Len) || c.size < singleCopyFrom || l.sharing != nil {
		return xdev.ErrDamaged
	}
	l.sharing = &share{from: from, to: int(c.from), id: c.id, claimant: claimant{
		turn: uint16(c.code), buffer: source.Data[:c.size], address: uintptr(c.address), front: l.device.job.Process < l.peer,
	}}
	l.copying.Store(true)
	return nil
}

// copyPiece copies one piece. It reads before it writes: a process that has
// read its own messages' bytes has them in its cache.
func (l *link) copyPiece() error {
	l.mu.Lock()
	var p *pull
	if l.pulls.Len() > 0 && !(*l.pulls.First()).exhausted {
		p = *l.pulls.First()
	} else if l.sharing == nil {
		l.copying.Store(false)
	}
	l.mu.Unlock()
	switch {
	case p != nil:
		return l.readPiece(p)
	case l.sharing != nil:
		return l.writePiece(l.sharing)
	}
	return nil
}

var errPeerFailed = errors.New("it has ended in the middle of a message")

func (l *link) readPiece(p *pull) error {
	local, remote, last, err := p.claim(&l.inCopy.unclaimed)
	if err != nil {
		return err
	}
	if local != nil && !p.failed {
		p.failed = l.device.host.ReadFrom(l.peer, remote, local) != nil
		// The swap, unlike a load, is ordered after the kernel's reads on every processor.
		if !l.inCopy.closed.CompareAndSwap(0, 0) {
			return errPeerFailed // its rank may have reused the buffer
		}
	}
	if p.exhausted = last; !last {
		return nil
	}
	// What is not this process's must be the sender's, or nobody would ever copy it.
	_, pieces := cut(len(p.buffer))
	s := span(l.inCopy.unclaimed.Load())
	if s.turn() != p.turn || s.low() != s.high() || p.front && s.low() != p.claimed || !p.front && s.high() != pieces-p.claimed {
		return xdev.ErrDamaged
	}
	l.endPullIfWhole(p)
	return nil
}

func (l *link) writePiece(s *share) error {
	local, remote, last, err := s.claim(&l.outCopy.unclaimed)
	if err != nil {
		return err
	}
	if local != nil && !s.failed {
		s.failed = !l.announceWrite(local) || l.device.host.WriteTo(l.peer, remote, local, &l.outCopy.source) != nil
		l.outCopy.copying.Store(0)
	}
	if !last {
		return nil
	}
	if l.sharing = nil; s.claimed == 0 {
		return nil
	}
	wrote := control{id: s.id, size: uint64(s.claimed), from: uint32(s.from.Rank())}
	if s.failed {
		wrote.code = codeFailed
	}
	l.mu.Lock()
	l.queue.Push(pending{kind: kindWrote, to: s.to, control: wrote})
	l.flushAndUnlock()
	if _, pieces := cut(len(s.buffer)); s.claimed == pieces && !s.failed { // then the receiver sends no End
		s.from.Sent(s.id, len(s.buffer))
	}
	return nil
}

// announceWrite reports whether the receiver still takes pieces. See stopPeersWrites.
func (l *link) announceWrite(piece []byte) bool {
	l.outCopy.source.Set(piece)
	l.outCopy.copying.Store(1)
	return l.inCopy.closed.Load() == 0
}

// stopPeersWrites returns once the peer can no longer write to this process's buffers.
//
// The peer announces a piece and then reads closed, which the caller has set, so it begins
// none that is not seen here. A piece that it has announced is either revoked before the
// system call or copied by it, and a peer that is stopped or has closed is not in that call.
func (l *link) stopPeersWrites() {
	peer, host := l.inCopy, l.device.host
	peer.source.Revoke()
	for pause := 50 * time.Microsecond; peer.copying.Load() != 0 && peer.closed.Load() == 0 && !host.Gone(l.peer) && !host.Stopped(l.peer); {
		time.Sleep(pause)
		pause = min(2*pause, 100*time.Millisecond)
	}
}

func (l *link) peerWrote(c *control) error {
	l.mu.Lock()
	var p *pull
	if l.pulls.Len() > 0 {
		p = *l.pulls.First()
	}
	l.mu.Unlock()
	if p == nil || p.in.ID != c.id || p.in.From != int(c.from) {
		return xdev.ErrDamaged
	}
	// The sender says this only when no piece is left.
	p.written, p.exhausted, p.failed = int(c.size), true, p.failed || c.code == codeFailed
	if !l.endPullIfWhole(p) {
		return xdev.ErrDamaged
	}
	return nil
}

// endPullIfWhole ends the first single copy if both sides have dealt with their pieces, and begins the next.
func (l *link) endPullIfWhole(p *pull) bool {
	if _, pieces := cut(len(p.buffer)); p.claimed+p.written != pieces {
		return false
	}
	l.mu.Lock()
	if p.failed {
		given := l.pulls
		l.pulls, l.ringOnly = fifo.Queue[*pull]{}, true
		for l.mu.Unlock(); given.Len() > 0; {
			given.Pop().in.Ask()
		}
		return true
	}
	if l.pulls.Pop(); p.claimed > 0 {
		l.answerLocked(uint8(xdev.End), p.in, control{})
	}
	if l.pulls.Len() > 0 {
		l.beginPullLocked()
	}
	l.flushAndUnlock()
	p.in.Complete(nil)
	return true
}
