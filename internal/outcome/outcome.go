// Package outcome makes a step fail at every rank or at none. It is for the
// packages that are written on mpi's public API.
package outcome

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// causes keep their identity when an error goes to another rank.
var causes = []error{mpi.ErrArg, mpi.ErrType, mpi.ErrCount, mpi.ErrBuffer, mpi.ErrMismatch, mpi.ErrLimit}

// Share returns the caller's own error if it has one, and else that of the lowest
// rank that does. It is collective.
func Share(c *mpi.Comm, own error) error {
	if c == nil || c.IsInter() {
		return fmt.Errorf("%w: it is nil, or an intercommunicator", mpi.ErrComm)
	}
	if (*core.Comm)(c).Library() != nil {
		return core.ErrUnderMixed("it")
	}
	failed := c.Size()
	if own != nil {
		failed = c.Rank()
	}
	failed, err := mpi.AllreduceOne(c, failed, mpi.Min)
	if err != nil || failed == c.Size() {
		return cmp.Or(own, err)
	}
	var data []byte
	if c.Rank() == failed {
		data = errwire.Encode(own, causes)
	}
	if data, err = mpi.BcastValue(c, data, failed); own != nil || err != nil {
		return cmp.Or(own, err)
	}
	return fmt.Errorf("rank %d failed: %w", failed, errwire.Decode(data, causes))
}

// FromFirst runs step at rank 0, and gives its result to every rank. It is collective.
func FromFirst[T any](c *mpi.Comm, step func() (T, error)) (v T, err error) {
	if c.Rank() == 0 {
		v, err = step()
	}
	if err := Share(c, err); err != nil {
		return *new(T), err
	}
	return mpi.BcastValue(c, v, 0)
}

// OnEachHost runs step at the lowest rank of each host, and shares the result. It is collective.
// Processes count as one host only if they share memory.
func OnEachHost(c *mpi.Comm, step func() error) (err error) {
	table, group := (*core.Comm)(c).Owner().Endpoint.Process().Table(), (*core.Comm)(c).Group()
	lowest := 0
	for table.Host(table.Process(group.Rank(lowest))) != table.Host(table.Self()) {
		lowest++
	}
	if c.Rank() == lowest {
		err = step()
	}
	return Share(c, err)
}

// Same returns ErrMismatch, at every rank, unless all gave the same text. It is collective.
func Same(c *mpi.Comm, text string) error {
	first, err := mpi.BcastValue(c, text, 0)
	if err == nil && first != text {
		err = fmt.Errorf("%w: %s, where rank 0 has %s", mpi.ErrMismatch, text, first)
	}
	return Share(c, err)
}
