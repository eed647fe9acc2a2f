package smpdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Where a direct copy is slow, a long contiguous message is streamed: written past the caches, and
// read from there by its receiver. Up to xdev.MaxPooled the engine does that in the ring.

// trial returns the Trial of two different ranks, or nil if they have no ring.
func (d *device) trial(from, to int) *raw.Trial {
	if d.spins && from != to {
		if p := d.rank(to).rings.from[from-d.first].pair.Load(); p != nil {
			return &p.out.Trial
		}
	}
	return nil
}

// trialOf is trial, but nil unless the message could be streamed.
func (d *device) trialOf(in *xdev.Incoming) *raw.Trial {
	if in.Size <= xdev.MaxFrame || in.Size > maxRelay || in.Payload.Layout != nil || in.Into.Layout != nil || in.Stores() {
		return nil
	}
	return d.trial(in.From, in.To().Rank())
}

// SendEager streams a message whether or not its receive is posted.
func (d *device) SendEager(r *xdev.Request) bool {
	from, dest, size := r.Endpoint().Rank(), d.rank(r.Peer), r.Buffer.Len
	if size <= xdev.MaxPooled || size > maxRelay || r.Buffer.Layout != nil || r.Given || r.Context%xdev.ContextsPerGroup == xdev.ServedContext {
		return false
	}
	trial := d.trial(from, r.Peer)
	if trial == nil || dest.sleepers.Load() != 0 || !trial.StreamsFrom(r.Buffer.Data) || !d.budget.Take(xdev.Cost(size)) {
		return false
	}
	d.drain(from, dest)
	switch in := dest.endpoint.Expect(&r.Envelope, size, d.budget); {
	case in.Stores():
		stream(in.Into.Data, r.Buffer.Data, trial, new(atomic.Uint64))
		in.Complete(nil)
	case in.Into.Len == 0: // its receive has failed
		in.Complete(nil)
	default:
		if stage, err := mpjbuf.Alloc(size); err == nil {
			dest.stage(in, r.Buffer, stage, trial)
		} else {
			in.Put(0, r.Buffer.Data[:size])
			in.Complete(nil)
		}
	}
	r.Finish(nil)
	return true
}

// stream fills stage, and keeps in done how far it has come. It leaves done alone after the last piece.
func stream(stage, source []byte, trial *raw.Trial, done *atomic.Uint64) {
	const piece = 32 << 10 // each ends in a fence
	start := wait.Now()
	for at := 0; at < len(stage); at += piece {
		end := min(at+piece, len(stage))
		raw.Stream(stage[at:end], source[at:end])
		spin.Release(done, uint64(end))
	}
	trial.Took(wait.Now()-start, len(stage), true)
}
