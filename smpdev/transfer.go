package smpdev

import (
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// shareFrom is the size from which a second core saves more than inviting it costs.
	shareFrom = 32 << 10
	// wakeFrom is the size from which that holds even for a rank that is parked.
	wakeFrom = 1 << 20
	// maxPiece bounds how long one rank may be left copying alone at the end.
	maxPiece = 256 << 10
)

// move copies a matched message and finishes both requests. other is the rank
// that did not make the match, and may be waiting. With more, the caller has
// other things to do, and a large copy is left to that rank or a free core.
func (d *device) move(send, recv *xdev.Request, other *rank, more bool) {
	size := send.Buffer.Len
	if !recv.Accept(&send.Envelope, size) {
		send.Finish(nil)
		return
	}
	weight := size
	if send.Buffer.Layout != nil || recv.Buffer.Layout != nil {
		weight *= 8 // a layout may use one word of each cache line
	}
	if !d.spins || weight < shareFrom {
		xdev.Copy(recv.Buffer, send.Buffer)
		recv.Finish(nil)
		send.Finish(nil)
		return
	}
	from, to := send.Endpoint().Rank(), send.Peer
	self := d.rank(from + to - other.endpoint.Rank())
	t := transfers.Get().(*transfer)
	t.send, t.recv = send, recv
	t.piece = min(maxPiece, (size/2+63)&^63)
	pieces := (size + t.piece - 1) / t.piece
	t.unfinished.Store(int64(pieces))
	t.front.Store(d.rank(min(from, to)))
	t.unclaimed.Store(uint64(pieces))
	other.help.Store(t)
	if weight >= wakeFrom {
		send.Nudge()
		recv.Nudge()
	}
	if more && size >= wakeFrom && !other.copying.Load() && self != other {
		self.help.Store(t)
		if !t.joined(pieces) {
			go t.work(other)
		}
		return
	}
	t.work(self)
}

// A transfer is a copy cut into pieces that two ranks claim from opposite ends.
// The lower rank always starts at the front, so each keeps its half in its cache.
//
// A rank may hold a pointer to a transfer that has ended, or been reused. It
// reads the plain fields only after claiming a piece, so then it either does
// nothing or helps with another copy.
type transfer struct {
	unclaimed  atomic.Uint64 // pieces from the high half's value up to the low half's
	unfinished atomic.Int64
	front      atomic.Pointer[rank]
	send, recv *xdev.Request
	piece      int
}

var transfers = race.Pool{New: func() any { return new(transfer) }}

func (t *transfer) work(worker *rank) {
	for {
		span := t.unclaimed.Load()
		low, high := span>>32, span&(1<<32-1)
		if low == high {
			return
		}
		index, rest := high-1, span-1
		if t.front.Load() == worker {
			index, rest = low, span+1<<32
		}
		if !t.unclaimed.CompareAndSwap(span, rest) {
			continue
		}
		send, recv, at := t.send, t.recv, int(index)*t.piece
		n := min(t.piece, send.Buffer.Len-at)
		xdev.Copy(recv.Buffer.Slice(at, n), send.Buffer.Slice(at, n))
		if t.unfinished.Add(-1) == 0 {
			t.send, t.recv = nil, nil
			recv.Finish(nil)
			send.Finish(nil)
			transfers.Put(t)
			return
		}
	}
}

// joined reports whether somebody claims a piece at once, as a rank that is
// polling does. Whoever claims one goes on until none is left.
func (t *transfer) joined(pieces int) bool {
	for start := wait.Now(); wait.Now()-start < 2*time.Microsecond; {
		if t.unclaimed.Load() != uint64(pieces) {
			return true
		}
	}
	return false
}
