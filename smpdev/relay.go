package smpdev

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// fineRun is the length of run below which most of a cache line is not part of the message.
	fineRun = 64
	// maxRelay is the size above which the lines of such a message are in no core's cache anyway.
	maxRelay = 1 << 20
	// A relay has about this many pieces, of at least minRelayPiece bytes.
	relayPieces, minRelayPiece = 32, 2048
)

// A relay moves a matched message whose elements lie apart. The sender packs it piece by
// piece, and the receiving rank unpacks behind it when it polls. A direct copy would move a
// cache line between their cores for each element, and the program's next write would move it back.
// Contiguous data is relayed too, past the caches, while that is quicker: see stream.go.
type relay struct {
	in    *xdev.Incoming
	stage mpjbuf.Block
	next  *relay // in rank.relays
	_     cpu.CacheLinePad

	packed atomic.Uint64 // bytes in stage
	_      cpu.CacheLinePad
}

var relays = race.Pool{New: func() any { return new(relay) }}

// isFine reports whether b has a layout whose first runs are short.
func isFine(b *xdev.Buffer) bool {
	const sample = 8
	if b.Layout == nil {
		return false
	}
	runs, bytes := 0, 0
	for _, size := range b.Layout.Runs(1) {
		if runs, bytes = runs+1, bytes+size; runs == sample {
			break
		}
	}
	return bytes < runs*fineRun
}

// tryRelay ends the send and leaves the receive to its rank, or returns false and has done nothing.
func (d *device) tryRelay(in *xdev.Incoming) bool {
	if !d.spins || !in.BySender || in.Size > maxRelay || in.Stores() || in.From == in.To().Rank() {
		return false
	}
	dest := d.rank(in.To().Rank())
	if dest.sleepers.Load() != 0 || in.Context%xdev.ContextsPerGroup == xdev.ServedContext {
		return false // a parked rank does not poll, and a window's target need not
	}
	trial := d.trialOf(in)
	if trial != nil && (in.More || in.Size <= d.eagerLimit || !trial.StreamsFrom(in.Payload.Data)) || trial == nil && !isFine(&in.Payload) && !isFine(&in.Into) {
		return false
	}
	stage, err := mpjbuf.Alloc(in.Size)
	if err == nil { // or else a direct copy needs no memory
		d.relay(in, dest, stage, trial)
	}
	return err == nil
}

func (d *device) relay(in *xdev.Incoming, dest *rank, stage mpjbuf.Block, trial *raw.Trial) {
	sender, id, source := d.rank(in.From).endpoint, in.ID, in.Payload
	dest.stage(in, source, stage, trial)
	sender.Sent(id, source.Len)
}

// stage is the sender's part of a relay to the rank. With a trial it streams, and otherwise it packs.
func (to *rank) stage(in *xdev.Incoming, source xdev.Buffer, stage mpjbuf.Block, trial *raw.Trial) {
	r := relays.Get().(*relay)
	r.in, r.stage = in, stage
	spin.Release(&r.packed, 0)
	if to.push(r); trial != nil {
		stream(stage.Bytes(), source.Data, trial, &r.packed)
	} else {
		r.pack(stage.Bytes(), source)
	}
	// A rank that parks counts itself and then unpacks, so one of us sees this relay.
	if to.sleepers.Load() != 0 {
		to.unpackAll()
	}
}

func (to *rank) push(r *relay) {
	for r.next = to.relays.Load(); !to.relays.CompareAndSwap(r.next, r); {
		r.next = to.relays.Load()
	}
}

// unpackAll finishes the rank's relays, and reports whether it had any.
func (to *rank) unpackAll() bool { return to.relays.Load() != nil && to.unpackStack() }

func (to *rank) unpackStack() bool {
	for r := to.relays.Swap(nil); r != nil; {
		next := r.next
		r.unpack()
		r = next
	}
	return true
}

// pack leaves r alone after its last piece, since unpack then frees it.
func (r *relay) pack(stage []byte, source xdev.Buffer) {
	piece := max(minRelayPiece, len(stage)/relayPieces&^63)
	for at := 0; at < len(stage); at += piece {
		n := min(piece, len(stage)-at)
		raw.PrefetchAllToWrite(stage[at+n : min(at+n+piece, len(stage))])
		xdev.Copy(xdev.Contiguous(stage[at:at+n]), source.Slice(at, n))
		spin.Release(&r.packed, uint64(at+n))
	}
}

// unpack may have to wait, but only for a goroutine that is in pack, and so waits for nobody.
func (r *relay) unpack() {
	const spins = 1 << 14
	in, stage := r.in, r.stage.Bytes()
	for at, idle := 0, 0; at < len(stage); {
		if end := int(r.packed.Load()); end > at {
			in.Put(at, stage[at:end])
			at, idle = end, 0
		} else if idle++; idle > spins {
			wait.Yield()
		}
	}
	r.stage.Free()
	r.in, r.next = nil, nil
	relays.Put(r)
	in.Complete(nil)
}
