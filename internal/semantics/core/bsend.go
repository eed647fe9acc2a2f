package core

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// BsendOverhead is what each pending buffered send counts for, beyond its bytes.
	BsendOverhead = 512
	// defaultAttached is the limit for buffered sends without BufferAttach.
	defaultAttached = 1 << 30
)

// bufferedSends are a rank's buffered sends whose copies are still needed.
type bufferedSends struct {
	mu       sync.Mutex // guards all fields
	pending  []*xdev.Request
	used     int
	limit    int
	attached bool
	sweepAt  int   // the length of pending at which to look for finished ones
	err      error // of a finished one, not yet reported
}

// BufferAttach sets how many bytes the rank's pending buffered sends may hold.
func (c *Comm) BufferAttach(size int) error {
	err := c.Usable()
	if err == nil && size < 0 {
		err = fmt.Errorf("%w: the size is %d", datatype.ErrCount, size)
	}
	if err != nil {
		return c.Fail("BufferAttach", err)
	}
	b := &c.owner.buffered
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit, b.attached = size, true
	return nil
}

// BufferDetach waits until the rank's buffered sends have left, reports any
// that failed, and restores the default limit.
func (c *Comm) BufferDetach() error {
	if err := c.Usable(); err != nil {
		return c.Fail("BufferDetach", err)
	}
	b := &c.owner.buffered
	pending := c.owner.PendingBsends()
	for i := range pending {
		if xdev.WaitAny(pending[i:i+1], c.cancel) < 0 {
			return c.Fail("BufferDetach", xdev.ErrCancelled)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweepLocked()
	err := b.err
	b.attached, b.err = false, nil
	return c.Fail("BufferDetach", err)
}

// PendingBsends returns the rank's buffered sends that were not yet seen to finish.
func (r *Rank) PendingBsends() []*xdev.Request {
	r.buffered.mu.Lock()
	defer r.buffered.mu.Unlock()
	return slices.Clone(r.buffered.pending)
}

// send starts a send that needs data no longer. Requests are left to the collector,
// since BufferDetach may be waiting on them.
func (b *bufferedSends) send(e *xdev.Endpoint, to int, env *xdev.Envelope, data *xdev.Buffer) error {
	if data.Layout == nil && e.TrySend(to, env, data.Data, false) { // the device's copy will do
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	cost, limit := data.Len+BsendOverhead, defaultAttached
	if b.attached {
		limit = b.limit
	}
	if len(b.pending) >= b.sweepAt || b.used+cost > limit {
		b.sweepLocked()
	}
	if err := b.err; err != nil {
		b.err = nil
		return fmt.Errorf("an earlier buffered send failed: %w", err)
	}
	if b.used+cost > limit {
		return fmt.Errorf("%w: buffered sends would hold %d bytes, of %d allowed; raise that with BufferAttach", xdev.ErrLimit, b.used+cost, limit)
	}
	block, err := mpjbuf.Alloc(data.Len) // unlike heap memory, a reused block needs no clearing
	if err != nil {
		return err
	}
	held := xdev.Contiguous(block.Bytes())
	xdev.Copy(held, *data)
	r := p2p.Fill(e.NewRequest(), to, env, &held, p2p.Options{Then: func(r *xdev.Request) {
		block.Free()
		r.Nudge() // BufferDetach may be waiting for r
	}})
	if e.Send(r); r.Done() {
		return r.Err()
	}
	b.pending, b.used = append(b.pending, r), b.used+cost
	return nil
}

func (b *bufferedSends) sweepLocked() {
	b.pending = slices.DeleteFunc(b.pending, func(r *xdev.Request) bool {
		if !r.Done() {
			return false
		}
		if b.used -= r.Buffer.Len + BsendOverhead; b.err == nil && !errors.Is(r.Err(), xdev.ErrRevoked) {
			b.err = r.Err()
		}
		return true
	})
	b.sweepAt = 2 * len(b.pending)
}
