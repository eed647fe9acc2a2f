package mpi

import "github.com/mpjgo/mpj/internal/semantics/core"

// A Request is an operation in progress. It goes on while the rank does other
// things, and whether or not anybody holds the Request. A nil Request is done.
// Its methods are safe from several goroutines.
type Request core.Request

func (r *Request) core() *core.Request { return (*core.Request)(r) }

// Wait returns once the operation is done, with its result. It may be called
// again, and gives the same. Only a receive has a meaningful Status.
func (r *Request) Wait() (Status, error) {
	status, err := r.core().Wait()
	return Status(status), err
}

// Test is Wait, but reports whether the operation is done instead of waiting.
func (r *Request) Test() (status Status, done bool, err error) {
	s, done, err := r.core().Test()
	return Status(s), done, err
}

// Cancel asks for a send or receive to end. If it had not matched, Wait then
// returns [ErrCancelled] and no message was sent or consumed; otherwise it
// completes as usual. A collective is ended only by its context.
func (r *Request) Cancel() { r.core().Cancel() }

// Done returns a channel that is closed once Wait would not block, for use in a
// select. A persistent request has a new one after each Start.
func (r *Request) Done() <-chan struct{} { return r.core().Done() }
