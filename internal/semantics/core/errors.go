package core

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors that no layer below has. Package mpi describes them.
var (
	ErrRank   = errors.New("invalid rank")
	ErrTag    = errors.New("invalid tag")
	ErrBuffer = errors.New("invalid buffer")
	ErrComm   = errors.New("invalid communicator")
	ErrArg    = errors.New("invalid argument")
)

// Fail names the rank and the call in a cause, which may be nil, and shows the result to the observers.
func (c *Comm) Fail(call string, cause error) error {
	if cause == nil {
		return nil
	}
	return c.fail(call, cause)
}

func (c *Comm) fail(call string, cause error) error {
	err := c.explain(call, cause)
	c.Announce(err)
	c.exitIfFatal(err)
	return err
}

// FailCall is Fail for a point-to-point call.
func (c *Comm) FailCall(k Call, cause error) error {
	if cause == nil {
		return nil
	}
	return c.Fail(k.String(), cause)
}

func (c *Comm) explain(call string, err error) error {
	if !c.exists() {
		return fmt.Errorf("mpi: %s: %w", call, err)
	}
	if errors.Is(err, xdev.ErrDiscarded) {
		err = errFreedComm
	}
	if c.cancelled() && (errors.Is(err, xdev.ErrCancelled) || errors.Is(err, xdev.ErrRevoked)) {
		if cause := context.Cause(c.ctx); !errors.Is(cause, c.ctx.Err()) {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		err = fmt.Errorf("%w: %w", err, c.ctx.Err())
	}
	return fmt.Errorf("mpi: rank %d: %s: %w", c.endpoint.Rank(), call, c.nameDead(err))
}

// CauseOf strips the rank and the call from the error of a step inside another call.
func CauseOf(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}

// A Call names a call for its errors. That of a collective or a wait has only a name.
type Call struct {
	Name      string // that of a point-to-point call ends in "to" or "from"
	Peer, Tag int
}

func (k Call) String() string {
	return fmt.Sprintf("%s %s, tag %s", k.Name, ConstantName(k.Peer), ConstantName(k.Tag))
}

// ConstantName words a rank or a tag.
func ConstantName(n int) string {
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

// BadRank returns the cause for a rank that is none of c's peers.
func (c *Comm) BadRank(rank int) error {
	return fmt.Errorf("%w: %s is not in 0 to %d", ErrRank, ConstantName(rank), c.peers.Size()-1)
}

// ErrDiffer returns the cause for arguments that the ranks had to agree on.
func ErrDiffer(what string) error {
	return fmt.Errorf("%w: the ranks gave %s that do not agree", xdev.ErrMismatch, what)
}
