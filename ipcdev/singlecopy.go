package ipcdev

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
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

func newSpan(turn uint64, pieces int) span { return span(turn<<48 | uint64(pieces)) }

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
			return nil, 0, true, errDamaged
		}
		if word.CompareAndSwap(uint64(s), uint64(rest)) {
			c.claimed++
			at := index * piece
			return c.buffer[at:][:min(piece, len(c.buffer)-at)], c.address + uintptr(at), rest.low() == rest.high(), nil
		}
	}
}

// A pull is the receiver's part. After pullLocked, the read lock guards it.
type pull struct {
	claimant
	exhausted bool // no piece is unclaimed
	written   int  // pieces that the sender says it has dealt with
}

// A share is the sender's part.
type share struct {
	claimant
	out *outgoing
}

// pullLocked lists a single copy, and begins it if it is the only one.
func (l *link) pullLocked(in *incoming) {
	if l.pulls.push(in); l.pulls.len() == 1 {
		l.beginPullLocked()
	}
}

// beginPullLocked asks the sender to take part. That frame wakes the sender if need
// be, and its answer wakes this process, so the copy ends even if no rank polls.
func (l *link) beginPullLocked() {
	in := *l.pulls.first()
	buffer := in.request.Buffer.Data[:in.Size]
	l.turn++
	in.pull.claimant = claimant{turn: uint16(l.turn), buffer: buffer, address: uintptr(in.address), front: l.device.job.Process <= l.peer}
	_, pieces := cut(in.Size)
	l.in.header.unclaimed.Store(uint64(newSpan(l.turn, pieces)))
	l.controlLocked(kindShare, control{id: in.id, size: uint64(in.Size), address: uint64(raw.Address(buffer)), code: l.turn})
	l.copying.Store(true)
}

// askedToShare handles that request. It and the rest of this file run under the read lock.
func (l *link) askedToShare(c *control) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	out := l.outgoing[c.id]
	if out == nil || out.cleared || out.request.Buffer.Layout != nil || c.size != uint64(out.request.Buffer.Len) || c.size < singleCopyFrom || l.sharing != nil {
		return errDamaged
	}
	l.sharing = &share{out: out, claimant: claimant{
		turn: uint16(c.code), buffer: out.request.Buffer.Data[:c.size], address: uintptr(c.address), front: l.device.job.Process < l.peer,
	}}
	l.copying.Store(true)
	return nil
}

// copyPiece copies one piece. It reads before it writes: a process that has
// read its own messages' bytes has them in its cache.
func (l *link) copyPiece() error {
	l.mu.Lock()
	var in *incoming
	if l.pulls.len() > 0 && !(*l.pulls.first()).pull.exhausted {
		in = *l.pulls.first()
	} else if l.sharing == nil {
		l.copying.Store(false)
	}
	l.mu.Unlock()
	switch {
	case in != nil:
		return l.readPiece(in)
	case l.sharing != nil:
		return l.writePiece(l.sharing)
	}
	return nil
}

var errPeerFailed = errors.New("it has ended in the middle of a message")

func (l *link) readPiece(in *incoming) error {
	p := &in.pull
	local, remote, last, err := p.claim(&l.in.header.unclaimed)
	if err != nil {
		return err
	}
	if local != nil && !p.failed {
		p.failed = l.device.host.ReadFrom(l.peer, remote, local) != nil
		// The swap, unlike a load, is ordered after the kernel's reads on every processor.
		if !l.in.header.closed.CompareAndSwap(0, 0) {
			return errPeerFailed // its rank may have reused the buffer
		}
	}
	if p.exhausted = last; !last {
		return nil
	}
	// What is not this process's must be the sender's, or nobody would ever copy it.
	_, pieces := cut(in.Size)
	s := span(l.in.header.unclaimed.Load())
	if s.turn() != p.turn || s.low() != s.high() || p.front && s.low() != p.claimed || !p.front && s.high() != pieces-p.claimed {
		return errDamaged
	}
	l.endPullIfWhole(in)
	return nil
}

func (l *link) writePiece(s *share) error {
	local, remote, last, err := s.claim(&l.out.header.unclaimed)
	if err != nil {
		return err
	}
	if local != nil && !s.failed {
		s.failed = !l.announceWrite(local) || l.device.host.WriteTo(l.peer, remote, local, &l.out.header.source) != nil
		l.out.header.copying.Store(0)
	}
	if !last {
		return nil
	}
	if l.sharing = nil; s.claimed == 0 {
		return nil
	}
	wrote := control{id: s.out.id, size: uint64(s.claimed)}
	_, pieces := cut(len(s.buffer))
	alone := s.claimed == pieces && !s.failed // then the receiver sends no kindFinished
	l.mu.Lock()
	if s.failed {
		wrote.code = codeFailed
	} else if alone {
		delete(l.outgoing, s.out.id)
	}
	l.controlLocked(kindWrote, wrote)
	l.flushAndUnlock()
	if alone {
		s.out.request.Finish(nil)
	}
	return nil
}

// announceWrite reports whether the receiver still takes pieces. See stopPeersWrites.
func (l *link) announceWrite(piece []byte) bool {
	l.out.header.source.Set(piece)
	l.out.header.copying.Store(1)
	return l.in.header.closed.Load() == 0
}

// stopPeersWrites returns once the peer can no longer write to this process's buffers.
//
// The peer announces a piece and then reads closed, which the caller has set, so it begins
// none that is not seen here. A piece that it has announced is either revoked before the
// system call or copied by it, and a peer that is stopped or has closed is not in that call.
func (l *link) stopPeersWrites() {
	peer, host := l.in.header, l.device.host
	peer.source.Revoke()
	for pause := 50 * time.Microsecond; peer.copying.Load() != 0 && peer.closed.Load() == 0 && !host.Gone(l.peer) && !host.Stopped(l.peer); {
		time.Sleep(pause)
		pause = min(2*pause, 100*time.Millisecond)
	}
}

func (l *link) peerWrote(c *control) error {
	l.mu.Lock()
	var in *incoming
	if l.pulls.len() > 0 {
		in = *l.pulls.first()
	}
	l.mu.Unlock()
	if in == nil || in.id != c.id {
		return errDamaged
	}
	// The sender says this only when no piece is left.
	p := &in.pull
	p.written, p.exhausted, p.failed = int(c.size), true, p.failed || c.code == codeFailed
	if !l.endPullIfWhole(in) {
		return errDamaged
	}
	return nil
}

// endPullIfWhole ends the first single copy if both sides have dealt with their pieces, and begins the next.
func (l *link) endPullIfWhole(in *incoming) bool {
	p, r := &in.pull, in.request
	if _, pieces := cut(in.Size); p.claimed+p.written != pieces {
		return false
	}
	l.mu.Lock()
	l.pulls.pop()
	switch {
	case p.failed:
		l.ringOnly = true
		for in.clearToSendLocked(); l.pulls.len() > 0; l.pulls.pop() {
			(*l.pulls.first()).clearToSendLocked()
		}
	case p.claimed == 0:
		delete(l.incoming, in.id)
	default:
		in.endLocked(nil)
	}
	if l.pulls.len() > 0 {
		l.beginPullLocked()
	}
	l.flushAndUnlock()
	if !p.failed {
		r.Finish(nil)
	}
	return true
}
