package boot

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// A RankError names the rank that ended a job.
type RankError struct {
	// Rank failed first, or is the first of a process that died. Code is the status that mpjrun would exit with.
	Rank, Code int
	// Err is what the rank returned, or else describes its end. Another process gets its text, and what errors.Is finds in it.
	Err error
}

func (e *RankError) Error() string { return fmt.Sprintf("rank %d: %v", e.Rank, e.Err) }

func (e *RankError) Unwrap() error { return e.Err }

func worded(text string, cause error) error { return &control.Worded{Text: text, Cause: cause} }

// outcome returns the error of Run or Join for a job that f ended.
func outcome(f *control.Failure, starts []int) error {
	err := f.Err
	switch {
	case len(f.Dead) > 0:
		err = worded(f.Text, xdev.ErrProcFailed)
	case err == nil && f.Cause == control.Deadlock:
		err = worded(f.Text, stall.ErrDeadlock)
	case err == nil:
		err = &errwire.Error{Text: []byte(f.Text), Identity: f.Identity}
	}
	switch {
	case f.Culprit != nil:
		return worded(err.Error(), &RankError{*f.Culprit, f.Status, cmp.Or(errors.Unwrap(err), err)})
	case len(f.Dead) > 0 && uint(f.Dead[0]) < uint(len(starts)):
		return worded(err.Error(), &RankError{starts[f.Dead[0]], f.Status, err})
	}
	return err
}

// reportedErrors holds the errors behind the failures that a process has reported, by ErrID.
// A failure that comes back over a connection has lost its error, which errors.As needs.
type reportedErrors struct{ byID sync.Map }

func (r *reportedErrors) keep(f *control.Failure) { r.byID.Store(f.ErrID, f.Err) }

// restore returns f, with its error if this process reported it.
func (r *reportedErrors) restore(f *control.Failure) *control.Failure {
	if f == nil || f.Err != nil {
		return f
	}
	kept, _ := r.byID.Load(f.ErrID)
	err, _ := kept.(error)
	own := *f
	own.SetCause(err)
	return &own
}
