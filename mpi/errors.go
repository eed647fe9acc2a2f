package mpi

import (
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors, for errors.Is. A call that fails on its own arguments
// has done nothing, and its communicator stays usable.
var (
	// ErrTruncate: the message is longer than the buffer. It is consumed, and the buffer is untouched.
	ErrTruncate = xdev.ErrTruncate
	// ErrType: the element type holds pointers, or is not the one that was sent.
	ErrType = datatype.ErrType
	// ErrRank: a rank or root is not in the communicator.
	ErrRank = core.ErrRank
	// ErrTag: a tag is negative.
	ErrTag = core.ErrTag
	// ErrCount: a length, count or displacement does not fit.
	ErrCount = datatype.ErrCount
	// ErrBuffer: buffers overlap, other than in place.
	ErrBuffer = core.ErrBuffer
	// ErrComm: the communicator is nil, freed, busy, or of the wrong kind for the call.
	ErrComm = core.ErrComm
	// ErrArg: some other argument is wrong.
	ErrArg = core.ErrArg
	// ErrMismatch: the ranks disagree on a collective, or its root, operation, type or count.
	ErrMismatch = xdev.ErrMismatch
	// ErrCancelled: [Request.Cancel] or a context ended the operation before it matched.
	ErrCancelled = xdev.ErrCancelled
	// ErrLimit: a documented limit was reached.
	ErrLimit = xdev.ErrLimit
	// ErrProcFailed: the job is ending because a rank, process or connection failed. Under
	// -survive and [Config.Survive] it may also mean that the call needs a rank that is dead.
	ErrProcFailed = xdev.ErrProcFailed
	// ErrRevoked: some rank called [Comm.Revoke], or a collective on the communicator was
	// cancelled or failed for another reason than a death.
	ErrRevoked = xdev.ErrRevoked
	// ErrDeadlock: every rank is blocked, and no message is on its way. It ends a job
	// only under -check, [Config.Check] and mpitest; any other is reported and left running.
	ErrDeadlock = stall.ErrDeadlock
)

// fail names the rank and the call in err, which may be nil.
func (c *Comm) fail(call string, err error) error { return c.core().Fail(call, err) }

func (c *Comm) failCall(k core.Call, err error) error { return c.core().FailCall(k, err) }
