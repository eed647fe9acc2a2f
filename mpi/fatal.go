package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/tools/site"
)

// ErrorsAreFatal makes a body that need not check its calls, as under MPI_ERRORS_ARE_FATAL:
//
//	mpi.Main(mpi.ErrorsAreFatal(func(world *mpi.Comm) {
//		total, _ := mpi.AllreduceOne(world, world.Rank(), mpi.Sum)
//		fmt.Fprintln(world.Stdout(), total)
//	}))
//
// A call that fails, on any communicator and any goroutine of the rank, does not return.
// It ends the whole job and its own goroutine, as [Comm.Abort] does, with status 1. The
// job's error is the call's, with its file and line. Only the [ErrCancelled] that follows
// a [Request.Cancel] is still returned.
func ErrorsAreFatal(body func(world *Comm)) func(world *Comm) error {
	return func(world *Comm) error {
		world.core().Owner().RunFatally(func() { body(world) }, withPlace)
		return nil
	}
}

// withPlace adds the line of the program that made the current call.
func withPlace(err error) error {
	var trace site.Trace
	trace.Take()
	if place, _ := trace.Find(); place != "" {
		return fmt.Errorf("at %s: %w", place, err)
	}
	return err
}
