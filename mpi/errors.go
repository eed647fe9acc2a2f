package mpi

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/mpjgo/mpj/internal/tools/stall"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors, for errors.Is. A call that fails on its own arguments
// has done nothing, and its communicator stays usable.
var (
	// ErrTruncate: the message is longer than the buffer. It is consumed, and the buffer is untouched.
	ErrTruncate = xdev.ErrTruncate
	// ErrType: the element type holds pointers, or is not the one that was sent.
	ErrType = mpjbuf.ErrType
	// ErrRank: a rank or root is not in the communicator.
	ErrRank = errors.New("invalid rank")
	// ErrTag: a tag is negative.
	ErrTag = errors.New("invalid tag")
	// ErrCount: a length, count or displacement does not fit.
	ErrCount = mpjbuf.ErrCount
	// ErrBuffer: buffers overlap, other than in place.
	ErrBuffer = errors.New("invalid buffer")
	// ErrComm: the communicator is nil, freed, busy, or of the wrong kind for the call.
	ErrComm = errors.New("invalid communicator")
	// ErrArg: some other argument is wrong.
	ErrArg = errors.New("invalid argument")
	// ErrMismatch: the ranks disagree on a collective, or its root, operation, type or count.
	ErrMismatch = xdev.ErrMismatch
	// ErrCancelled: [Request.Cancel] or a context ended the operation before it matched.
	ErrCancelled = xdev.ErrCancelled
	// ErrLimit: a documented limit was reached.
	ErrLimit = xdev.ErrLimit
	// ErrProcFailed: the job is ending because a rank, process or connection failed.
	ErrProcFailed = xdev.ErrProcFailed
	// ErrRevoked: a collective on the communicator was cancelled or failed, at any rank.
	ErrRevoked = xdev.ErrRevoked
	// ErrDeadlock: every rank is blocked, and no message is on its way. It ends a job
	// only under -check, [Config.Check] and mpitest; any other is reported and left running.
	ErrDeadlock = stall.ErrDeadlock
)

// fail names the rank and the call in err, which may be nil.
func (c *Comm) fail(call string, err error) error {
	if err == nil {
		return nil
	}
	err = c.explain(call, err)
	c.announce(err)
	return err
}

// announce tells the rank's watch of an error that a call is about to return.
func (c *Comm) announce(err error) {
	if c != nil && c.comm != nil && c.watch != nil {
		c.watch.failed(err)
	}
}

func (c *Comm) explain(call string, err error) error {
	if c == nil || c.comm == nil {
		return fmt.Errorf("mpi: %s: %w", call, err)
	}
	if c.ctx != nil && c.ctx.Err() != nil && (errors.Is(err, ErrCancelled) || errors.Is(err, ErrRevoked)) {
		if cause := context.Cause(c.ctx); !errors.Is(cause, c.ctx.Err()) {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		err = fmt.Errorf("%w: %w", err, c.ctx.Err())
	}
	return fmt.Errorf("mpi: rank %d: %s: %w", c.endpoint.Rank(), call, err)
}

// A call names a point-to-point call for its errors.
type call struct {
	name      string // ends in "to" or "from"
	peer, tag int
}

func (k call) String() string {
	return fmt.Sprintf("%s %s, tag %s", k.name, constantName(k.peer), constantName(k.tag))
}

func (c *Comm) failCall(k call, err error) error {
	if err == nil {
		return nil
	}
	return c.fail(k.String(), err)
}

func constantName(n int) string {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case ProcNull:
		return "ProcNull"
	case Undefined:
		return "Undefined"
	case Root:
		return "Root"
	}
	return strconv.Itoa(n)
}
