package xdev

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

// The causes that requests end with, for errors.Is. Package mpi describes them.
var (
	ErrTruncate   = errors.New("message truncated")
	ErrMismatch   = errors.New("collective calls differ between ranks")
	ErrCancelled  = errors.New("request cancelled")
	ErrRevoked    = errors.New("communicator revoked after a collective was cancelled or failed, or by Revoke")
	ErrProcFailed = errors.New("process failed")
	ErrLimit      = errors.New("limit exceeded")
	ErrClosed     = errors.New("the job has ended")
)

// ErrDiscarded ends a probe or a receive that would wait in vain after [Endpoint.Discard].
var ErrDiscarded = errors.New("the context was discarded")

// ErrTooManyPending refuses a message for a rank that has millions waiting already.
var ErrTooManyPending = fmt.Errorf("%w: %d messages already wait for the destination; receive some before sending more",
	ErrLimit, maxPending)

// A described error has its own text and matches its cause.
type described struct {
	cause error
	text  string
}

func (e *described) Error() string { return e.text }
func (e *described) Unwrap() error { return e.cause }

// mismatch says why r cannot hold a message of size bytes, or returns nil.
func (r *Request) mismatch(env *Envelope, size int) error {
	if size > 0 && env.Type != r.Type {
		return &described{datatype.ErrType, fmt.Sprintf("message has %v, buffer is of %v; send and receive the same type", env.Type, r.Type)}
	}
	if size > r.Buffer.Len && r.Grow == nil {
		unit := max(1, env.Type.Size())
		return &described{ErrTruncate, fmt.Sprintf("message has %d %v, buffer holds %d", size/unit, env.Type, r.Buffer.Len/unit)}
	}
	return nil
}
