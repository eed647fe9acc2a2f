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

// move copies a message, and ends it at both ranks. If the rank that has made the match has other
// things to do, a large copy is left to the other, which may be waiting, or to a free core.
func (d *device) move(in *xdev.Incoming) {
	size, weight := in.Size, in.Size
	if in.Payload.Layout != nil || in.Into.Layout != nil {
		weight *= 8 // a layout may use one word of each cache line
	}
	if !d.spins || weight < shareFrom || in.Stores() || in.From == in.To().Rank() {
		d.copyPiece(in, 0, size)
		d.finish(in)
		return
	}
	from, to, more := in.From, in.To().Rank(), in.More
	self, other := d.rank(to), d.rank(from)
	if in.BySender {
		self, other = other, self
	}
	t := transfers.Get().(*transfer)
	t.device, t.in = d, in
	t.piece = min(maxPiece, (size/2+63)&^63)
	pieces := (size + t.piece - 1) / t.piece
	t.unfinished.Store(int64(pieces))
	t.front.Store(d.rank(min(from, to)))
	if weight >= wakeFrom { // now, while in cannot end; waking takes longer than what follows
		in.Nudge()
	}
	t.unclaimed.Store(uint64(pieces))
	other.help.Store(t)
	if more && size >= wakeFrom && !other.copying.Load() {
		self.help.Store(t)
		if !t.joined(pieces) {
			go t.work(other)
		}
		return
	}
	t.work(self)
}

func (d *device) finish(in *xdev.Incoming) {
	sender, id, size := d.rank(in.From).endpoint, in.ID, in.Size
	in.Complete(nil)
	sender.Sent(id, size)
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
	device     *device
	in         *xdev.Incoming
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
		d, in, at := t.device, t.in, int(index)*t.piece
		n := min(t.piece, in.Size-at)
		d.copyPiece(in, at, n)
		if t.unfinished.Add(-1) == 0 {
			t.device, t.in = nil, nil
			d.finish(in)
			transfers.Put(t)
			return
		}
	}
}

func (d *device) copyPiece(in *xdev.Incoming, at, n int) {
	if trial := d.trialOf(in); trial != nil {
		// The program pays for a part of this copy later, when it fetches the lines back.
		defer func(start time.Duration) { trial.Took((wait.Now()-start)*5/4, n, false) }(wait.Now())
	}
	if part := in.Payload.Slice(at, n); !in.Merge(at, part) {
		xdev.Copy(in.Into.Slice(at, n), part)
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
