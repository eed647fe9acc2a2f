package mpi

import "github.com/mpjgo/mpj/internal/semantics/core"

// BsendOverhead is what each pending buffered send counts for, beyond its bytes.
const BsendOverhead = core.BsendOverhead

// BufferAttach sets how many bytes the calling rank's pending buffered sends may
// hold, on all communicators. Past that, a buffered send is [ErrLimit]. Memory is
// taken only as needed, so the call is optional: the default is 1 GiB.
func (c *Comm) BufferAttach(size int) error { return c.core().BufferAttach(size) }

// BufferDetach waits until the rank's buffered sends have left, reports any
// that failed, and restores the default limit.
func (c *Comm) BufferDetach() error { return c.core().BufferDetach() }
