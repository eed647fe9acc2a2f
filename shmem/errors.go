package shmem

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/mpi"
)

// The causes of errors, for errors.Is. Each is package mpi's of the same name.
var (
	// ErrRange: the elements named lie outside the array, or there is no such lock.
	ErrRange = mpi.ErrRange
	// ErrRank: there is no such PE.
	ErrRank = mpi.ErrRank
	// ErrFreed: the array, context or team was freed, or the PE closed.
	ErrFreed = mpi.ErrFreed
	// ErrNoMem: the symmetric heap has no room, or could not be made.
	ErrNoMem = mpi.ErrNoMem
	// ErrMismatch: the PEs made different collective calls, or gave them different arguments.
	ErrMismatch = mpi.ErrMismatch
	// ErrSync: the PE does not hold the lock that it releases.
	ErrSync = mpi.ErrSync
	// ErrType: the element type holds pointers.
	ErrType = mpi.ErrType
	// ErrCount: a length is negative or does not fit.
	ErrCount = mpi.ErrCount
	// ErrArg: some other argument or setting is wrong.
	ErrArg = mpi.ErrArg
	// ErrProcFailed: the job is ending because a PE, process or connection failed.
	ErrProcFailed = mpi.ErrProcFailed
)

var (
	errClosed       = fmt.Errorf("the PE was %w or Close", ErrFreed)
	errFreedArray   = fmt.Errorf("the array was %w or Realloc", ErrFreed)
	errFreedContext = fmt.Errorf("the context was %w", ErrFreed)
)

// noTeam is the error of a call on a nil team, or on its context.
func noTeam(call string) error {
	return caller.Return(fmt.Errorf("shmem: %s: %w: the team is nil, as it is for a PE left out of a split", call, ErrArg))
}

// fail names the PE and the call in err, which may be nil. Under mpi.ErrorsAreFatal it ends the job instead.
func (pe *PE) fail(call string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("shmem: PE %d: %s: %w", pe.rank, call, err)
	coreOf(pe.comm).Announce(err)
	return coreOf(pe.comm).Return(err)
}

// failAt is fail for a call with a target. It inlines, for the fast paths.
func (pe *PE) failAt(call string, target int, err error) error {
	if err == nil {
		return nil
	}
	return pe.describe(call, target, err)
}

func (pe *PE) describe(call string, target int, err error) error {
	return pe.fail(fmt.Sprintf("%s at PE %d", call, target), err)
}
