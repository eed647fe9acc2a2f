package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/observe/site"
)

// ErrorsAreFatal makes a body that need not check its calls, as under MPI_ERRORS_ARE_FATAL:
//
//	mpi.Main(mpi.ErrorsAreFatal(func(world *mpi.Comm) {
//		total, _ := mpi.AllreduceOne(world, world.Rank(), mpi.Sum)
//		fmt.Fprintln(world.Stdout(), total)
//	}))
//
// A call that fails, on any goroutine of the rank, does not return. That holds for packages
// mpi, shmem, mpjbuf, pool, npy and checkpoint, with or without a communicator.
// It ends the whole job and its own goroutine, as [Comm.Abort] does, with status 1. The
// job's error is the call's, with its file and line. Still returned are the [ErrCancelled] that
// follows a [Request.Cancel], and the io.EOF of [ReadAt] and of mpjbuf's Buffer.Next.
//
// A call without a communicator finds its rank by the goroutine's profiler labels, which are lost
// in [time.AfterFunc], under pprof.Do, and on a goroutine that no rank started. Such a call is sure to be
// fatal only while all ranks that run in the process are of one job, and within ErrorsAreFatal.
// The job's error may then name any of them.
func ErrorsAreFatal(body func(world *Comm)) func(world *Comm) error {
	return func(world *Comm) error {
		world.core().Owner().RunFatally(func() { body(world) }, fatalCause)
		return nil
	}
}

// fatalCause adds the program's line to the error of the current call. It returns nil
// if MPJ Go made that call for itself, and so will handle the error.
func fatalCause(err error) error {
	stack := site.Stack()
	if !site.ReturnsToProgram(stack) {
		return nil
	}
	if place, _ := site.Find(stack); place != "" {
		return fmt.Errorf("at %s: %w", place, err)
	}
	return err
}
