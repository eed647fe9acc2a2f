package mpi

import (
	"errors"
	"fmt"
	"slices"
	"sync"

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

// BufferAttach sets how many bytes the calling rank's pending buffered sends may
// hold, on all communicators. Past that, a buffered send is [ErrLimit]. Memory is
// taken only as needed, so the call is optional: the default is 1 GiB.
func (c *Comm) BufferAttach(size int) error {
	err := c.usable()
	if err == nil && size < 0 {
		err = fmt.Errorf("%w: the size is %d", ErrCount, size)
	}
	if err != nil {
		return c.fail("BufferAttach", err)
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
	if err := c.usable(); err != nil {
		return c.fail("BufferDetach", err)
	}
	b := &c.owner.buffered
	b.mu.Lock()
	pending := slices.Clone(b.pending)
	b.mu.Unlock()
	for i := range pending {
		if xdev.WaitAny(pending[i:i+1], c.cancel) < 0 {
			return c.fail("BufferDetach", ErrCancelled)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweepLocked()
	err := b.err
	b.attached, b.err = false, nil
	return c.fail("BufferDetach", err)
}

// send starts r on a copy of its buffer. Requests are left to the collector,
// since BufferDetach may be waiting on them.
func (b *bufferedSends) send(r *xdev.Request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	cost, limit := r.Buffer.Len+BsendOverhead, defaultAttached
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
		return fmt.Errorf("%w: buffered sends would hold %d bytes, of %d allowed; raise that with BufferAttach", ErrLimit, b.used+cost, limit)
	}
	r.Buffer = snapshot(r.Buffer)
	if r.Endpoint().Send(r); r.Done() {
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
		if b.used -= r.Buffer.Len + BsendOverhead; b.err == nil && !errors.Is(r.Err(), ErrRevoked) {
			b.err = r.Err()
		}
		return true
	})
	b.sweepAt = 2 * len(b.pending)
}
