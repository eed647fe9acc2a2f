package core

import (
	"context"
	"errors"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/xdev"
)

// RunFatally runs body on the calling goroutine. Meanwhile an error of any of r's calls ends the
// job, with the cause that locate makes of it, and ends the goroutine that would have got it.
// If locate returns nil, the error is returned as usual.
func (r *Rank) RunFatally(body func(), locate func(error) error) {
	defer caller.Enroll(r)()
	defer r.fatal.Store(r.fatal.Swap(&locate))
	body()
}

// Return is for an error, or nil, that a public call is about to return without passing it to Fail.
// It returns err unless that is fatal. c may be nil.
func (c *Comm) Return(err error) error {
	if err != nil {
		c.exitIfFatal(err)
	}
	return err
}

// exitIfFatal comes just before a call returns err. The caller holds no lock that it would not release in a deferred call.
func (c *Comm) exitIfFatal(err error) {
	if c.exists() {
		c.owner.ExitIfFatal(err)
	} else {
		_ = caller.Return(err)
	}
}

// IsFatal reports whether r is in RunFatally.
func (r *Rank) IsFatal() bool { return r.fatal.Load() != nil }

// ExitIfFatal ends the job and the calling goroutine, if r runs fatally and err is about to reach the program.
func (r *Rank) ExitIfFatal(err error) {
	// A request that the program cancelled itself has not failed.
	asked := errors.Is(err, xdev.ErrCancelled) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
	if locate := r.fatal.Load(); locate != nil && !asked {
		if cause := (*locate)(err); cause != nil {
			r.Fail(cause)
			r.Abort(1)
		}
	}
}
